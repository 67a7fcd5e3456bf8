"""The directories in which MIOpen stores kernels, selected by the same rules as in its source."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from kdbcheck.model.kdb_name import KdbName, parse_kdb_name
from kdbcheck.rocm.filesystem import NETWORK_TYPES_DETECTED_BY_MIOPEN, detect_network_filesystem
from kdbcheck.rocm.machine import Machine, glob_sorted
from kdbcheck.rocm.model import CacheDirectory, CacheKind, Install, SearchedPath
from kdbcheck.rocm.versions import VERSION_DIRECTORY, is_older_than, may_own_directory

SYSTEM_VARIABLE = "MIOPEN_SYSTEM_DB_PATH"
CACHE_VARIABLE = "MIOPEN_CUSTOM_CACHE_DIR"
TUNING_VARIABLE = "MIOPEN_USER_DB_PATH"
_FIRST_WITH_NETWORK_FALLBACK = (5, 7)
_FIRST_WITH_ONE_FILE_PER_ARCH = (5, 7)
# The first release that may create them: 6.4 does not, and the current MIOpen does.
_FIRST_WITH_VERSION_DIRECTORIES = (7, 0)


def get_default_cache_root(machine: Machine) -> Path:
    return machine.home / (".miopen/cache" if machine.windows else ".cache/miopen")


def uses_temporary_fallback(machine: Machine, directory: Path, installs: Sequence[Install]) -> bool:
    """Return whether some install would replace the default `directory` with the temporary one."""
    all_old = all(is_older_than(install.rocm, _FIRST_WITH_NETWORK_FALLBACK) for install in installs)
    return detect_network_filesystem(
        machine, directory
    ) in NETWORK_TYPES_DETECTED_BY_MIOPEN and not (installs and all_old)


def has_flat_cache_layout(rocm: str | None) -> bool:
    """Return whether release `rocm` is known to write directly into a custom cache directory."""
    return is_older_than(rocm, _FIRST_WITH_VERSION_DIRECTORIES)


def get_default_tuning_directory(machine: Machine) -> Path:
    return machine.home / (".miopen/db" if machine.windows else ".config/miopen")


def list_user_tuning_directories(machine: Machine, installs: Sequence[Install]) -> list[Path]:
    """Return the directories in which `installs` may store the user's find-db and perf-db."""
    if custom_directory := machine.get_path_variable(TUNING_VARIABLE):
        return [custom_directory]
    default, temporary = get_default_tuning_directory(machine), machine.temporary_folder
    if uses_temporary_fallback(machine, default, installs):
        return [default, temporary, temporary / ".config/miopen"]
    return [default]


def find_system_kdbs(device: KdbName, directory: CacheDirectory) -> list[Path]:
    """Return the KDBs that MIOpen opens for `device`.

    That is the KDB for its number of compute units, or else the generic one for its architecture.
    """
    generic = directory.path / f"{KdbName(device.arch, xnack=device.xnack).stem}.kdb"
    if is_older_than(directory.rocm, _FIRST_WITH_ONE_FILE_PER_ARCH):
        fallback = []
    else:
        fallback = [generic] if os.path.exists(generic) else []
    if device.compute_units is not None:
        exact = directory.path / f"{device.stem}.kdb"
        return [exact] if os.path.exists(exact) else fallback
    sized = [
        path
        for path in glob_sorted(directory.path, "*.kdb")
        if (name := parse_kdb_name(path.name))
        and (name.arch, name.xnack) == (device.arch, device.xnack)
        and name.compute_units is not None
        and os.path.exists(path)
    ]
    return fallback + sized


