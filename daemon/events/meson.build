daemon_sources += files(
    'builtin_events.c',
    'catalog.c',
    'classify.c',
    'explain.c',
    'grouping.c',
    'inventory.c',
    'listing.c',
    'listing_filter.c',
    'lookup/dispatch.c',
    'lookup/generic.c',
    'lookup/lookup.c',
    'lookup/lookup_breakpoint.c',
    'lookup/lookup_miss.c',
    'lookup/lookup_pmu.c',
    'lookup/lookup_probe.c',
    'lookup/lookup_tracepoint.c',
    'lookup/tracepoints.c',
    'probes/places.c',
    'probes/probe_list.c',
    'resolve.c',
    'syntax/fault.c',
    'syntax/modifiers.c',
    'syntax/syntax.c',
    'syntax/terms.c',
    'tables/contents.c',
    'tables/entries.c',
    'tables/json_file.c',
    'tables/loader.c',
    'tables/mapfile.c',
    'tables/tables.c',
    'tables/units.c',
    'vendor/vendor_errata.c',
    'vendor/vendor_generic.c',
    'vendor/vendor_names.c',
)

# Only the headers: the library is loaded when first needed.
have_libpfm = cc.has_header('perfmon/pfmlib_perf_event.h', required: get_option('libpfm'))
if have_libpfm
    daemon_sources += files('vendor/vendor_libpfm.c')
    daemon_dependencies += dependency('dl')
else
    daemon_sources += files('vendor/vendor_none.c')
endif
