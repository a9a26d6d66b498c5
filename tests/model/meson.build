if not have_sqlite
    subdir_done()
endif

# The daemon comes before the client, which has some of the same names, in files that this does not need.
lives = executable(
    'lives',
    'formats.c',
    'lives.c',
    'truth.c',
    'world.c',
    descriptor_store,
    dependencies: [support, client],
)
# TSan makes a life five times as long.
test('lives', lives, args: get_option('b_sanitize') == 'thread' ? ['10'] : [], suite: 'unit', timeout: 120,
     priority: 1)
