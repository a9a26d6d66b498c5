"""The guests, and how perfcount gets into each: as the Debian package, or by a cross build and meson install."""

import fcntl
import shutil
from pathlib import Path

import emulator
from archive import Archive, host_suite, output
from machine import BOARDS, Board, Machine

SOURCE = Path(__file__).resolve().parents[2]
GUESTS = ("amd64", "arm64", "newer", "older")
KERNELS = {"6.1": "bookworm", "6.12": "trixie"}
MODELLED_GUESTS = tuple(f"{profile}-{kernel}" for kernel in KERNELS for profile in emulator.PROFILES)
# These come with every Debian system, so that no package depends on them.
ESSENTIAL = ("dpkg", "init-system-helpers", "perl-base", "libc-bin")
START_INSTALLED = "systemd-sysusers; systemctl enable --now perfcountd.socket perfcountd.service"
LIBRARIES = ("libcap2", "libdw1", "libevent-core-2.1-7", "libevent-extra-2.1-7", "libjson-c5", "libncursesw6", "libsqlite3-0")
# In the order in which they load.
DISK_MODULES = (
    *("virtio", "virtio_ring", "virtio_pci_modern_dev", "virtio_pci_legacy_dev", "virtio_pci", "virtio_blk"),
    *("crc16", "crc32c_generic", "mbcache", "jbd2", "ext4"),
)
HEADERS = (
    "libbpf-dev",
    "libc6-dev",
    "libcap-dev",
    "libelf-dev",
    "libevent-dev",
    "libjson-c-dev",
    "libseccomp-dev",
    "libsqlite3-dev",
    "libsystemd-dev",
    "systemtap-sdt-dev",
)

CROSS_FILE = """\
[binaries]
c = 'aarch64-linux-gnu-gcc'
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
pkgconfig = 'pkg-config'
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
[properties]
sys_root = '{root}'
pkg_config_libdir = '{libraries}/pkgconfig'
[built-in options]
c_args = ['--sysroot={root}']
c_link_args = ['--sysroot={root}', '-B{libraries}', '-Wl,-rpath-link,{libraries}']
"""


def cross_build(archive: Archive, build: Path) -> None:
    root = archive.tree(*HEADERS)
    cross_file = build.with_suffix(".ini")
    if not (build / "build.ninja").exists():
        cross_file.write_text(CROSS_FILE.format(root=root, libraries=root / "usr/lib/aarch64-linux-gnu"))
        options = (
            "-Dwerror=true",
            "-Doptimization=1",
            "-Ddebug=false",
            "-Dauto_features=disabled",
            "-Dseccomp=enabled",
            "-Dbpf=enabled",
            "-Darchive=enabled",
            "-Dprobes=enabled",
        )
        output("meson", "setup", build, SOURCE, "--cross-file", cross_file, *options)
    output("ninja", "-C", build)


def boot_cross_built(work: Path, overlay: Path) -> Machine:
    archive = Archive(host_suite(), "arm64")
    cross_build(archive, work / "arm64")
    output("meson", "install", "-C", work / "arm64", "--destdir", overlay)
    add_workload("aarch64-linux-gnu-gcc", archive.tree(*HEADERS), overlay)
    machine = Machine(archive, archive.kernel(), (*LIBRARIES, "linux-perf"), overlay)
    machine.run(START_INSTALLED)
    return machine


def boot_packaged(suite: str, kernel_suite: str, package: Path, overlay: Path, disk: Path | None = None) -> Machine:
    """A DISK, which has ext4, is mounted on the state directory."""
    add_workload("gcc", Path("/"), overlay)
    add_bpftool(overlay / "opt/bpftool")
    shutil.copy(package, overlay / "perfcount.deb")
    # The same files under a later version, to upgrade to.
    unpacked = overlay.with_suffix(".deb")
    output("dpkg-deb", "--raw-extract", package, unpacked)
    control = unpacked / "DEBIAN/control"
    control.write_text(control.read_text().replace("\nVersion: ", "\nVersion: 1:"))
    output("dpkg-deb", "--root-owner-group", "-Znone", "--build", unpacked, overlay / "upgrade.deb")

    modules = DISK_MODULES if disk else ()
    kernel, board = Archive(kernel_suite, "amd64").kernel(*modules), BOARDS["amd64"]
    for name in modules:
        shutil.copy(kernel.with_name(f"{name}.ko"), overlay)
    if disk:
        board = Board([*board.command, "-drive", f"file={disk},format=raw,if=virtio"], board.kernel_arguments)
    machine = Machine(Archive(suite, "amd64"), kernel, (*LIBRARIES, *ESSENTIAL), overlay, board)
    if disk:
        machine.run("; ".join(f"insmod /{name}.ko" for name in modules))
        machine.run("mkdir -p /var/lib/perfcount; mount -t ext4 /dev/vda /var/lib/perfcount")
    machine.run("dpkg --install /perfcount.deb")
    return machine


