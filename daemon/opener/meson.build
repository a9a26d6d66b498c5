opener_main = files('main.c')
opener_sources = files('allow_list.c', 'opener.c', 'privilege.c', 'probe.c', 'serve.c', 'syscall.c')
opener_sources += files('bpf_inventory.c')
opener_sources += files(has_bpf ? 'bpf_loader.c' : 'bpf_loader_none.c')
opener_sources += files('prober.c', 'uprobe_open.c')
# Besides common/ and libc, the opener is linked with these and nothing else.
opener_host_sources = files(
    '../host/capabilities.c',
    '../host/cgroups/cgroup.c',
    '../host/cgroups/cgroup_globs.c',
    '../host/cpuset.c',
    '../host/hardware/pmu_traits.c',
    '../host/sampling.c',
    '../host/sysfs.c',
    '../host/tasks/task.c',
    '../host/tasks/task_rights.c',
    '../host/tasks/user_namespace.c',
    '../host/tracefs.c',
    '../host/uprobe.c',
)
opener_arguments = get_option('b_sanitize') != 'none' or get_option('b_coverage') ? ['-DINSTRUMENTED'] : []

# Both programs hold this name, which covers the messages' layout and their meaning.
opener_build = custom_target(
    'opener_build',
    input: [
        opener_main,
        opener_sources,
        'message.h',
        'prober.h',
        'uprobe_open.h',
        '../bpf/by_cgroup.bpf.c',
        '../bpf/maps.h',
        '../host/attr.h',
        '../host/bpf/records.h',
        '../host/grants.h',
        '../host/kernel.h',
        '../host/kernel_features.h',
        '../host/sampling.c',
        '../host/sampling.h',
        '../host/tasks/task_rights.h',
        '../host/tracefs.c',
        '../host/uprobe.h',
    ],
    output: 'opener_build.c',
    command: [find_program('name-build'), meson.project_version(), '@INPUT@'],
    capture: true,
)
daemon_sources += opener_build
