fuzz_targets = [
    'expression',
    'metric_file',
]

foreach name : fuzz_targets
    executable('fuzz_' + name, 'fuzz_' + name + '.c', dependencies: daemon, link_args: '-fsanitize=fuzzer')
endforeach
