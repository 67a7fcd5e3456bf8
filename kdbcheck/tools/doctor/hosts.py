"""Select the host for each directory's databases, and the options that specify it."""

import os
from collections.abc import Sequence
from pathlib import Path

from kdbcheck.check.host.installed import InstalledHosts
from kdbcheck.check.host.model import Host
from kdbcheck.check.host.request import HostRequest
from kdbcheck.model.contract import bundled
from kdbcheck.rocm.machine import resolve_path
from kdbcheck.rocm.model import CacheDirectory
from kdbcheck.support.cache import Cache


class DirectoryHosts:
    """Maps directories to hosts.

    An explicit host applies to the directories of its version. Every other directory uses its own
    host.
    """

    def __init__(
        self,
        directories: Sequence[CacheDirectory],
        request: HostRequest,
        explicit_host: Host | None,
    ) -> None:
        self._installed_hosts = InstalledHosts(Cache())
        self._explicit_host = explicit_host
        # A suggested command must run as pasted, from any directory.
        paths = {str(value) for value in vars(request).values() if isinstance(value, Path)}
        self._arguments = tuple(
            os.path.abspath(argument) if argument in paths else argument
            for argument in request.arguments
        )
        self._explicit_directories: list[CacheDirectory] = []
        if explicit_host and explicit_host.library:
            library = resolve_path(explicit_host.library.path)
            self._explicit_directories = [
                directory
                for directory in directories
                if any(install.library == library for install in directory.installs)
            ]
        elif explicit_host:
            self._explicit_directories = [
                directory
                for directory in directories
                if _is_same_version(directory, explicit_host) is not False
            ]
            # A source tree's version is unreliable. If no directory matches it, apply the host to
            # all of them.
            if not any(_is_same_version(directory, explicit_host) for directory in directories):
                self._explicit_directories = list(directories)

    def select_host(self, directory: CacheDirectory) -> tuple[Host | None, tuple[str, ...]]:
        """Return the host for `directory`, and the options that specify it.

        The host is None if nothing indicates a version, so that the scan selects one.
        """
        if directory in self._explicit_directories:
            return self._explicit_host, self._arguments
        if directory.miopen:
            host = self._installed_hosts.get_user_cache_host(directory.miopen, directory.installs)
        elif directory.installs:
            host = self._installed_hosts.get_shared_host(directory.installs)
        else:
            return None, ()
        return host, _build_host_arguments(host, directory)


def _is_same_version(directory: CacheDirectory, host: Host) -> bool | None:
    """Return whether `directory` has the version of `host`, or None if either is unknown."""
    rocm_versions = {
        bundled.parse_rocm_version(install.rocm) for install in directory.installs if install.rocm
    }
    if host.rocm and rocm_versions:
        return bundled.parse_rocm_version(host.rocm) in rocm_versions
    release = bundled.find_release(directory.rocm) if directory.rocm else None
    miopen_versions = [
        directory.miopen,
        *(install.miopen for install in directory.installs),
        release and release.miopen,
    ]
    directory_version = next((version for version in miopen_versions if version), None)
    host_version = host.contract.miopen_version if host.contract else None
    return (
        directory_version.split(".")[:3] == host_version.split(".")[:3]
        if directory_version and host_version
        else None
    )


def _build_host_arguments(host: Host, directory: CacheDirectory) -> tuple[str, ...]:
    if host.library is None:
        return ("--rocm", host.rocm) if host.rocm and host.contract else ()
    # No option specifies both a library and its release, but a file's own location does.
    is_default_location = directory.miopen or any(
        install.db_folder == directory.path for install in directory.installs
    )
    has_release = host.contract is not host.embedded
    return () if has_release and is_default_location else ("--library", str(host.library.path))
