common_include = include_directories('..')
has_probes = cc.has_header('gelf.h', required: get_option('probes'))
common = declare_dependency(
    include_directories: common_include,
    link_with: static_library(
        'common',
        files(
            'buffer.c',
            has_probes ? 'elf/elf_file.c' : 'elf/elf_file_none.c',
            'elf/sdt_notes.c',
            'error.c',
            'json_writer.c',
            'limit.c',
            'memory.c',
            'names/event_text.c',
            'names/probe_name.c',
            'number.c',
            'streams.c',
            'text.c',
            'wire.c',
        ),
        include_directories: common_include,
    ),
)