def find_cache_directories(
    machine: Machine, installs: Sequence[Install]
) -> tuple[list[CacheDirectory], list[SearchedPath]]:
    """Return the system and user cache directories of `installs`, and the paths searched."""
    directories = [
        *_find_system_directories(machine, installs),
        *_find_user_directories(machine, installs),
    ]
    purposes = {
        directory.path: "system KDBs" if directory.kind is CacheKind.SYSTEM else "user cache"
        for directory in directories
        if directory.miopen is None
    }
    purposes.setdefault(get_default_cache_root(machine), "user cache")
    return directories, [
        SearchedPath(purpose, path, os.path.isdir(path)) for path, purpose in purposes.items()
    ]


def _find_system_directories(
    machine: Machine, installs: Sequence[Install]
) -> Iterator[CacheDirectory]:
    if custom_directory := machine.get_path_variable(SYSTEM_VARIABLE):
        yield from _expand_per_release(CacheKind.SYSTEM, custom_directory, installs)
    else:
        for install in installs:
            yield CacheDirectory(
                CacheKind.SYSTEM, install.db_folder, install.rocm, installs=(install,)
            )


def _find_user_directories(
    machine: Machine, installs: Sequence[Install]
) -> Iterator[CacheDirectory]:
    root = get_default_cache_root(machine)
    custom_directory = machine.get_path_variable(CACHE_VARIABLE)
    home_installs: Sequence[Install] | None = installs
    if custom_directory:
        home_installs = None
        yield from _find_relocated_directories(
            custom_directory, custom_directory, installs, installs
        )
    elif uses_temporary_fallback(machine, root, installs):
        home_installs = [
            install
            for install in installs
            if is_older_than(install.rocm, _FIRST_WITH_NETWORK_FALLBACK)
        ]
        relocated = [install for install in installs if install not in home_installs]
        temporary = machine.temporary_folder
        yield from _find_relocated_directories(
            temporary, temporary / ".cache/miopen", installs, relocated
        )
    if root != custom_directory:
        yield from (
            directory
            for directory in _find_version_directories(root, installs, home_installs)
            if directory.path != custom_directory
        )


def _find_relocated_directories(
    flat_directory: Path, root: Path, installs: Sequence[Install], readers: Sequence[Install]
) -> Iterator[CacheDirectory]:
    """Yield the caches at a non-default path. Only newer MIOpen makes version directories there."""
    versioned = list(_find_version_directories(root, installs, readers))
    yield from versioned
    versioned_installs = {install for directory in versioned for install in directory.installs}
    flat_installs = [install for install in readers if install not in versioned_installs]
    if flat_installs or glob_sorted(flat_directory, "*.ukdb") or not versioned:
        older = [install for install in readers if has_flat_cache_layout(install.rocm)]
        if flat_installs or older or not readers:
            yield from _expand_per_release(CacheKind.USER, flat_directory, flat_installs or older)
        else:  # Every install has its own version directory, so another MIOpen wrote these files.
            yield CacheDirectory(CacheKind.USER, flat_directory, in_use=False)


def _find_version_directories(
    root: Path, installs: Sequence[Install], readers: Sequence[Install] | None
) -> Iterator[CacheDirectory]:
    """Yield the caches in `root`. `readers` is None if a variable redirects every install."""
    for path in glob_sorted(root, "*"):
        if os.path.isdir(path) and VERSION_DIRECTORY.fullmatch(path.name):
            owners = tuple(install for install in installs if may_own_directory(install, path.name))
            # If no install was found, MIOpen may be in a container that shares this directory.
            in_use = readers is not None and (
                not installs or any(owner in readers for owner in owners)
            )
            yield CacheDirectory(
                CacheKind.USER, path, miopen=path.name, installs=owners, in_use=in_use
            )


def _expand_per_release(
    kind: CacheKind, path: Path, installs: Sequence[Install]
) -> Iterator[CacheDirectory]:
    """Yield `path` once per release: it contains no version, so every install reads it."""
    for rocm in dict.fromkeys(install.rocm for install in installs) or [None]:
        yield CacheDirectory(
            kind, path, rocm, installs=tuple(i for i in installs if i.rocm == rocm)
        )
