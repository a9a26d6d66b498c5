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
    'binaries.c',
    'call_tree.c',
    'debug_file.c',
    'demangle.c',
    'flame_graph.c',
    'header.c',
    'image.c',
    'index.c',
    'input.c',
    'jit_map.c',
    'kallsyms.c',
    'listing.c',
    'names.c',
    'order.c',
    'profile.c',
    'provenance.c',
    'reader.c',
    'record.c',
    'regular_file.c',
    'session.c',
    'stack.c',
    'symbols.c',
    'tasks.c',
    'unwind.c',
)
report = declare_dependency(
    dependencies: report_dependencies,
    link_with: static_library('report', report_sources, dependencies: report_dependencies),
)
