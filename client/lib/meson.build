# The connection to the daemon and the reading of its replies, which the programs and libperfcount both link.
connection_sources = files('connection.c', 'json_scan.c')
client_sources += connection_sources + files('field.c', 'reply_tree.c')

subdir('api')
