# libperfcount. It has common/ without memory.c, whose allocations end the process, so a call of one fails to link.
library_objects = static_library(
    'perfcount-objects',
    files('counter.c', 'counts.c', 'entry.c', 'measurement.c', 'reading.c', 'regions.c', 'set.c'),
    connection_sources,
    files(
        '../../../common/buffer.c',
        '../../../common/error.c',
        '../../../common/json_writer.c',
        '../../../common/number.c',
        '../../../common/text.c',
        '../../../common/wire.c',
    ),
    # The static library must hold machine code.
    c_args: ['-DIN_LIBRARY', '-fno-lto'],
    override_options: ['b_lto=false'],
    include_directories: common_include,
    dependencies: [json_c.partial_dependency(compile_args: true, includes: true), threads],
    gnu_symbol_visibility: 'hidden',
    pic: true,
)

symbols = files('libperfcount.sym')
shared_library(
    'perfcount',
    link_whole: library_objects,
    link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'libperfcount.sym', '-Wl,-z,nodelete'],
    link_depends: symbols,
    dependencies: threads,
    version: '0.1.0',
    install: true,
)
archive = custom_target(
    'libperfcount.a',
    output: 'libperfcount.a',
    input: [symbols, library_objects],
    command: [find_program('make-archive'), '@OUTPUT@', '@INPUT@', cc.cmd_array()],
    install: true,
    install_dir: get_option('libdir'),
    install_tag: 'devel',
)
install_headers('perfcount.h')
import('pkgconfig').generate(
    name: 'libperfcount',
    filebase: 'perfcount',
    description: 'Performance counters from perfcountd, for programs without privileges',
    libraries: ['-L${libdir}', '-lperfcount'],
    libraries_private: '-pthread',
)

# For the programs in this tree, which must run where they are built, and as any user.
libperfcount = declare_dependency(link_with: archive, include_directories: '.', dependencies: threads)
