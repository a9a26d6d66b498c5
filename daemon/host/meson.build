daemon_sources += files(
    'cpuset.c',
    'sysfs.c',
)
