# The folders mirror the source's. support/ has the fake kernel and the rigs.
unit_support = files(
    'support/dialogue.c',
    'support/fake_kernel.c',
    'support/fake_pmu.c',
    'support/fake_scheduler.c',
    'support/machine.c',
    'support/metrics_rig.c',
    'support/profile.c',
    'support/resolving.c',
    'support/sim.c',
)
unit_dependencies = [opener, daemon, cmocka, libm]
unit_include = include_directories('support')
unit_library = static_library('support', unit_support, dependencies: unit_dependencies)
support = declare_dependency(include_directories: unit_include, link_with: unit_library, dependencies: unit_dependencies)

# It takes the place of libsystemd's notifications, so only its users link it.
descriptor_store = files('support/descriptor_store.c')
restart_rig = declare_dependency(
    sources: [descriptor_store, files('support/restart_rig.c')],
    compile_args: '-DFIXTURES="@0@"'.format(meson.current_source_dir() / 'store/fixtures'),
    dependencies: support,
)
executable('record_kept_state', 'store/fixtures/record.c', dependencies: restart_rig)

unit_tests = {
    'api': ['describe', 'failures', 'late_names', 'limits', 'sample_events', 'serving'],
    'archive': have_sqlite ? ['archive'] : [],
    'client': ['client_text', 'mann_whitney'],
    'common': ['common'],
    'engine': ['measuring', 'rivals', 'sharing', 'slices'],
    'events': ['event_pmus', 'event_text', 'listing', 'tables'] + (have_libpfm ? ['vendor'] : []),
    'host': ['pmu_field'],
    'meter': ['counting', 'sample_records', 'topdown_counting', 'uncore'],
    'metrics': ['builtin_metrics', 'expression', 'metric_file', 'table_metrics', 'topdown', 'vendor_metrics'],
    'opener': ['allow_list', 'opener', 'probe', 'task_rights', 'uprobe_open'],
    'policy': ['config'],
    'server': ['opener_client'],
    'store': ['format', 'kept_state', 'ledger'],
}
# The client and the daemon are separate programs, and each has names of the other's.
other_dependencies = {'client_text': [client, cmocka], 'mann_whitney': [client, cmocka], 'kept_state': restart_rig}
# These tests stand in for the calls named, which the linker cannot arrange under LTO.
wrapped_calls = {
    'failures': ['openat64', 'opendir'],
    'late_names': ['getgrnam_r'],
    'probe': ['perf_open'],
    'opener_client': [
        'capabilities_keep_only',
        'faccessat',
        'fsopen',
        'getsockopt',
        'ioctl',
        'memfd_create',
        'opener_spawn',
        'pidfd_read_pid',
        'tracefs_open',
        'tracefs_open_mounted',
        'wire_send',
    ],
}

foreach folder, names : unit_tests
    foreach name : names
        if name in wrapped_calls and get_option('b_lto')
            continue
        endif
        program = executable(
            'test_' + name,
            folder / 'test_' + name + '.c',
            dependencies: other_dependencies.get(name, support),
            link_args: name in wrapped_calls ? '-Wl,--wrap=' + ',--wrap='.join(wrapped_calls[name]) : [],
        )
        # Judged by its exit status: cmocka 1.1 writes a skipped test as "not ok", which TAP takes for a failure.
        test(name, program, suite: 'unit', env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}, timeout: 120)
    endforeach
endforeach
