fuzz_targets = [
    'expression',
    'metric_file',
    'clocks',
    'events',
    'sysfs',
]

foreach name : fuzz_targets
    executable('fuzz_' + name, 'fuzz_' + name + '.c', dependencies: [daemon, commands], link_args: '-fsanitize=fuzzer')
endforeach
