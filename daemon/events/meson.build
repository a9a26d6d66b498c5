daemon_sources += files(
    'expression.c',
    'formula.c',
    'plan.c',
)
