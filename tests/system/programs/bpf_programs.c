/*
 * bpf_programs COUNT
 *
 * Loads COUNT programs that are attached to nothing, each with a BTF object of its own, and prints the id of the first.
 * For each number on standard input it then runs that one so many times, and prints whether the kernel's statistics are
 * "on" or "off". A program without BTF or a name finds that out.
 */
#include <err.h>
#include <linux/bpf.h>
#include <linux/btf.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAIN_NAME "a_name_that_the_kernel_cuts"
#define NAMES "\0int\0helper\0" MAIN_NAME
#define INFO(kind, members) ((uint32_t)(kind) << 24 | (members))

enum {
    NAME_INT = 1,
    NAME_HELPER = 5,
    NAME_MAIN = 12
};

enum {
    TYPE_INT = 1,
    TYPE_PROTOTYPE = 6,
    TYPE_MAIN,
    TYPE_HELPER
};

/* Types of several sizes stand before the functions. */
static const uint32_t types[][6] = {
    {NAME_INT, INFO(BTF_KIND_INT, 0), 4, 32},
    {0, INFO(BTF_KIND_PTR, 0), TYPE_INT},
    {0, INFO(BTF_KIND_ARRAY, 0), 0, TYPE_INT, TYPE_INT, 3},
    {0, INFO(BTF_KIND_STRUCT, 1), 4, NAME_HELPER, TYPE_INT, 0},
    {0, INFO(BTF_KIND_ENUM, 1), 4, NAME_HELPER, 7},
    {0, INFO(BTF_KIND_FUNC_PROTO, 0), TYPE_INT},
    {NAME_MAIN, INFO(BTF_KIND_FUNC, 0), TYPE_PROTOTYPE},
    {NAME_HELPER, INFO(BTF_KIND_FUNC, 0), TYPE_PROTOTYPE},
};
static const uint32_t words_of_type[] = {4, 3, 6, 6, 5, 3, 3, 3};

static union bpf_attr attr;

/* Leaves the attr zeroed for the next call. */
static int call_bpf(enum bpf_cmd command) {
    const int r = (int)syscall(SYS_bpf, command, &attr, sizeof(attr));
    if (r < 0)
        err(EXIT_FAILURE, "bpf command %d", command);
    memset(&attr, 0, sizeof(attr));
    return r;
}

static int load_btf(void) {
    struct btf_header header = {
        .magic = BTF_MAGIC, .version = BTF_VERSION, .hdr_len = sizeof(header), .str_len = sizeof(NAMES)};
    char blob[sizeof(header) + sizeof(types) + sizeof(NAMES)], *end = blob + sizeof(header);
    for (size_t i = 0; i < sizeof(types) / sizeof(*types); i++) {
        memcpy(end, types[i], words_of_type[i] * sizeof(uint32_t));
        end += words_of_type[i] * sizeof(uint32_t);
    }
    header.str_off = header.type_len = (uint32_t)(end - blob) - header.hdr_len;
    memcpy(end, NAMES, sizeof(NAMES));
    memcpy(blob, &header, sizeof(header));

    attr.btf = (uintptr_t)blob;
    attr.btf_size = header.hdr_len + header.type_len + header.str_len;
    return call_bpf(BPF_BTF_LOAD);
}

/* BTF_FD may be -1. */
static int load_program(int btf_fd) {
    static const struct bpf_insn code[] = {
        {.code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = 1},
        {.code = BPF_JMP | BPF_EXIT},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K},
        {.code = BPF_JMP | BPF_EXIT},
    };
    static const struct bpf_func_info functions[] = {{0, TYPE_MAIN}, {2, TYPE_HELPER}};
    attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    attr.insns = (uintptr_t)code;
    attr.insn_cnt = sizeof(code) / sizeof(*code);
    attr.license = (uintptr_t)"Dual MIT/GPL";
    if (btf_fd >= 0) {
        memcpy(attr.prog_name, MAIN_NAME, sizeof(attr.prog_name) - 1);
        attr.prog_btf_fd = (uint32_t)btf_fd;
        attr.func_info = (uintptr_t)functions;
        attr.func_info_rec_size = sizeof(*functions);
        attr.func_info_cnt = sizeof(functions) / sizeof(*functions);
    }
    return call_bpf(BPF_PROG_LOAD);
}

static struct bpf_prog_info describe(int fd) {
    struct bpf_prog_info info;
    memset(&info, 0, sizeof(info));
    attr.info.bpf_fd = (uint32_t)fd;
    attr.info.info = (uintptr_t)&info;
    attr.info.info_len = sizeof(info);
    call_bpf(BPF_OBJ_GET_INFO_BY_FD);
    return info;
}

static void run(int fd, uint32_t times) {
    static const char packet[64];
    if (times == 0)
        return;
    attr.test.prog_fd = (uint32_t)fd;
    attr.test.data_in = (uintptr_t)packet;
    attr.test.data_size_in = sizeof(packet);
    attr.test.repeat = times;
    call_bpf(BPF_PROG_TEST_RUN);
}

int main(int argc, char **argv) {
    const unsigned long count = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
    if (count == 0)
        errx(EXIT_FAILURE, "usage: bpf_programs COUNT");
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    /* Linux 5.10 charges programs to this limit. */
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});

    int first = -1;
    for (unsigned long i = 0; i < count; i++) {
        const int btf_fd = load_btf(), fd = load_program(btf_fd);
        close(btf_fd);
        first = i == 0 ? fd : first;
    }
    const int witness = load_program(-1);
    setlinebuf(stdout);
    printf("%u\n", describe(first).id);

    for (char line[32]; fgets(line, sizeof(line), stdin);) {
        run(first, (uint32_t)strtoul(line, NULL, 10));
        const uint64_t before = describe(witness).run_cnt;
        run(witness, 1);
        puts(describe(witness).run_cnt > before ? "on" : "off");
    }
    return EXIT_SUCCESS;
}
