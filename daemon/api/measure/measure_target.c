#include <sys/socket.h>

#include "api/measure/measure_request.h"
#include "host/sysfs.h"

/* Linux 6.5; it has this number on all but two architectures, which fall back to pidfd_open(). */
#if !defined(SO_PEERPIDFD) && !defined(__hppa__) && !defined(__sparc__)
#define SO_PEERPIDFD 77
#endif

static bool measures_caller(const struct measure_request *request) {
    return request->uid == UNSET && !request->all_processes && request->n_pidfds + request->pids.count == 0;
}

static bool needs_peer(const struct measure_request *request) {
    return measures_caller(request) || request->pids.count + request->spec.attachment.threads.count > 0;
}

void measure_request_find_peer(struct measure_request *request, UNUSED int socket_fd, uint64_t accepted_ns) {
    if (request->spec.kind != METER_TASKS || request->caller->pid <= 0)
        return;
#ifdef SO_PEERPIDFD
    if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERPIDFD, &request->peer_pidfd, &(socklen_t){sizeof(int)}) == 0)
        return;
    if (errno != ENOPROTOOPT) {
        request->peer_pidfd = -errno;
        return;
    }
#endif
    request->peer_pidfd = pidfd_new(request->caller->pid);
    request->accepted_ns = accepted_ns;
}

/* The process that connected may have exited. One that has reused its pid started after the connection was accepted. */
static bool read_peer(const struct measure_request *request, struct tracer *tracer) {
    const pid_t pid = request->caller->pid;
    struct task_times times;
    if (request->peer_pidfd < 0 || tracer_read(tracer, pid) < 0)
        return false;
    if (request->accepted_ns > 0 && (task_read_times(pid, &times) < 0 || times.started_ns > request->accepted_ns))
        return false;
    return !pidfd_has_exited(request->peer_pidfd);
}

static int add_process(struct measure_request *request, int pidfd) {
    const int r = account_charge(request->account, RESOURCE_DESCRIPTORS, 1, &request->error);
    if (r < 0)
        close(pidfd);
    else
        attachment_add(&request->spec.attachment, pidfd);
    return r;
}

static int add_pids(struct measure_request *request) {
    struct attachment *attachment = &request->spec.attachment;
    if (attachment->tracer.level > 0)
        return error_set(&request->error, -EINVAL,
                         "you are in another pid namespace, where numbers name other processes; send pidfds instead");

    for (size_t i = 0; i < request->pids.count; i++) {
        const int pidfd = pidfd_new(request->pids.items[i]);
        const bool gone = pidfd == -ESRCH || pidfd == -EINVAL || pidfd == -ENOENT;
        const int r = pidfd >= 0 ? add_process(request, pidfd)
                      : gone     ? 0
                                 : error_set(&request->error, pidfd, "cannot open a process: %s", strerror(-pidfd));
        if (r < 0)
            return r;
        attachment->n_skipped += gone;
    }
    if (attachment->n_processes == 0)
        return error_set(&request->error, -ESRCH, "there is no process %d", request->pids.items[0]);
    return 0;
}

static int resolve_tasks(struct measure_request *request) {
    struct attachment *attachment = &request->spec.attachment;
    attachment->by_user = request->uid != UNSET || request->all_processes;
    attachment->every_user = request->all_processes;
    attachment->user = (uid_t)request->uid;
    request->spec.attr_flags = (request->inherit ? ATTR_INHERIT : 0) | (request->on_exec ? ATTR_ENABLE_ON_EXEC : 0);
    if (request->all_processes && request->standing != STANDING_ROOT)
        return error_set(&request->error, -EACCES,
                         "only root may measure every thread of the machine; name your own processes, or your uid");
    if (attachment->by_user && attachment->user != request->caller->uid && request->standing != STANDING_ROOT)
        return error_set(&request->error, -EACCES, "only root may measure another user's processes");

    /* A peer that is gone has no capabilities. One that cannot be read for a shortage may have fewer rights than that.
     */
    const struct tracer plain = {.uid = request->caller->uid, .gid = request->caller->gid};
    const unsigned mark = sysfs_mark();
    attachment->tracer = plain;
    const bool found = read_peer(request, &attachment->tracer);
    if (request->peer_pidfd < 0)
        sysfs_note_failure(-request->peer_pidfd);
    const int shortage = sysfs_shortage_since(mark);
    if (shortage < 0)
        return error_set(&request->error, shortage, SHORTAGE_FORMAT, strerror(-shortage));
    if (!found && needs_peer(request))
        return error_set(&request->error, -ESRCH,
                         "the process that made this connection is gone, or out of the daemon's sight; send pidfds");
    if (!found) {
        tracer_done(&attachment->tracer);
        attachment->tracer = plain;
    }

    if (measures_caller(request))
        return add_process(request, take_fd(&request->peer_pidfd));
    return request->pids.count > 0 ? add_pids(request) : 0;
}

/* A unit of the system lies in slices alone. Deeper down, any user can make a cgroup with its name. */
static bool lies_in_slices(const char *name) {
    AUTO(strings_done) struct strings levels = {0};
    strings_add_words(&levels, name, "/");
    for (size_t i = 0; i + 1 < levels.count; i++)
        if (!text_ends_with(levels.items[i], ".slice"))
            return false;
    return true;
}

static void add_cgroup(struct measure_request *request, const char *name) {
    if (!strings_contain(&request->spec.cgroups, name))
        strings_add(&request->spec.cgroups, name);
}

