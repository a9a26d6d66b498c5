# main.c and settings.c are left out of the library, which the fuzz target links too.
report_dependencies = [
    dependency('libdw', version: '>= 0.176', required: get_option('report'), include_type: 'system'),
    dependency('libelf', required: get_option('report'), include_type: 'system'),
    dependency('zlib', required: get_option('report'), include_type: 'system'),
    cc.find_library('iberty', has_headers: 'libiberty/demangle.h', required: get_option('report')),
]
report = disabler()
foreach library : report_dependencies
    if not library.found()
        subdir_done()
    endif
endforeach
report_dependencies += client

report_sources = files(
    'index.c',
    'names.c',
    'profile.c',
    'provenance.c',
    'recording/header.c',
    'recording/input.c',
    'recording/order.c',
    'recording/reader.c',
    'recording/record.c',
    'regular_file.c',
    'session.c',
    'stack.c',
    'symbols/binaries.c',
    'symbols/debug_file.c',
    'symbols/demangle.c',
    'symbols/image.c',
    'symbols/jit_map.c',
    'symbols/kallsyms.c',
    'symbols/symbols.c',
    'tasks.c',
    'unwind.c',
    'views/call_tree.c',
    'views/flame_graph.c',
    'views/listing.c',
)
report = declare_dependency(
    dependencies: report_dependencies,
    link_with: static_library('report', report_sources, dependencies: report_dependencies),
)
