"""Load the host of an install, or of a directory that installs read; never another version's."""

from collections.abc import Sequence
from dataclasses import replace

from kdbcheck.check.host.model import Host
from kdbcheck.check.host.resolve import (
    combine_with_release,
    load_library_host,
    load_miopen_host,
    load_rocm_host,
)
from kdbcheck.model.contract import bundled
from kdbcheck.rocm.model import Install
from kdbcheck.rocm.versions import parse_rocm_series
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError


class InstalledHosts:
    """Creates the hosts of installs, and reads each library only once."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._hosts: dict[Install, Host] = {}

    def get_install_host(self, install: Install) -> Host:
        """Return a host with the library and the bundled contract of `install`, as available."""
        if install not in self._hosts:
            self._hosts[install] = self._load_host(install)
        return self._hosts[install]

    def get_shared_host(self, installs: Sequence[Install]) -> Host:
        """Return the host of a directory that all `installs` read; no contract if they differ."""
        first, *others = map(self.get_install_host, installs)
        if all(_have_same_kernels(first, other) for other in others):
            return first
        library_paths = ", ".join(str(install.library or install.root) for install in installs)
        next_step = f"Give --library the one that is meant: {library_paths}"
        return Host(None, "a folder that different builds of MIOpen share", next_step=next_step)

    def get_user_cache_host(self, version: str, installs: Sequence[Install]) -> Host:
        """Return the host of a user cache's `version` directory.

        `installs` are the installs that are not known to have another version.
        """
        with_library = [
            candidate
            for candidate in installs
            if candidate.miopen and self.get_install_host(candidate).library
        ]
        if (
            owners := [candidate for candidate in with_library if candidate.miopen == version]
            or with_library
        ):
            return self.get_shared_host(owners)
        series = {
            parse_rocm_series(release.rocm)
            for release in bundled.find_releases_by_miopen_version(version)
        }
        for install in installs:
            # A patch release that is not bundled shares its MIOpen version with one that is.
            is_in_series = not series or parse_rocm_series(install.rocm) in series
            if is_in_series and (host := self.get_install_host(install)).contract is None:
                return replace(host, description=f"MIOpen {version}", rocm=None)
        return load_miopen_host(
            version, installed=[candidate.rocm for candidate in installs if candidate.rocm]
        )

    def _load_host(self, install: Install) -> Host:
        release = _load_declared_release(install)
        if install.library is None:
            return release
        try:
            library = load_library_host(install.library, self._cache)
        except KdbcheckError as error:
            if release.contract:
                note = f"Its library was left out: {error.cause}."
                return replace(release, notes=(*release.notes, note))
            next_step = f"Its library cannot be used: {error.cause}. {error.next_step}"
            return replace(release, next_step=next_step)
        # Without a release or a commit, the contract for this version would be a guess.
        if install.rocm or bundled.find_releases_by_commit(install.miopen or ""):
            return combine_with_release(library, release)
        return library


def _load_declared_release(install: Install) -> Host:
    """Load the release that `install` declares, unless its MIOpen is known to be from another."""
    if install.rocm is None:
        unknown_host = Host(None, "a MIOpen of unknown version")
        return load_miopen_host(install.miopen) if install.miopen else unknown_host
    declared_release = bundled.find_release(install.rocm)
    if declared_release is None or install.miopen is None:
        return load_rocm_host(install.rocm)
    if declared_release in bundled.find_releases_by_miopen_version(install.miopen):
        return load_rocm_host(install.rocm)
    if bundled.find_releases_by_commit(install.miopen):
        return load_miopen_host(install.miopen)
    return Host(None, f"MIOpen {install.miopen}", rocm=declared_release.rocm)


def _have_same_kernels(first: Host, second: Host) -> bool:
    first_library, second_library = first.library, second.library
    if first_library is None or second_library is None:
        return first_library is second_library and first.description == second.description
    return set(first_library.names) == set(second_library.names) and all(
        first_library.read(name) == second_library.read(name) for name in first_library.names
    )