/* The unit's cgroup in HIERARCHY, for the caller to free, or NULL. */
static char *look_for_unit(const char *hierarchy, const char *name) {
    AUTO_FREE char *glob = xasprintf("**/%s", name);
    AUTO(cgroup_globs_done) struct cgroup_globs globs = {0};
    AUTO(cgroups_done) struct cgroups found = {0};
    if (!strpbrk(name, "/*?[") && cgroup_globs_add(&globs, glob) == 0)
        cgroup_scan(hierarchy, &globs, (struct cgroup_notify){.fd = -1}, &found);
    for (size_t i = 0; i < found.count; i++)
        if (found.items[i].matches && lies_in_slices(found.items[i].name))
            return xstrdup(found.items[i].name);
    return NULL;
}

/* On cgroup v1, systemd keeps its units in a hierarchy of its own, and puts none in that of perf_event. */
static bool may_run_elsewhere(const char *root, const char *hierarchy, const char *name) {
    if (!sysfs_exists(root, "/sys/fs/cgroup/systemd"))
        return text_ends_with(hierarchy, "/perf_event");
    AUTO_FREE char *systemds = xasprintf("%s/sys/fs/cgroup/systemd", root);
    AUTO_FREE char *cgroup = look_for_unit(systemds, name);
    return cgroup;
}

static int find_unit(struct measure_request *request, const char *hierarchy, const char *unit) {
    static const char *const kinds[] = {".service", ".scope", ".slice", ".socket", ".mount", ".swap"};
    bool has_kind = false;
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        has_kind |= text_ends_with(unit, kinds[i]);
    AUTO_FREE char *name = xasprintf("%s%s", unit, has_kind ? "" : ".service");

    AUTO_FREE char *cgroup = look_for_unit(hierarchy, name);
    if (cgroup) {
        add_cgroup(request, cgroup);
        return 0;
    }
    if (may_run_elsewhere(request->kernel->root, hierarchy, name))
        return error_set(&request->error, -ESRCH,
                         "the unit %.200s has no perf cgroup, as on cgroup v1 systemd makes none; measure its "
                         "processes, or boot with systemd.unified_cgroup_hierarchy=1",
                         name);
    return error_set(&request->error, -ESRCH, "the unit %.200s is not running; for a user's unit, name its cgroup",
                     name);
}

static int find_cgroup(struct measure_request *request, const char *hierarchy, const char *path) {
    const char *below = text_after(path, hierarchy);
    AUTO(cgroup_globs_done) struct cgroup_globs globs = {0};
    AUTO(cgroups_done) struct cgroups found = {0};
    if (*path && cgroup_globs_add_name(&globs, below && strchr("/", *below) ? below : path) == 0)
        cgroup_scan(hierarchy, &globs, (struct cgroup_notify){.fd = -1}, &found);
    const struct cgroup *last = found.count > 0 ? &found.items[found.count - 1] : NULL;
    if (last && last->closed)
        return error_set(&request->error, -EACCES, "%.200s: %s", last->name, cause_text(CAUSE_CGROUP_CLOSED));
    if (!last || !last->matches)
        return error_set(&request->error, -ESRCH, "there is no cgroup '%.200s' in %s", path, hierarchy);
    add_cgroup(request, last->name);
    return 0;
}

static int resolve_cgroups(struct measure_request *request) {
    AUTO_FREE char *hierarchy = cgroup_find_hierarchy(request->kernel->root);
    if (!hierarchy)
        return error_set(&request->error, -ESRCH, "%s", cause_text(CAUSE_NO_CGROUP_EVENTS));

    int r = 0;
    for (size_t i = 0; r == 0 && i < request->cgroups.count; i++)
        r = find_cgroup(request, hierarchy, request->cgroups.items[i]);
    for (size_t i = 0; r == 0 && i < request->units.count; i++)
        r = find_unit(request, hierarchy, request->units.items[i]);
    return r;
}

static int resolve_cpus(struct measure_request *request) {
    struct measurement_spec *spec = &request->spec;
    spec->all_cpus = !request->cpus || streq(request->cpus, "all");
    if (spec->all_cpus) {
        memset(&spec->cpus, 0xff, sizeof(spec->cpus));
        return 0;
    }
    if (cpuset_parse(request->cpus, &spec->cpus) < 0 || cpuset_count(&spec->cpus) == 0)
        return error_set(&request->error, -EINVAL, "'%.64s' is not a list of CPUs, such as 0-3,8", request->cpus);

    struct cpu_lists lists;
    topology_read_lists(request->kernel->root, &lists);
    struct cpuset absent = spec->cpus;
    cpuset_subtract(&absent, &lists.present);
    if (cpuset_count(&absent) == 0)
        return 0;
    AUTO_FREE char *present = cpuset_format(&lists.present);
    return error_set(&request->error, -ESRCH, "there is no CPU %d; this machine has %s", cpuset_next(&absent, 0),
                     present);
}

int measure_request_resolve_target(struct measure_request *request) {
    if (request->spec.kind == METER_TASKS)
        return resolve_tasks(request);
    const int r = resolve_cpus(request);
    if (r == 0 && request->cache_level != UNSET)
        request->spec.caches = cpu_caches_read(request->kernel->root, (int32_t)request->cache_level);
    return r < 0 || request->spec.kind == METER_CPUS ? r : resolve_cgroups(request);
}
