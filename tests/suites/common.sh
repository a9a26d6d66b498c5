# shellcheck shell=bash
# What the suites' scripts share. Meson runs them, with PERFCOUNT_BUILD naming its build folder.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/common.sh"

# The other builds, the package and the guests' images.
work=${PERFCOUNT_BUILD:?run this through meson test}/suites
mkdir -p "$work"
strict=(-Dwerror=true -Dauto_features=enabled)

# one_at_a_time NAME COMMAND...: for what several suites build.
one_at_a_time() {
    (flock 9 && "${@:2}") 9>"$work/$1.lock"
}

skip() {
    echo "$*"
    exit 77
}

run_pytest() {
    /usr/bin/python3 -m pytest -q -ra --tb=short --durations=5 -p no:cacheprovider "$@"
}

# system_tests BUILD [ARGUMENT...]. Prometheus is only unpacked: installing its package would start a server.
system_tests() {
    local path=$PATH prometheus=(prometheus)
    # Debian 13 has promtool in a package of its own.
    [[ $(apt-cache search --names-only '^promtool$') ]] && prometheus+=(promtool)
    command -v prometheus >/dev/null || path+=:$(tests/guest/archive.py "${prometheus[@]}")/usr/bin
    PATH=$path PERFCOUNT_BUILD=$1 run_pytest tests/system "${@:2}"
}

# Only the fuzz targets are compiled. clang-tidy gives clang's warnings for the rest.
build_with_clang() {
    local sources=(tests/fuzz/fuzz_*.c)
    CC=clang one_at_a_time clang build "$work/clang" "${strict[@]}" -Doptimization=0 -Ddebug=false -Dc_args=-g1 -Dfuzz=true \
        -Db_sanitize=address,undefined -Db_lundef=false -- "${sources[@]%.c}"
}

package_if_changed() {
    local sum
    sum=$(source_files -true | xargs -0 sha256sum | sha256sum)
    [[ -e $work/package/sum && $(<"$work/package/sum") == "$sum" ]] && return
    rm -rf "$work/package"
    # The code is the same with less of -g, and is built sooner.
    DEB_CFLAGS_APPEND=-g1 DEB_LDFLAGS_APPEND=-g1 scripts/package "$work/package" >"$work/package.path" && echo "$sum" >"$work/package/sum"
}

# Prints the path of the .deb.
build_package() {
    one_at_a_time package package_if_changed && cat "$work/package.path"
}

# Has the daemon that is installed under PREFIX count a command for the client there.
runs_from() (
    trap 'kill "${daemon:-}" 2>/dev/null; wait' EXIT
    cd "$1" || exit
    bin/perfcountd --config share/doc/perfcount/examples/perfcountd.conf --socket "$PWD/socket" &
    daemon=$!
    for _ in {1..100}; do
        bin/perfcount --socket socket status >/dev/null 2>&1 && break
        sleep 0.2
    done
    bin/perfcount --socket socket snapshot | grep '"context-switches"' >/dev/null || exit
    # For another user, the kernel may allow the daemon no counter.
    ((EUID != 0)) || bin/perfcount --socket socket stat -x, -e page-faults true 2>&1 | grep '^[1-9][0-9]*,,page-faults'
)

# Installs the build in FOLDER to a scratch root, and runs it there.
runs_when_installed() (
    root=$(mktemp -d)
    trap 'rm -rf "$root"' EXIT
    chmod 755 "$root"
    meson install -C "$1" --quiet --destdir "$root" && runs_from "$root/usr/local"
)
