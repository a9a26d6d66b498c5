scdoc = find_program('scdoc', required: get_option('man'), native: true)
pages = [
    'libperfcount.3',
    'perfcount-archive.5',
    'perfcount-compare.1',
    'perfcount-events.7',
    'perfcount-exporter.8',
    'perfcount-howto.7',
    'perfcount-jobs.7',
    'perfcount-metrics.7',
    'perfcount-probes.7',
    'perfcount-protocol.7',
    'perfcount-record.1',
    'perfcount-report.1',
    'perfcount-security.7',
    'perfcount-sharing.7',
    'perfcount-stat.1',
    'perfcount-top.1',
    'perfcount.1',
    'perfcountd.8',
    'perfcountd.conf.5',
]

if scdoc.found()
    foreach page : pages
        custom_target(
            page,
            input: page + '.scd',
            output: page,
            command: scdoc,
            feed: true,
            capture: true,
            install: true,
            install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
        )
    endforeach
endif
