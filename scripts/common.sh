# shellcheck shell=bash
# What the scripts share. Sourcing this moves to the top of the source tree.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# What the programs are built with, every optional feature included.
# shellcheck disable=SC2034 # used by the scripts that source this
build_packages=(gcc libc6-dev meson ninja-build pkgconf clang libbpf-dev libdw-dev libelf-dev libevent-dev libiberty-dev
    libjson-c-dev libncurses-dev libpfm4-dev libseccomp-dev libsqlite3-dev libsystemd-dev scdoc zlib1g-dev)

# Line numbers are all that a sanitizer's report needs, and the rest of -g takes a fifth of a build.
# shellcheck disable=SC2034
for_sanitizers=(-Doptimization=g -Ddebug=false -Dc_args=-g1)

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

# Whether as_root would work. sudo asks for a password only where somebody can answer.
can_be_root() {
    ((EUID == 0)) && return
    command -v sudo >/dev/null || return
    sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Prints those of the named Debian packages that are not installed; nothing on other systems.
missing_packages() {
    command -v dpkg-query >/dev/null || return 0
    local installed package
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}, ${Provides},\n' | sed -n 's/^installed//p')
    for package in $(printf '%s\n' "$@" | sort -u); do
        [[ $installed == *" $package"[,\ ]* ]] || echo "$package"
    done
}

# Installs what is missing. Fails, naming the command to run, for a user who may not.
install_packages() {
    local missing log apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0
    if ! can_be_root; then
        say "packages are missing; as root, run: apt-get install ${missing[*]}"
        return 1
    fi
    say "installing ${missing[*]}"
    # A machine for CI need not survive a power cut, and syncing each file takes a third of the time.
    [[ ${CI:-} == true ]] && apt+=(-o Dpkg::Options::=--force-unsafe-io)
    # One unreachable source fails the update, though the others may have all that is needed.
    log=$(
        as_root "${apt[@]}" update 2>&1
        as_root "${apt[@]}" install -y --no-install-recommends "${missing[@]}" </dev/null 2>&1
    ) || die "apt-get failed:"$'\n'"$log"
}

# build FOLDER [MESON OPTION...] [-- TARGET...]: configures if need be, and compiles. Speaks only of failure.
build() {
    local folder=$1 options=() log
    shift
    while (($#)) && [[ $1 != -- ]]; do
        options+=("$1")
        shift
    done
    command -v meson >/dev/null || die "meson is not installed; README.md lists what the build needs"
    log=$({ [[ -e $folder/build.ninja ]] || meson setup "$folder" "${options[@]}"; } 2>&1 &&
        ninja -C "$folder" --quiet -j "$(nproc)" "${@:2}" 2>&1) && return
    printf '%s\n' "$log" >&2
    return 1
}

# Prints the project's files, each followed by a NUL. An unpacked release has no git to ask.
source_files() {
    find . -mindepth 1 \( -path ./.git -o -path './build*' -o -name __pycache__ -o -name '.*cache' \) -prune \
        -o -type f \( "${@:--true}" \) -printf '%P\0' | sort -z
}
