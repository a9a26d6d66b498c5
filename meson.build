project(
    'perfcount',
    'c',
    version: '0.1.0',
    license: 'MIT',
    meson_version: '>= 1.0.0',
    default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true', 'sysconfdir=/etc'],
)

cc = meson.get_compiler('c')

# What perfcount-tables.service writes, and the daemon reads unless EventTables= is set.
tables_cache = '/var/cache/perfcount/perf-list.json'
private_dir = import('fs').parent(get_option('bindir')) / 'lib/perfcount'

add_project_arguments(
    '-D_GNU_SOURCE',
    '-DPERFCOUNT_VERSION="@0@"'.format(meson.project_version()),
    '-DPERFCOUNT_CONFIG="@0@"'.format(get_option('prefix') / get_option('sysconfdir') / 'perfcount/perfcountd.conf'),
    '-DPERFCOUNT_TABLES="@0@"'.format(tables_cache),
    cc.get_supported_arguments(
        '-Wconversion',
        '-Wformat=2',
        '-Wimplicit-fallthrough',
        '-Wmissing-prototypes',
        '-Wno-enum-float-conversion',
        '-Wno-missing-field-initializers',
        '-Wold-style-definition',
        '-Wshadow',
        '-Wstrict-prototypes',
        '-Wundef',
        '-Wvla',
        '-Wwrite-strings',
        '-fcf-protection=full',
        '-mbranch-protection=standard',
        '-fstack-clash-protection',
        '-fstack-protector-strong',
        '-ffunction-sections',
        '-fdata-sections',
    ),
    language: 'c',
)
# Fortified calls need the optimiser, and hide accesses from the sanitizers.
if get_option('optimization') not in ['0', 'plain'] and get_option('b_sanitize') == 'none'
    add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=3', language: 'c')
endif
if get_option('fuzz')
    add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif
add_project_link_arguments(
    cc.get_supported_link_arguments('-Wl,-z,relro', '-Wl,-z,now', '-Wl,-z,noexecstack', '-Wl,--gc-sections'),
    language: 'c',
)

json_c = dependency('json-c', version: '>= 0.16', include_type: 'system')
libevent = dependency('libevent_core', version: '>= 2.1')
libsystemd = dependency('libsystemd')
libm = cc.find_library('m', required: false)
threads = dependency('threads')

subdir('common')
subdir('daemon')
subdir('client')
subdir('examples')
subdir('systemd')
subdir('man')
subdir('tests')
