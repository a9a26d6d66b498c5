libseccomp = dependency('libseccomp', required: get_option('seccomp'))
daemon_dependencies += libseccomp
daemon_sources += files(
    libseccomp.found() ? 'confine.c' : 'confine_none.c',
    'kept_metrics.c',
    'offline.c',
    'opener_client.c',
    'opener_spawn.c',
    'privilege.c',
    'prober_client.c',
    'readable.c',
    'service.c',
    'standby.c',
)

# The daemon serves the very file that is installed.
daemon_sources += custom_target(
    'interface',
    input: 'io.perfcount.varlink',
    output: 'interface.c',
    command: [embed, 'interface_description', '@INPUT@'],
    capture: true,
)
install_data('io.perfcount.varlink', install_dir: get_option('datadir') / 'perfcount')
