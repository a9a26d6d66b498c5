daemon_sources += files('access.c', 'config.c', 'config_file.c', 'config_keys.c', 'limit.c', 'quota.c', 'setup.c')
