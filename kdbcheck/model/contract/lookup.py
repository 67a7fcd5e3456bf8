"""An index of the launches that may use a kernel file, which avoids trying every pattern."""

import functools
from collections.abc import Iterable
from dataclasses import replace

from kdbcheck.model.contract.kernel_source.builds import KernelBuilds
from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile
from kdbcheck.model.contract.launch import Launch, LazyLaunches, Options, UnresolvedSite
from kdbcheck.model.contract.model import Contract
from kdbcheck.support.patterns import PatternTable, is_match_either_way, is_pattern_match


class FileLaunches:
    """The launches and unresolved sites that may use one kernel file."""

    def __init__(
        self, launches: tuple[Launch, ...], unresolved: tuple[UnresolvedSite, ...]
    ) -> None:
        self.launches = launches
        self.unresolved = unresolved
        self.names = tuple({launch.kernel: None for launch in launches})  # or patterns
        self._by_kernel = PatternTable((launch.kernel, launch) for launch in launches)

    def find_launches(self, kernel: str) -> tuple[Launch, ...]:
        return self._by_kernel.find_items(kernel)


class LaunchIndex:
    """A contract's launches and unresolved sites, by kernel file."""

    def __init__(self, contract: Contract) -> None:
        self.contract = contract
        launches = contract.launches
        lazy_patterns = launches.kernel_files if isinstance(launches, LazyLaunches) else None
        patterns = lazy_patterns or [launch.kernel_file for launch in launches]
        self._launches = PatternTable((pattern, index) for index, pattern in enumerate(patterns))
        unresolved = contract.coverage.unresolved
        self._unresolved = PatternTable(
            (site.kernel_file or "", site) for site in unresolved if site.has_known_file
        )
        self.unknown_file_sites = tuple(site for site in unresolved if not site.has_known_file)
        # Thousands of assembly files match the same few patterns, and share one entry.
        self._entries: dict[tuple[tuple[str, ...], tuple[str, ...]], FileLaunches] = {}

    def find_file_launches(self, kernel_file: str) -> FileLaunches:
        """Return the launches and unresolved sites for `kernel_file`, a name without `.o`."""
        key = self._launches.find_patterns(kernel_file), self._unresolved.find_patterns(kernel_file)
        if key not in self._entries:
            launches = tuple(
                self.contract.launches[index] for index in self._launches.get_items(key[0])
            )
            self._entries[key] = FileLaunches(launches, self._unresolved.get_items(key[1]))
        return self._entries[key]

    def has_literal_reference(self, kernel_file: str) -> bool:
        """Return whether some site names `kernel_file` literally, rather than by a pattern."""
        return kernel_file in self._launches or kernel_file in self._unresolved

    def find_unknown_file_sites(self, kernel_file: str) -> list[UnresolvedSite]:
        """Return the sites whose kernel file is unknown, and may be `kernel_file`."""
        sites = self.unknown_file_sites
        return [site for site in sites if is_pattern_match(site.kernel_file or "*", kernel_file)]

    @functools.cached_property
    def predates_code_digests(self) -> bool:
        """Whether the first release derived it, so that it has no workgroups or members either."""
        files = self.contract.kernel_files or {}
        return bool(files) and not any(file.code_digest for file in files.values())

    @functools.cached_property
    def unknown_file_site_count(self) -> int:
        return len({site.source for site in self.unknown_file_sites})


def may_launch(sites: Iterable[UnresolvedSite], kernel: str) -> bool:
    return any(is_pattern_match(site.kernel or "*", kernel) for site in sites)


def narrow_to_kernel(contract: Contract, name: str) -> Contract:
    """Keep only the launches that may call the kernel `name`, and drop the large kernel sources."""
    if contract.kernels_only:  # It has only kernel files, so keep those that define the kernel.
        files = (contract.kernel_files or {}).items()
        defining = {path: file for path, file in files if _may_define(file, name)}
        return replace(contract, kernel_files=defining, excerpt=name)
    kept = (launch for launch in contract.launches if is_match_either_way(launch.kernel, name))
    return replace(contract, launches=tuple(kept), kernel_files=None, excerpt=name)


def _may_define(file: KernelFile, name: str) -> bool:
    patterns = (pattern.name for pattern in KernelBuilds(file, Options()).name_patterns or ())
    return any(is_match_either_way(kernel, name) for kernel in (*file.get_variants(), *patterns))
