# What perfcount, perfcount-top and perfcount-exporter share. Each layer adds its sources, from the lowest up.
client_sources = []
subdir('lib')
subdir('ui')
subdir('cli')

# Without errno to set, a square root is one instruction on x86-64 and arm64. The linker then drops libm, whose loading
# would slow the start of every command.
client_dependencies = [common, json_c, libm]
client = declare_dependency(
    dependencies: client_dependencies,
    link_with: static_library('client', client_sources, c_args: '-fno-math-errno', dependencies: client_dependencies),
)

perfcount = executable('perfcount', 'cli/main.c', dependencies: client, install: true)
# Out of the way of the real perf, for those who put this folder on their PATH.
install_symlink('perf', install_dir: private_dir, pointing_to: '../..' / import('fs').name(get_option('bindir')) / 'perfcount')

install_data(
    'completion/perfcount.bash',
    rename: 'perfcount',
    install_dir: get_option('datadir') / 'bash-completion/completions',
)
install_data('completion/_perfcount', install_dir: get_option('zshdir'))

executable(
    'perfcount-exporter',
    files('exporter/main.c', 'exporter/peers.c', 'exporter/roster.c', 'exporter/scrape.c'),
    dependencies: [client, libevent, dependency('libevent_extra', version: '>= 2.1'), libsystemd],
    install: true,
)
install_data(
    'exporter/alerting.rules.yml',
    'exporter/dashboard.json',
    'exporter/recording.rules.yml',
    install_dir: get_option('datadir') / 'perfcount/prometheus',
)

ncurses = dependency('ncursesw', required: get_option('top'), include_type: 'system')
if ncurses.found()
    executable(
        'perfcount-top',
        files(
            'top/cpus_panel.c',
            'top/events_panel.c',
            'top/feed.c',
            'top/jobs_panel.c',
            'top/main.c',
            'top/metrics_panel.c',
            'top/past_feed.c',
            'top/picture.c',
            'top/screen.c',
            'top/trends.c',
        ),
        c_args: '-DNCURSES_WIDECHAR=1',
        dependencies: [client, ncurses],
        install: true,
    )
endif

subdir('report')
executable('perfcount-report', files('report/main.c', 'report/settings.c'), dependencies: report, install: true)
