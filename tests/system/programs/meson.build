# Static and never sanitized, so that it does nothing but what it is asked.
workload = executable(
    'workload',
    'workload.c',
    link_args: '-static',
    dependencies: threads,
    pie: false,
    override_options: ['b_sanitize=none', 'b_pie=false', 'b_coverage=false'],
)

executable('batch', 'batch.c', override_options: ['b_sanitize=none', 'b_coverage=false'])
executable('bpf_programs', 'bpf_programs.c', override_options: ['b_sanitize=none', 'b_coverage=false'])

shared_module('miscount', 'miscount.c', name_prefix: '', override_options: ['b_sanitize=none', 'b_coverage=false'])
shared_module('stray_call', 'stray_call.c', name_prefix: '', override_options: ['b_sanitize=none', 'b_coverage=false'])

foreach name, frames : {'split': '-fno-omit-frame-pointer', 'split-dwarf': '-fomit-frame-pointer'}
    executable(
        name,
        'split.c',
        c_args: [frames, '-fno-optimize-sibling-calls'],
        override_options: ['b_sanitize=none', 'b_coverage=false'],
    )
endforeach

executable(
    'detour',
    'detour.c',
    c_args: ['-fomit-frame-pointer', '-fno-optimize-sibling-calls'],
    override_options: ['b_sanitize=none', 'b_coverage=false'],
)

if cc.has_header('sys/sdt.h')
    plain = ['b_sanitize=none', 'b_coverage=false']
    probed = files('probed.c', 'probed_plain.c')
    probed_library = shared_library('probed', 'probed_library.c', override_options: plain)
    executable('probed', probed, link_with: probed_library, dependencies: threads, override_options: plain)
    executable(
        'probed-static',
        probed,
        'probed_library.c',
        link_args: '-static',
        dependencies: threads,
        pie: false,
        override_options: plain + ['b_pie=false'],
    )
endif
