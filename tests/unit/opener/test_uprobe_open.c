/* The prober's own checks, which hold whatever the server has let through. */
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/memory.h"
#include "common/names/probe_name.h"
#include "host/kernel.h"
#include "opener/uprobe_open.h"
#include "unit.h"

/* What the prober says to REQUEST for a child that awaits its probes, in our own program opened with FLAGS. */
static int answer(struct prober_request request, int flags) {
    /* After fork(), TSan starts a thread in the child, and one with threads is refused. */
    const pid_t pid = _Fork();
    if (pid == 0) {
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        prctl(PR_SET_NAME, PROBE_CONSENT);
        kill(getpid(), SIGSTOP);
        _exit(0);
    }
    assert_int_equal(waitpid(pid, NULL, WUNTRACED), pid);

    AUTO_CLOSE int pidfd = pidfd_new(pid);
    AUTO_CLOSE int file_fd = open("/proc/self/exe", flags | O_CLOEXEC);
    AUTO(wire_fds_done) struct wire_fds counters = {.count = 0};
    const int r = uprobe_open(&request, pidfd, file_fd, &counters);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    assert_int_equal(counters.count, 0);
    return r;
}

TEST(another_users_command_is_refused) {
    assert_int_equal(answer((struct prober_request){.rights = {.uid = getuid() + 1}}, O_RDONLY), -ENOTOWNER);
}

TEST(a_descriptor_that_shows_no_right_to_read_is_refused) {
    assert_int_equal(answer((struct prober_request){0}, O_PATH), -EFORBIDDEN);
}

TEST(a_semaphore_that_the_attr_would_cut_short_is_refused) {
    assert_int_equal(answer((struct prober_request){.place.semaphore = UINT64_C(1) << 32}, O_RDONLY), -EFORBIDDEN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_users_command_is_refused),
        cmocka_unit_test(a_descriptor_that_shows_no_right_to_read_is_refused),
        cmocka_unit_test(a_semaphore_that_the_attr_would_cut_short_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
