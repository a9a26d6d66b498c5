#include "host/bpf_support.h"

#include <sys/stat.h>

#include "common/memory.h"
#include "host/cgroups/cgroup.h"
#include "host/release.h"
#include "host/sysfs.h"

#define BECAUSE(text) "it is counted by BPF, and " text "; a set with Method=kernel, such as 'services', needs no BPF"

/* The kernel gives the program each path from the true root, whose folder has the first inode. */
static const char *judge_hierarchy(const char *root) {
    AUTO_FREE char *hierarchy = cgroup_find_unified(root);
    struct stat status;
    if (!hierarchy || stat(hierarchy, &status) < 0)
        return BECAUSE("no cgroup v2 hierarchy is mounted");
    return status.st_ino == 1 ? NULL : BECAUSE("perfcountd sees only a part of the cgroups, as in a container");
}

const char *bpf_obstacle(const char *root, int error) {
    AUTO_FREE char *lockdown = sysfs_read(root, "/sys/kernel/security/lockdown");
    if (error == -ENOPKG)
        return BECAUSE("this perfcountd was built without that (-Dbpf)");
    if (release_read(root) < RELEASE(6, 1, 0))
        return BECAUSE("that takes Linux 6.1 or later");
    if (error == -ENOSYS || !sysfs_exists(root, "/sys/kernel/btf/vmlinux"))
        return BECAUSE("this kernel has no BTF (CONFIG_DEBUG_INFO_BTF)");
    if (lockdown && strstr(lockdown, "[confidentiality]"))
        return BECAUSE("the kernel's lockdown forbids that");
    if (error == -EPERM)
        return BECAUSE("perfcountd may not use that: it takes the call bpf(), with CAP_BPF and CAP_PERFMON");
    if (error == -ENOMEM || error == -EMFILE || error == -ENFILE)
        return BECAUSE("memory or descriptors ran out while its program was loaded");
    return error < 0 ? BECAUSE("the kernel refused its program") : judge_hierarchy(root);
}