def add_scenarios(build: Path, overlay: Path) -> None:
    program = "tests/scenarios/scenarios-guest"
    with build.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (build / "build.ninja").exists():
            output("meson", "setup", build, SOURCE, "-Dtests=enabled", "-Doptimization=0", "-Ddebug=false")
        output("nice", "ninja", "-C", build, program)
    shutil.copy(build / program, overlay / "usr/bin")


def boot_modelled(guest: str, work: Path, perfcount: Path, overlay: Path) -> Machine:
    """PERFCOUNT is a .deb or a build folder. The PMUs' modules are in /modules, and not loaded."""
    profile, version = guest.split("-")
    archive = Archive(KERNELS[version], "amd64")
    kernel = archive.kernel(*sorted({name for names in emulator.PROFILES.values() for name in names}))
    (overlay / "modules").mkdir()
    for name in emulator.PROFILES[profile]:
        shutil.copy(kernel.with_name(f"{name}.ko"), overlay / "modules")
    add_workload("gcc", Path("/"), overlay)
    add_scenarios(work / "scenarios", overlay)
    if perfcount.is_dir():
        output("meson", "install", "-C", perfcount, "--destdir", overlay)
    else:
        shutil.copy(perfcount, overlay / "perfcount.deb")
    packages = (*LIBRARIES, *ESSENTIAL, "linux-perf", "libpfm4", "libcmocka0")
    machine = Machine(archive, kernel, packages, overlay, emulator.board(profile))
    machine.run(START_INSTALLED if perfcount.is_dir() else "dpkg --install /perfcount.deb")
    return machine


def add_workload(compiler: str, sysroot: Path, overlay: Path) -> None:
    (overlay / "usr/bin").mkdir(parents=True, exist_ok=True)
    for name in ("workload", "batch", "split", "bpf_programs"):
        source = SOURCE / f"tests/system/programs/{name}.c"
        output(compiler, f"--sysroot={sysroot}", "-O2", "-static", "-pthread", "-o", overlay / "usr/bin" / name, source)
    (overlay / "usr/lib").mkdir(exist_ok=True)
    library, parts = overlay / "usr/lib/libprobed.so", [source.with_name(f"probed{part}.c") for part in ("", "_plain", "_library")]
    output(compiler, f"--sysroot={sysroot}", "-O2", "-shared", "-fPIC", "-Wl,-soname,libprobed.so", "-o", library, parts.pop())
    output(compiler, f"--sysroot={sysroot}", "-O2", "-pthread", "-o", overlay / "usr/bin/probed", *parts, library)
    shim = source.with_name("miscount.c")
    output(compiler, f"--sysroot={sysroot}", "-D_GNU_SOURCE", "-shared", "-fPIC", "-nostdlib", "-o", overlay / "miscount.so", shim)


def add_bpftool(folder: Path) -> None:
    """Debian 12's, with its libraries, so that every guest has the same referee."""
    tree = Archive("bookworm", "amd64").tree("bpftool", "libelf1", "zlib1g", dependencies=False)
    folder.mkdir(parents=True)
    for name in ("sbin/bpftool", "libelf.so.1", "libz.so.1"):
        shutil.copy(next(tree.rglob(name)), folder)


def boot(guest: str, work: Path, package: Path | None, overlay: Path) -> Machine:
    """One of GUESTS or MODELLED_GUESTS, with the service running. WORK keeps builds between runs."""
    if guest == "arm64":
        return boot_cross_built(work, overlay)
    package = package or Path(output(SOURCE / "scripts/package", work / "package").strip())
    if guest in MODELLED_GUESTS:
        return boot_modelled(guest, work, package, overlay)
    suite = "trixie" if guest == "newer" else host_suite()
    return boot_packaged(suite, "bullseye" if guest == "older" else suite, package, overlay)
