# Each row is a suite, a script in this folder, and its argument. The longest come first, and so start first.
checks = [
    ['guest-amd64', 'guest', 'amd64'],
    ['system', 'system'],
    ['guest-arm64', 'guest', 'arm64'],
    ['tidy', 'tidy'],
    ['tsan', 'tsan', 'system'],
    ['package', 'package', 'bounds'],
    ['tsan', 'tsan', 'unit'],
    ['fuzz', 'fuzz'],
    ['minimal', 'minimal'],
    ['package', 'package', 'lintian'],
    ['guest-newer', 'guest', 'newer'],
    ['guest-older', 'guest', 'older'],
    ['guest-pmu', 'model'],
    ['dist', 'dist', 'tarball'],
    ['dist', 'dist', 'git'],
    ['dist', 'dist', 'rpm'],
    ['coverage', 'coverage'],
]
foreach linter : ['clang-format', 'shellcheck', 'pyflakes', 'mypy', 'layers']
    checks += [['lint', 'lint', linter]]
endforeach
foreach processor : ['spr', 'icx', 'skx', 'adl', 'zen4']
    foreach kernel : ['6.1', '6.12']
        checks += [['guest-pmu', 'guest', processor + '-' + kernel]]
    endforeach
endforeach

# Meson's MALLOC_PERTURB_ would touch all memory that is allocated, and so spoil the bounds on it.
environment = {'PERFCOUNT_BUILD': meson.project_build_root(), 'MALLOC_PERTURB_': '0', 'PYTHONDONTWRITEBYTECODE': '1'}
suites = []
priority = checks.length() + 1
foreach check : checks
    argument = check.get(2, [])
    test(check.get(2, check[1]), find_program('./' + check[1]), args: argument, suite: check[0], env: environment,
         timeout: 0, priority: priority)
    suites += check[0]
    priority = priority - 1
endforeach

# These need more packages, and some need root, so a bare `meson test` runs the unit tests alone.
add_test_setup('unit', exclude_suites: suites, is_default: true)
