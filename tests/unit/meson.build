unit_support = files(
    'machine.c',
    'metrics_rig.c',
)
unit_tests = [
    'builtin_metrics',
    'expression',
    'metric_file',
    'topdown',
    'vendor_metrics',
    'client_text',
    'resolving.c',
)
unit_tests = [
    'describe',
    'event_pmus',
    'event_text',
    'listing',
    'pmu_field',
]
if have_libpfm
    unit_tests += 'vendor'
endif

unit_dependencies = [daemon, commands, cmocka, libm]
unit_library = static_library('support', unit_support, dependencies: unit_dependencies)
foreach name : unit_tests
    program = executable('test_' + name, 'test_' + name + '.c', link_with: unit_library, dependencies: unit_dependencies)
    test(name, program, suite: 'unit', protocol: 'tap', env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}, timeout: 120)
endforeach
