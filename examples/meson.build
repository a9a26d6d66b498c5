# The tests build these as a user would, with the installed library.
install_data('read_set.c', 'region.py', 'regions.c', install_dir: get_option('datadir') / 'doc/libperfcount-dev/examples')
