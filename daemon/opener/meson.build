daemon_sources += files('cause.c', 'opener.c', 'privilege.c', 'probe.c', 'stub.c', 'syscall.c', 'tracefs.c')
daemon_dependencies += dependency('libcap')
