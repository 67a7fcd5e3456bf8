"""Detect the host from a KDB's location: a user cache, an install or a checkout."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from kdbcheck.check.host.installed import InstalledHosts
from kdbcheck.check.host.model import Host
from kdbcheck.check.host.resolve import load_source_host
from kdbcheck.rocm import machine
from kdbcheck.rocm.cache_directories import CACHE_VARIABLE, SYSTEM_VARIABLE
from kdbcheck.rocm.installs import add_library_versions, find_installs, find_installs_of_kdb
from kdbcheck.rocm.model import Install, Packaging
from kdbcheck.rocm.versions import VERSION_DIRECTORY, may_own_directory
from kdbcheck.source.repository.tree import is_miopen_checkout
from kdbcheck.support.cache import Cache


class HostDetector:
    """Detects hosts, and loads each only once however many files belong to it."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._installed_hosts = InstalledHosts(cache)
        self._hosts_by_checkout: dict[Path, Host] = {}
        self._hosts_by_directory: dict[tuple[Path, bool], Host | None] = {}

    def detect_host(self, kdb: Path) -> Host | None:
        # Try the unresolved path first: MIOpen opens a symbolic link by that path.
        for path in dict.fromkeys([Path(os.path.abspath(kdb)), Path(os.path.realpath(kdb))]):
            key = (path.parent, ".ukdb" in path.name.lower())
            if key not in self._hosts_by_directory:
                self._hosts_by_directory[key] = self._detect_from_path(path, is_user_cache=key[1])
            if host := self._hosts_by_directory[key]:
                return host
        return None

    def _detect_from_path(self, kdb: Path, is_user_cache: bool) -> Host | None:
        directory = kdb.parent
        is_in_cache = is_user_cache or directory.parent.name == "miopen"
        if is_in_cache and VERSION_DIRECTORY.fullmatch(directory.name):
            return self._load_user_cache_host(directory)
        installs = add_library_versions(find_installs_of_kdb(kdb))
        # A build directory looks like an install, but its checkout also provides the launches.
        may_be_build = all(
            install.packaging is Packaging.OTHER and not install.rocm for install in installs
        )
        if may_be_build and (host := self._load_checkout_host(kdb)):
            return host
        if installs:
            return _add_detection_note(
                self._installed_hosts.get_shared_host(installs), f"the install {installs[0].root}"
            )
        variable = CACHE_VARIABLE if is_user_cache else SYSTEM_VARIABLE
        configured_directory = self._machine.get_path_variable(variable)
        if (
            configured_directory
            and machine.resolve_path(configured_directory) == machine.resolve_path(directory)
            and self._installs
        ):
            return _add_detection_note(
                self._installed_hosts.get_shared_host(self._installs), f"the folder of {variable}"
            )
        return None

    def _load_user_cache_host(self, directory: Path) -> Host:
        # A home directory may be inside another root file system, such as a container image.
        root = next(filter(_is_file_system_root, list(directory.parents)[:-1]), None)
        root_installs = (
            add_library_versions(find_installs(machine.Machine({}, root))[0]) if root else ()
        )
        owners = [
            install for install in root_installs if may_own_directory(install, directory.name)
        ]
        owners = owners or [
            install for install in self._installs if may_own_directory(install, directory.name)
        ]
        host = self._installed_hosts.get_user_cache_host(directory.name, owners)
        return _add_detection_note(host, f"the user cache of MIOpen {directory.name}")

    def _load_checkout_host(self, kdb: Path) -> Host | None:
        checkout = next(filter(_is_checkout, kdb.parents), None)
        if checkout is None:
            return None
        if checkout not in self._hosts_by_checkout:
            host = load_source_host(checkout, None, self._cache)
            self._hosts_by_checkout[checkout] = _add_detection_note(
                host, f"the checkout {checkout}"
            )
        return self._hosts_by_checkout[checkout]

    @cached_property
    def _machine(self) -> machine.Machine:
        return machine.get_local_machine()

    @cached_property
    def _installs(self) -> tuple[Install, ...]:
        return add_library_versions(find_installs(self._machine)[0])


def _add_detection_note(host: Host, location: str) -> Host:
    outcome = ", so that is what it was checked against" if host.contract else ""
    return replace(
        host, notes=(f"No host was given. The file lies in {location}{outcome}.", *host.notes)
    )


def _is_file_system_root(directory: Path) -> bool:
    return os.path.isdir(directory / "usr") and os.path.isdir(directory / "etc")


def _is_checkout(directory: Path) -> bool:
    try:
        return is_miopen_checkout(directory)
    except OSError:  # This user may have no permission to read a parent directory.
        return False
