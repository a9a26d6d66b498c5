daemon_sources += files(
    'builtin_events.c',
    'builtin_metrics.c',
    'catalog.c',
    'classify.c',
    'event_roles.c',
    'explain.c',
    'expression.c',
    'fault.c',
    'formula.c',
    'generic.c',
    'grouping.c',
    'inventory.c',
    'listing.c',
    'lookup.c',
    'lookup_breakpoint.c',
    'lookup_miss.c',
    'lookup_pmu.c',
    'lookup_tracepoint.c',
    'metric_binder.c',
    'metric_constants.c',
    'metric_file.c',
    'metric_map.c',
    'metric_table.c',
    'metrics.c',
    'modifiers.c',
    'plan.c',
    'resolve.c',
    'syntax.c',
    'terms.c',
    'topdown.c',
    'tracepoints.c',
    'vendor_errata.c',
    'vendor_names.c',
)

# Only the headers: the library is loaded when first needed.
have_libpfm = cc.has_header('perfmon/pfmlib_perf_event.h', required: get_option('libpfm'))
if have_libpfm
    daemon_sources += files('vendor_libpfm.c')
    daemon_dependencies += dependency('dl')
else
    daemon_sources += files('vendor_none.c')
endif
