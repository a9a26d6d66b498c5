/*
 * libdw finds and decodes the rules for an address, and this file applies them. libdwfl could do both, but only with a
 * Dwfl for each process, each of which would read the same libraries again.
 */
#include "client/report/unwind.h"

#include <dwarf.h>
#include <sys/utsname.h>

#include "common/memory.h"

enum {
    /* In place of a DWARF number: a register that unwinding has no use for, and the program counter. */
    NONE = -1,
    PC = -2,
    DEEPEST_EXPRESSION = 16,
};

struct architecture {
    const char *names[2];
    /* The DWARF number for each bit of sample_regs_user. */
    int numbers[N_REGISTERS + 1], n_numbers;
    int frame_pointer, stack_pointer, link_register;
    /* The bits of a return address that are not a signature. */
    uint64_t address_mask;
};

static const struct architecture architectures[] = {
    {
        .names = {"x86_64", "amd64"},
        .numbers = {0, 3, 2, 1, 4, 5, 6, 7, PC, NONE, NONE, NONE, NONE, NONE, NONE, NONE, 8, 9, 10, 11, 12, 13, 14, 15},
        .n_numbers = 24,
        .frame_pointer = 6,
        .stack_pointer = 7,
        .link_register = NONE,
        .address_mask = UINT64_MAX,
    },
    {
        .names = {"aarch64", "arm64"},
        .numbers = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                    17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, PC},
        .n_numbers = 33,
        .frame_pointer = 29,
        .stack_pointer = 31,
        .link_register = 30,
        .address_mask = (UINT64_C(1) << 48) - 1,
    },
};

const struct architecture *architecture_find(const char *name) {
    struct utsname host = {0};
    if (!name) {
        uname(&host);
        name = host.machine;
    }
    for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
        if (streq(name, architectures[i].names[0]) || streq(name, architectures[i].names[1]))
            return &architectures[i];
    return NULL;
}

static void set_register(struct unwinder *unwinder, int number, uint64_t value) {
    unwinder->registers[number] = value;
    unwinder->known |= UINT32_C(1) << number;
}

static bool get_register(const struct unwinder *unwinder, uint64_t number, uint64_t *ret) {
    if (number >= N_REGISTERS || !(unwinder->known >> number & 1))
        return false;
    *ret = unwinder->registers[number];
    return true;
}

static bool read_word(const struct unwinder *unwinder, uint64_t address, uint64_t *ret) {
    struct cursor stack = unwinder->stack;
    if (stack.length == 0)
        return false;
    cursor_take(&stack, address - unwinder->stack_start, 1);
    *ret = cursor_u64(&stack);
    return !stack.overrun;
}

bool unwinder_init(struct unwinder *unwinder, const struct architecture *architecture, uint64_t mask,
                   const struct sample *sample) {
    struct cursor values = sample->registers;
    if (values.length == 0)
        return false;
    *unwinder = (struct unwinder){.architecture = architecture, .stack = sample->stack};
    for (int bit = 0; bit < architecture->n_numbers; bit++) {
        if (!(mask >> bit & 1))
            continue;
        const uint64_t value = cursor_u64(&values);
        if (architecture->numbers[bit] == PC)
            unwinder->pc = value;
        else if (architecture->numbers[bit] != NONE)
            set_register(unwinder, architecture->numbers[bit], value);
    }
    unwinder->stack_start = unwinder->registers[architecture->stack_pointer];
    return true;
}

/* An operation that takes nothing from the expression's stack. CFA is NULL while it is being computed. */
static bool load_operand(const struct unwinder *unwinder, const Dwarf_Op *op, const uint64_t *cfa, uint64_t *ret) {
    uint64_t base = 0, offset = 0;
    bool is_known = true;
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
        base = op->atom - DW_OP_lit0;
    } else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts) {
        base = op->number;
    } else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
        is_known = get_register(unwinder, op->atom - DW_OP_breg0, &base);
        offset = op->number;
    } else if (op->atom == DW_OP_bregx) {
        is_known = get_register(unwinder, op->number, &base);
        offset = op->number2;
    } else if (op->atom == DW_OP_call_frame_cfa && cfa) {
        base = *cfa;
    } else {
        is_known = false;
    }
    *ret = base + offset;
    return is_known;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right) {
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left = right < 64 ? *left << right : 0;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    case DW_OP_drop:
        return true;
    default:
        return false;
    }
}

