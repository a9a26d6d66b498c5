bpf = get_option('bpf').require(
    host_machine.endian() == 'little' and cc.sizeof('long') == 8,
    error_message: 'counting by BPF takes a 64-bit, little-endian machine',
)
bpf_clang = find_program('clang', native: true, required: bpf)
libbpf = dependency('libbpf', version: '>= 1.1', native: true, required: bpf)
has_bpf = bpf_clang.found() and libbpf.found() and cc.has_header('bpf/libbpf.h', required: bpf)

bpf_loader = []
if has_bpf
    add_languages('c', native: true)
    # Debian keeps <asm/types.h> in a folder for each architecture. Newer clangs cannot name it.
    multiarch = run_command(find_program('gcc', 'clang', native: true), '-print-multiarch', check: false).stdout().strip()
    bpf_object = custom_target(
        'bpf_object',
        input: 'by_cgroup.bpf.c',
        output: 'by_cgroup.bpf.o',
        depend_files: files('kernel_types.h', 'maps.h'),
        command: [
            bpf_clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-ffreestanding', '-Wall', '-Wextra',
            get_option('werror') ? ['-Werror'] : [],
            '-ffile-prefix-map=' + meson.project_build_root() + '=.',
            '-idirafter', libbpf.get_variable('includedir'),
            '-idirafter', '/usr/include' / multiarch,
            '-c', '@INPUT@', '-o', '@OUTPUT@',
        ],
    )
    write_loader = executable(
        'write_loader',
        'write_loader.c',
        dependencies: libbpf,
        native: true,
        override_options: ['b_sanitize=none', 'b_coverage=false'],
        c_args: get_option('fuzz') ? ['-fno-sanitize=fuzzer-no-link'] : [],
    )
    bpf_loader = custom_target('bpf_loader', output: 'loader.h', command: [write_loader, bpf_object], capture: true)
endif
