/* Any bytes as a message to the opener, with descriptors that are not what it expects. It opens nothing here. */
#include <fcntl.h>

#include "common/memory.h"
#include "host/tasks/task.h"
#include "opener/message.h"
#include "opener/opener.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO(opener_done) struct opener opener = {.tracefs_fd = open("/dev/null", O_RDONLY | O_CLOEXEC)};
    struct opener_request request = {0};
    if (size > 0)
        memcpy(&request, data, MIN(size, sizeof(request)));
    /* With a leader that is no counter, the kernel refuses whatever gets past the opener's checks. */
    request.with |= request.command == OPENER_OPEN ? WITH_GROUP : 0;
    /* Nor does it open a sampling event on no CPU. */
    opener.features.granted.admits[GRANT_SAMPLE] = ADMIT_EVERYONE;
    request.sampling.n_cpus = request.sampling.n_cpus > SAMPLE_CPUS_AT_ONCE ? request.sampling.n_cpus : 0;
    /* And with no globs, the opener loads no program. */
    request.bpf.n_glob_words = 0;
    /* It lists no BPF program either, as it knows no such question. */
    request.bpf_question |= 4;

    struct wire_fds fds = {.count = (size_t)__builtin_popcount(request.with & WITH_ALL)};
    for (size_t i = 0; i < fds.count; i++)
        fds.items[i] = opener.tracefs_fd;
    /* Thread 1 stands for this process, so that a seed can get as far as the check of a task's owner. */
    AUTO_CLOSE int pidfd = pidfd_new(getpid());
    if (request.command == OPENER_OPEN && request.with & WITH_PIDFD && request.tid == 1) {
        request.tid = getpid();
        fds.items[request.with & WITH_CGROUP ? 2 : 1] = pidfd;
    }

    struct opener_result result;
    /* Whole words are padded to a request, so that the seeds outlive a new field. */
    const bool padded = size % sizeof(uint64_t) == 0;
    opener_handle(&opener, padded ? (const void *)&request : data, padded ? sizeof(request) : size, &fds, &result);
    if (result.reply.value > 0 || result.fds.count > 0)
        abort();
    return 0;
}
