daemon_sources += files('access.c', 'config.c', 'config_file.c', 'config_keys.c', 'quota.c', 'setup.c', 'subuid.c')
