have_sqlite = cc.has_header('sqlite3.h', required: get_option('archive'))
daemon_sources += files(
    'archive_file.c',
    'period.c',
    'period_format.c',
    'query/event_union.c',
    'query/past_jobs.c',
    'query/span.c',
    'query/span_parts.c',
    'record.c',
    'run.c',
    have_sqlite ? 'sql.c' : 'sql_none.c',
    'query/timeline.c',
    'tree.c',
    'upkeep.c',
    'writer.c',
)
daemon_dependencies += dependency('dl')
daemon_sources += custom_target(
    'schema',
    input: 'schema.sql',
    output: 'schema.c',
    command: [embed, 'archive_schema', '@INPUT@'],
    capture: true,
)
