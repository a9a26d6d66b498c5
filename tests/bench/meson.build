foreach name : ['empty', 'floor', 'least_client', 'loops', 'reader']
    executable(name, name + '.c')
endforeach
executable('regions', 'regions.c', dependencies: libperfcount)

libpcp = cc.find_library('pcp', has_headers: 'pcp/pmapi.h', required: false)
if libpcp.found()
    executable('pcp_reader', 'pcp_reader.c', dependencies: libpcp)
endif

if cmocka.found()
    executable('simulated', 'simulated.c', link_with: unit_library, dependencies: unit_dependencies)
endif

executable('month', 'month.c', dependencies: daemon)
