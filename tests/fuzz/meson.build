fuzz_targets = [
    'btf',
    'expression',
    'metric_file',
    'clocks',
    'elf',
    'events',
    'sysfs',
    'tables',
    'config',
    'kept_state',
    'opener',
    'replies',
    'requests',
    'samples',
    'recording',
    'saved_run',
]

foreach name : fuzz_targets
    tested = {'clocks': client, 'replies': client, 'kept_state': restart_rig, 'recording': report, 'saved_run': client}.get(name, support)
    executable('fuzz_' + name, 'fuzz_' + name + '.c', dependencies: tested, link_args: '-fsanitize=fuzzer')
endforeach
