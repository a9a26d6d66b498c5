#!/usr/bin/python3
"""Fetches Debian packages of any suite and architecture from this machine's mirror, and unpacks them into a cache.

Nothing is installed, and root is not needed. As a command, it unpacks the packages named, without their dependencies,
and prints the folder.
"""

import contextlib
import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "perfcount-guest"


def output(*command: object, cwd: Path | None = None) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, cwd=cwd).stdout


def host_suite() -> str:
    return platform.freedesktop_os_release()["VERSION_CODENAME"]


def host_arch() -> str:
    return output("dpkg", "--print-architecture").strip()


def extract(deb: Path, *options: object) -> None:
    with subprocess.Popen(
        ["dpkg-deb", "--fsys-tarfile", deb], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as tar:
        subprocess.run(["tar", "-x", "--keep-directory-symlink", *map(str, options)], stdin=tar.stdout, check=True)


def contain_links(root: Path) -> None:
    """An absolute link would lead out of a sysroot."""
    for link in root.rglob("*"):
        if link.is_symlink() and (target := os.readlink(link)).startswith(("/lib", "/usr/")):
            link.unlink()
            link.symlink_to(os.path.relpath(root / target[1:], link.parent))


class Archive:
    def __init__(self, suite: str, arch: str) -> None:
        self.arch, self.suite = arch, suite
        self.folder = CACHE / f"{suite}-{arch}"
        self.debs = self.folder / "debs"
        for name in ("lists/partial", "archives/partial", "debs"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)

    def _apt(self, program: str, *arguments: str) -> str:
        options = {
            "APT::Architecture": self.arch,
            "APT::Architectures": self.arch,
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": "root",  # that is, change to no other user
            "Acquire::Languages": "none",
            "Dir::State": self.folder,
            "Dir::State::status": "/dev/null",
            "Dir::Cache": self.folder,
            "Dir::Cache::pkgcache": "pkgcache.bin",  # container images turn it off, and each call parses the lists anew
            "Dir::Etc::sourcelist": self.folder / "sources.list",
            "Dir::Etc::sourceparts": "-",
        }
        return output(program, *(f"-o{key}={value}" for key, value in options.items()), *arguments, cwd=self.debs)

    def _update(self, kinds: Sequence[str] = ("deb",)) -> None:
        mirrors = output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
        if not mirrors:
            raise RuntimeError("apt knows no Debian mirror; as root, run: apt-get update")
        (self.folder / "sources.list").write_text("".join(f"{kind} {mirrors[0]} {self.suite} main\n" for kind in kinds))
        self._apt("apt-get", "-qq", "update")
        (self.folder / "ready").touch()

    def _download(self, choose: Callable[[], Sequence[str]]) -> list[Path]:
        def attempt() -> list[Path]:
            packages = choose()
            self._apt("apt-get", "-qq", "download", *packages)
            return [max(self.debs.glob(f"{name}_*.deb"), key=os.path.getctime) for name in packages]

        if (self.folder / "ready").exists():
            # Old lists name files that a point release has removed.
            with contextlib.suppress(subprocess.CalledProcessError):
                return attempt()
        self._update()
        return attempt()

    def _with_dependencies(self, packages: Sequence[str]) -> list[str]:
        plan = self._apt("apt-get", "--simulate", "install", *packages)
        return [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]

    @contextlib.contextmanager
    def _locked(self, name: str) -> Iterator[None]:
        with (self.folder / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def cached(self, kind: str, key: object, fill: Callable[[Path], object]) -> Path:
        """The folder that FILL made for this KEY, now or in an earlier run."""
        folder = self.folder / f"{kind}-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}"
        with self._locked(kind):
            if not folder.exists():
                draft = folder.with_suffix(".draft")
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                fill(draft)
                draft.rename(folder)
        return folder

    def unpack(self, root: Path, packages: Sequence[str], dependencies: bool = True) -> list[Path]:
        """Unpacks into ROOT, with /usr merged, and returns the packages' files."""
        with self._locked("apt"):
            debs = self._download(lambda: self._with_dependencies(packages) if dependencies else packages)
        for name in ("bin", "sbin", "lib", "lib64"):
            (root / "usr" / name).mkdir(parents=True)
            (root / name).symlink_to(f"usr/{name}")
        for deb in debs:
            extract(deb, "-C", root, "--exclude=./usr/share/doc", "--exclude=./usr/share/locale")
        contain_links(root)
        return debs

    def tree(self, *packages: str, dependencies: bool = True) -> Path:
        return self.cached("tree", (packages, dependencies), lambda root: self.unpack(root, packages, dependencies))

    def unpack_source(self, folder: Path, package: str) -> None:
        """Unpacks a source package, with Debian's patches, as FOLDER."""
        with self._locked("apt"):
            self._update(("deb", "deb-src"))
            self._apt("apt-get", "-qq", "source", "--download-only", package)
        description = max(self.debs.glob(f"{package}_*.dsc"), key=os.path.getctime)
        # apt has checked it against the archive's signature.
        output("dpkg-source", "--no-check", "--no-copy", "--extract", description, folder)

    def kernel(self, *modules: str) -> Path:
        """The image of the suite's stock kernel. Beside it is NAME.ko for each of MODULES."""

        def package() -> list[str]:
            return [self._apt("apt-cache", "depends", f"linux-image-{self.arch}").split("Depends:")[1].split()[0]]

        def fill(folder: Path) -> None:
            with self._locked("apt"):
                (deb,) = self._download(package)
            # tar stops at the last of these, ahead of most of the 400 MB of modules.
            members = ["./boot/vmlinuz-*", *(f"*/{name}.ko*" for name in modules)]
            rename = "--transform=s,.*/,,;s,^vmlinuz.*,vmlinuz,"
            extract(deb, "-C", folder, "--occurrence=1", "--wildcards", rename, *members)
            for packed in folder.glob("*.xz"):
                output("xz", "--decompress", packed)

        return self.cached("kernel", modules or None, fill) / "vmlinuz"


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit("usage: archive.py PACKAGE...")
    print(Archive(host_suite(), host_arch()).tree(*sys.argv[1:], dependencies=False))


def unpacked_command(suite: str, package: str, program: str) -> list[object]:
    """Runs a program of another release on this machine, with that release's libraries."""
    root = Archive(suite, host_arch()).tree(package)
    loader = next(root.glob("usr/lib/*-linux-*/ld-linux*"))
    return [loader, "--library-path", f"{loader.parent}:{loader.parent}/systemd", root / program]