/* Knows the operations that compilers, linkers and libc use for frames: realigned stacks, stubs, signal handlers. */
static bool evaluate(const struct unwinder *unwinder, const Dwarf_Op *ops, size_t n_ops, const uint64_t *cfa,
                     uint64_t *ret) {
    uint64_t values[DEEPEST_EXPRESSION];
    size_t depth = 0;
    for (const Dwarf_Op *op = ops; op < ops + n_ops; op++) {
        if (depth < DEEPEST_EXPRESSION && load_operand(unwinder, op, cfa, &values[depth]))
            depth++;
        else if (depth > 0 && op->atom == DW_OP_plus_uconst)
            values[depth - 1] += op->number;
        else if (depth > 1 && combine(op->atom, &values[depth - 2], values[depth - 1]))
            depth--;
        else if (depth == 0 || op->atom != DW_OP_deref || !read_word(unwinder, values[depth - 1], &values[depth - 1]))
            return false;
    }
    if (depth > 0)
        *ret = values[depth - 1];
    return depth > 0;
}

/*
 * The caller's value of a register. One without a rule is taken to be unchanged, as libdw's defaults leave out rbx,
 * unless it is the return address: that marks the outermost frame.
 */
static bool recover(const struct unwinder *unwinder, Dwarf_Frame *rules, int number, bool is_return, uint64_t cfa,
                    uint64_t *ret) {
    Dwarf_Op room[3], *ops;
    size_t n_ops;
    if (dwarf_frame_register(rules, number, room, &ops, &n_ops) != 0)
        return false;
    if (n_ops == 0)
        return !(is_return && ops) && get_register(unwinder, (uint64_t)number, ret);
    if (ops[0].atom == DW_OP_regx)
        return get_register(unwinder, ops[0].number, ret);
    if (ops[n_ops - 1].atom == DW_OP_stack_value)
        return evaluate(unwinder, ops, n_ops - 1, &cfa, ret);

    uint64_t address;
    if (!evaluate(unwinder, ops, n_ops, &cfa, &address))
        return false;
    /* GCC's rules go on naming a slot after the epilogue has popped it. */
    if (address < unwinder->stack_start)
        return get_register(unwinder, (uint64_t)number, ret);
    return read_word(unwinder, address, ret);
}

static bool follow_rules(const struct unwinder *unwinder, Dwarf_Frame *rules, struct unwinder *caller) {
    bool is_signal;
    const int return_register = dwarf_frame_info(rules, NULL, NULL, &is_signal);
    Dwarf_Op *ops;
    size_t n_ops;
    uint64_t cfa, value;
    if (return_register < 0 || dwarf_frame_cfa(rules, &ops, &n_ops) != 0 || n_ops == 0 ||
        !evaluate(unwinder, ops, n_ops, NULL, &cfa) ||
        !recover(unwinder, rules, return_register, true, cfa, &caller->pc))
        return false;

    for (int number = 0; number < N_REGISTERS; number++)
        if (recover(unwinder, rules, number, false, cfa, &value))
            set_register(caller, number, value);
    set_register(caller, unwinder->architecture->stack_pointer, cfa);
    caller->is_after_call = !is_signal;
    return true;
}

/* On both architectures it points at the caller's frame pointer, which the return address follows. */
static bool follow_frame_pointer(const struct unwinder *unwinder, struct unwinder *caller) {
    const struct architecture *architecture = unwinder->architecture;
    uint64_t frame, outer;
    if (!get_register(unwinder, (uint64_t)architecture->frame_pointer, &frame) || !read_word(unwinder, frame, &outer) ||
        !read_word(unwinder, frame + sizeof(frame), &caller->pc))
        return false;
    set_register(caller, architecture->frame_pointer, outer);
    set_register(caller, architecture->stack_pointer, frame + 2 * sizeof(frame));
    caller->is_after_call = true;
    return true;
}

bool unwinder_step(struct unwinder *unwinder, Dwarf_Frame *rules) {
    struct unwinder caller = *unwinder;
    caller.known = 0;
    if (!(rules ? follow_rules(unwinder, rules, &caller) : follow_frame_pointer(unwinder, &caller)))
        return false;
    caller.pc &= unwinder->architecture->address_mask;

    /* Only a function that was interrupted can be without a frame. Any other step that gains nothing is a loop. */
    const int sp = unwinder->architecture->stack_pointer;
    if (caller.pc == 0 || caller.registers[sp] < unwinder->registers[sp] + unwinder->is_after_call)
        return false;
    *unwinder = caller;
    return true;
}

bool unwinder_has_link(const struct unwinder *unwinder) {
    uint64_t link;
    return get_register(unwinder, (uint64_t)unwinder->architecture->link_register, &link);
}

uint64_t unwinder_link(const struct unwinder *unwinder, Dwarf_Frame *rules) {
    const int number = unwinder->architecture->link_register;
    Dwarf_Op room[3], *ops;
    size_t n_ops;
    if (!rules || dwarf_frame_register(rules, number, room, &ops, &n_ops) != 0 || n_ops > 0 || ops)
        return 0;
    return unwinder->registers[number] & unwinder->architecture->address_mask;
}
