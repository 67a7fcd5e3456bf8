"""Find the MIOpen installs on a machine or in a directory by their files. Nothing is run."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from kdbcheck.rocm.install_layouts import (
    CORE_WHEEL,
    DB_DIRECTORY,
    LIBRARIES_WHEEL,
    find_installs_in_prefix,
    identify_install,
    list_miopen_libraries,
)
from kdbcheck.rocm.machine import Machine, glob_sorted, resolve_path
from kdbcheck.rocm.model import Install, SearchedPath
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.textfile import read_small_text

__all__ = [
    "add_library_versions",
    "find_installs",
    "find_installs_in_directory",
    "find_installs_of_kdb",
    "find_libraries_in_directory",
    "identify_install",
    "list_search_directories",
]

_SITE_PACKAGES_PATTERNS = ("lib*/python3*/*-packages", "Lib/site-packages")
_PREFIX_PURPOSE = "ROCm install"
_WHEEL_PURPOSE = "PyTorch for ROCm"
_LOADER_PURPOSE = "library on the loader's path"


def find_installs(machine: Machine) -> tuple[tuple[Install, ...], list[SearchedPath]]:
    """Return the installs of `machine`, and the paths searched.

    Installs that its environment variables name come first.
    """
    root = machine.root if machine.root != Path(machine.root.anchor) else None
    search_paths = [*_list_environment_paths(machine), *_list_default_paths(machine)]
    installs: list[Install] = []
    searched: dict[Path, SearchedPath] = {}
    for purpose, path in search_paths:
        if (resolved := resolve_path(path, root)) not in searched:
            path_installs = list(
                _find_library_installs(resolved, root)
                if purpose == _LOADER_PURPOSE
                else find_installs_in_prefix(resolved, root)
            )
            installs += path_installs
            if path_installs or purpose != _LOADER_PURPOSE:
                searched[resolved] = SearchedPath(purpose, path, bool(path_installs))
    return _remove_duplicate_installs(installs), list(searched.values())


def list_search_directories(machine: Machine) -> list[Path]:
    """List the prefixes and library directories that may have ROCm, with or without MIOpen."""
    directories = [
        path for _, path in (*_list_environment_paths(machine), *_list_default_paths(machine))
    ]
    directories += [site / CORE_WHEEL for site in _find_all_site_packages(machine)]
    return list(dict.fromkeys(directories))


def find_installs_in_directory(directory: Path) -> tuple[Install, ...]:
    """Find the installs in a ROCm prefix, a Python environment or a root file system."""
    try:
        os.listdir(directory)
    except OSError as error:
        raise KdbcheckError(
            f"cannot list the folder {directory}: {error.strerror}",
            "Check the path and its permissions",
        ) from error
    directory = resolve_path(directory)
    if installs := list(_find_library_installs(directory)):
        return tuple(installs)
    if os.path.isdir(directory / "usr") or os.path.isdir(directory / "nix/store"):
        installs += find_installs(Machine({}, directory))[0]
    prefixes = [directory, *_find_rocm_prefixes(directory), *_find_rocm_prefixes(directory / "opt")]
    prefixes += _list_wheel_directories([directory, *_find_site_packages(directory)])
    root = directory if installs else None
    installs += [
        install for prefix in prefixes for install in find_installs_in_prefix(prefix, root)
    ]
    if not any(install.library for install in installs):
        for child in glob_sorted(directory, "*"):
            installs += _find_library_installs(child)
            installs += [
                install
                for prefix in (child, *_list_wheel_directories(_find_site_packages(child)))
                for install in find_installs_in_prefix(prefix)
            ]
    return _remove_duplicate_installs(installs)


def find_libraries_in_directory(directory: Path) -> tuple[Path, ...]:
    """Return the distinct MIOpen libraries of the installs in `directory`."""
    return tuple(
        install.library for install in find_installs_in_directory(directory) if install.library
    )


def find_installs_of_kdb(kdb: Path) -> tuple[Install, ...]:
    """Return the installs whose system database directory contains `kdb`: usually one or none."""
    directory = Path(os.path.abspath(kdb)).parent
    if directory.match(f"*/{DB_DIRECTORY}"):
        return _remove_duplicate_installs(find_installs_in_prefix(directory.parents[2]))
    if wheel := next((p for p in kdb.parents if p.name.startswith(LIBRARIES_WHEEL)), None):
        return _remove_duplicate_installs(find_installs_in_prefix(wheel))
    return tuple(
        install
        for install in _find_library_installs(directory)
        if install.db_folder == resolve_path(directory)
    )


def add_library_versions(installs: Iterable[Install]) -> tuple[Install, ...]:
    """Set each install's MIOpen version from its library, which names its user cache after it.

    This reads much of a large file, so install discovery omits it.
    """
    from kdbcheck.rocm.library.read import read_library_version

    def add_version(install: Install) -> Install:
        version = read_library_version(install.library) if install.library else None
        header_version = install.miopen or ""
        # The header may have a fourth component that the library does not report.
        is_header_more_specific = (
            version and version.count(".") == 2 and header_version.startswith(f"{version}.")
        )
        return (
            install if is_header_more_specific or not version else replace(install, miopen=version)
        )

    return tuple(map(add_version, installs))


def _find_library_installs(directory: Path, root: Path | None = None) -> Iterator[Install]:
    """Yield an install for each MIOpen library that is directly in `directory`."""
    return map(identify_install, list_miopen_libraries(directory, root))


def _remove_duplicate_installs(installs: Iterable[Install]) -> tuple[Install, ...]:
    """Remove duplicates, and database-only installs that link to an install with a library."""
    unique = list(dict.fromkeys(installs))
    db_directories = {resolve_path(install.db_folder) for install in unique if install.library}
    return tuple(
        install
        for install in unique
        if install.library or resolve_path(install.db_folder) not in db_directories
    )


def _list_environment_paths(machine: Machine) -> Iterator[tuple[str, Path]]:
    for library in re.split("[: ]", machine.get_variable("LD_PRELOAD")):
        if "MIOpen" in library:
            yield _LOADER_PURPOSE, Path(library).parent
    for directory in machine.get_path_list("PATH" if machine.windows else "LD_LIBRARY_PATH"):
        yield _LOADER_PURPOSE, directory
    for name in ("ROCM_PATH", "ROCM_HOME", "HIP_PATH", "CONDA_PREFIX"):
        for directory in machine.get_path_list(name):
            yield from (
                (_PREFIX_PURPOSE, prefix)
                for prefix in (directory, *glob_sorted(directory, "core*"))
            )
    for directory in machine.get_path_list("PATH"):
        for program in ("MIOpenDriver*", "rocminfo"):
            yield from (
                (_PREFIX_PURPOSE, resolve_path(p).parent.parent)
                for p in glob_sorted(directory, program)
            )


def _list_default_paths(machine: Machine) -> Iterator[tuple[str, Path]]:
    root = machine.root
    prefixes = glob_sorted(root / "Program Files/AMD/ROCm", "*")
    if not machine.windows:
        prefixes += [root / "opt/rocm", *_find_rocm_prefixes(root / "opt")]
        prefixes += [
            root / "usr",
            root / "usr/local",
            *glob_sorted(root / "nix/store", "*-miopen*"),
        ]
    yield from ((_PREFIX_PURPOSE, prefix) for prefix in prefixes)
    yield from (
        (_LOADER_PURPOSE, directory)
        for directory in _read_loader_directories(root, root / "etc/ld.so.conf", set())
    )
    yield from (
        (_WHEEL_PURPOSE, wheel)
        for wheel in _list_wheel_directories(_find_all_site_packages(machine))
    )


def _find_rocm_prefixes(directory: Path) -> list[Path]:
    patterns = ("rocm", "rocm-*", "rocm/core*", "core-*")
    return [prefix for pattern in patterns for prefix in glob_sorted(directory, pattern)]


def _read_loader_directories(root: Path, configuration: Path, seen: set[Path]) -> Iterator[Path]:
    """Yield the directories listed in `configuration`, an `ld.so.conf`, and in its includes."""
    seen.add(configuration)
    for line in read_small_text(configuration).split("\n"):
        entry = line.partition("#")[0].strip()
        if entry.startswith("/"):
            yield root / entry.lstrip("/")
        elif entry.split()[:1] == ["include"]:
            for pattern in entry.split()[1:]:
                start = root if pattern.startswith("/") else configuration.parent
                for file in glob_sorted(start, pattern.lstrip("/")):
                    if resolve_path(file) not in seen:
                        yield from _read_loader_directories(root, resolve_path(file), seen)


def _find_all_site_packages(machine: Machine) -> Iterator[Path]:
    """Yield the package directories of every Python that can be found, not only kdbcheck's."""
    prefixes = [*machine.get_path_list("VIRTUAL_ENV"), *machine.get_path_list("CONDA_PREFIX")]
    prefixes += [
        path.parent for path in machine.get_path_list("PATH") if glob_sorted(path, "python3*")
    ]
    prefixes += [machine.home / ".local", machine.root / "usr/local", machine.root / "usr"]
    # Container images keep their environment in /opt.
    prefixes += glob_sorted(machine.root / "opt", "*") + glob_sorted(
        machine.root / "opt", "*conda*/envs/*"
    )
    yield from machine.get_path_list("PYTHONPATH")
    for prefix in prefixes:
        yield from _find_site_packages(prefix)
    for directory in machine.python_path:
        if directory.name.endswith("-packages") or os.path.isfile(directory / "torch/version.py"):
            yield directory


def _find_site_packages(prefix: Path) -> list[Path]:
    return [site for pattern in _SITE_PACKAGES_PATTERNS for site in glob_sorted(prefix, pattern)]


def _list_wheel_directories(sites: Iterable[Path]) -> list[Path]:
    return [
        wheel
        for site in sites
        for wheel in (*glob_sorted(site, f"{LIBRARIES_WHEEL}*"), site / "torch")
    ]
