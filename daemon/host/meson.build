daemon_sources += files(
    'cpuset.c',
    'pmu_traits.c',
    'sysfs.c',
    'topology.c',
)
