"""The locations of MIOpen's library, databases and version in each kind of install."""

import filecmp
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from kdbcheck.rocm.machine import glob_sorted, resolve_path
from kdbcheck.rocm.model import Install, Packaging
from kdbcheck.rocm.versions import (
    read_debian_version,
    read_miopen_version,
    read_rocm_version,
    read_torch_versions,
    read_wheel_version,
)

DB_DIRECTORY = "share/miopen/db"
LIBRARIES_WHEEL = "_rocm_sdk_libraries"
CORE_WHEEL = "_rocm_sdk_core"
LIBRARY_DIRECTORIES = ("lib*", "lib/*-linux-gnu*", "lib*/rocm/*/lib", "bin")
# auditwheel puts a hash into the name of a library that it copies into a wheel.
_LIBRARY = re.compile(r"libMIOpen(_private)?(-[0-9a-f]+)?\.so(\.\d+)*|(?i:MIOpen(_private)?\.dll)")
_SONAME = re.compile(r".*\.so\.\d+")
_FULL_NAME = re.compile(r".*\.so(\.\d+){2,}")


def list_miopen_libraries(directory: Path, root: Path | None = None) -> list[Path]:
    """Return the real paths of the distinct MIOpen libraries that are directly in `directory`."""
    paths_by_name = {
        path.name: resolved
        for path in glob_sorted(resolve_path(directory, root), "*[Mm][Ii][Oo]pen*")
        if _LIBRARY.fullmatch(path.name) and os.path.isfile(resolved := resolve_path(path, root))
    }
    # In a split build, libMIOpen only forwards calls, and has no kernels.
    names = [name for name in paths_by_name if "_private" in name] or list(paths_by_name)
    if any(_SONAME.fullmatch(name) for name in names):
        # The loader resolves the soname, and ignores files that an upgrade left beside it.
        names = [name for name in names if not _FULL_NAME.fullmatch(name)]
    return _remove_duplicate_files(paths_by_name[name] for name in names)


def find_installs_in_prefix(prefix: Path, root: Path | None = None) -> Iterator[Install]:
    """Yield the installs in `prefix`. Its symlinks are resolved against the file system `root`."""
    prefix = resolve_path(prefix, root)
    # The devel package contains symlinks to the libraries, and ROCM_PATH often names it.
    is_sibling = prefix.name in (CORE_WHEEL, "_rocm_sdk_devel")
    if is_sibling and (wheels := glob_sorted(prefix.parent, f"{LIBRARIES_WHEEL}*")):
        yield from (install for wheel in wheels for install in find_installs_in_prefix(wheel, root))
        return
    # The second is MIOpen's location until ROCm 5.1.
    for base in (prefix, prefix / "miopen"):
        directories = (
            directory for pattern in LIBRARY_DIRECTORIES for directory in glob_sorted(base, pattern)
        )
        libraries = [
            library
            for directory in directories
            for library in list_miopen_libraries(directory, root)
        ]
        yield from map(identify_install, dict.fromkeys(libraries))
        if libraries:
            return
    for base in (prefix, prefix / "miopen"):
        if os.path.isdir(resolve_path(base / DB_DIRECTORY, root)):
            yield _create_install(base, None)
            return


def identify_install(library: Path) -> Install:
    """Return the install that contains `library`. As in MIOpen, symlinks are resolved first."""
    library = resolve_path(library)
    directory = library.parent
    return _create_install(
        directory.parent.parent if "-linux-gnu" in directory.name else directory.parent, library
    )


def _create_install(prefix: Path, library: Path | None) -> Install:
    root = prefix.parent if prefix.name == "miopen" and read_rocm_version(prefix.parent) else prefix
    is_windows = library is not None and library.suffix.lower() == ".dll"
    db_directory = library.parent if library and is_windows else prefix / DB_DIRECTORY
    core, torch = root, None
    if root.name == "torch":
        packaging = Packaging.PYTORCH_WHEEL
        torch, rocm = read_torch_versions(root)
    elif root.name.startswith(LIBRARIES_WHEEL):
        packaging, core = Packaging.THEROCK_WHEELS, root.with_name(CORE_WHEEL)
        rocm = read_wheel_version(root) or read_rocm_version(core)
        torch, torch_rocm = read_torch_versions(root.with_name("torch"))
        torch = torch if torch_rocm else None
    else:
        packaging = Packaging.WINDOWS if is_windows else _detect_packaging(root)
        rocm = read_rocm_version(root)
        if packaging is Packaging.DISTRIBUTION:
            rocm = rocm or read_debian_version(root.parent)
    miopen = read_miopen_version(prefix)
    return Install(packaging, root, db_directory, core, library, rocm, miopen, torch)


def _detect_packaging(root: Path) -> Packaging:
    if root.parts[-3:-1] == ("opt", "rocm") and root.name.startswith("core"):
        return Packaging.THEROCK_PACKAGES
    if root.parent.name == "opt" and root.name.startswith("rocm"):
        # TheRock's tarballs are often extracted here too.
        is_tarball = os.path.isdir(root / "share/therock") or os.path.isdir(
            root / "lib/rocm_sysdeps"
        )
        return Packaging.OTHER if is_tarball else Packaging.ROCM_PACKAGES
    if root.parts[-3:-1] == ("nix", "store"):
        return Packaging.NIX
    return Packaging.DISTRIBUTION if root.name == "usr" else Packaging.OTHER


def _remove_duplicate_files(files: Iterable[Path]) -> list[Path]:
    """Remove links to an earlier file, and copies of one, since a wheel cannot contain links."""
    unique: list[Path] = []
    for file in dict.fromkeys(files):
        if not any(_has_same_content(file, earlier) for earlier in unique):
            unique.append(file)
    return unique


def _has_same_content(first: Path, second: Path) -> bool:
    try:
        return os.path.samefile(first, second) or filecmp.cmp(first, second, shallow=False)
    except OSError:
        return False
