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

# A library with a small main.c, so that tests link what ships.
commands = declare_dependency(
    dependencies: client,
    link_with: static_library(
        'commands',
        files(
            'arguments.c',
            'attr.c',
            'child.c',
            'command.c',
            'commands/check.c',
            'commands/explain.c',
            'commands/get.c',
            'commands/history.c',
            'commands/info.c',
            'commands/lease.c',
            'commands/list.c',
            'commands/read.c',
            'commands/reload.c',
            'commands/snapshot.c',
            'commands/status.c',
            'commands/top.c',
            'commands/watch.c',
            'figure.c',
            'lookup.c',
            'output.c',
            'query.c',
            'remarks.c',
            'sheet.c',
            'stat/clocks.c',
            'stat/control.c',
            'stat/layout.c',
            'stat/measurement.c',
            'stat/report.c',
            'stat/run.c',
            'stat/settings.c',
            'stat/stat.c',
            'stat/target.c',
            'table.c',
        ),
        dependencies: client,
    ),
)
perfcount = executable('perfcount', 'main.c', dependencies: commands, install: true)
