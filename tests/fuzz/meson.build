fuzz_targets = [
    'expression',
    'metric_file',
    'clocks',
    'events',
    'sysfs',
]

foreach name : fuzz_targets
    tested = name == 'clocks' ? commands : daemon
    executable('fuzz_' + name, 'fuzz_' + name + '.c', dependencies: tested, link_args: '-fsanitize=fuzzer')
endforeach
