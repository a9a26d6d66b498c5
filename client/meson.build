# What perfcount, perfcount-top and perfcount-exporter share.
client = declare_dependency(
    dependencies: [common, json_c],
    link_with: static_library(
        'client',
        files(
            'connection.c',
            'field.c',
            'format.c',
        ),
        dependencies: [common, json_c],
    ),
)
