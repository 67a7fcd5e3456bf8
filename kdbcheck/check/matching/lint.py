"""Lint a source: compare each launch with the kernel source that it would compile."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from kdbcheck.check.matching.launch_options import (
    KernelUse,
    find_mismatches,
    find_oversized_workgroups,
)
from kdbcheck.check.matching.missing_kernels import build_missing_kernel, build_request
from kdbcheck.check.matching.model import MatchResult, MissingReason
from kdbcheck.model.contract.kernel_source.builds import KernelBuilds
from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile
from kdbcheck.model.contract.launch import Launch
from kdbcheck.model.contract.lookup import FileLaunches, LaunchIndex
from kdbcheck.model.contract.model import SOURCE_SUFFIXES, Contract
from kdbcheck.model.location import Location
from kdbcheck.model.signature import Signature
from kdbcheck.support.forking import map_in_parallel
from kdbcheck.support.patterns import is_pattern

_GROUPS_PER_PROCESS = 25  # Fewer are not worth another process.

_Files = dict[str, KernelFile]
_SiteKey = tuple[str, Location]  # one line's requests to the files of one pattern


@dataclass
class _UndefinedSite:
    launches: list[Launch] = field(default_factory=list)
    present: dict[str, Signature | None] = field(default_factory=dict)


def lint_launches(
    index: LaunchIndex, only_files: Collection[str] | None = None
) -> Iterator[tuple[str, MatchResult]]:
    """Yield each kernel file, or file pattern, that disagrees with its launches, and the result.

    With `only_files`, the result is correct only for the lines that name no other file.
    """
    all_files = index.contract.kernel_files or {}
    names = sorted(
        all_files if only_files is None else filter(all_files.__contains__, set(only_files))
    )
    index.contract.load_kernel_files(names)
    groups: dict[FileLaunches, _Files] = defaultdict(dict)
    for name in names:
        groups[index.find_file_launches(name)][name] = all_files[name]
    group_results = map_in_parallel(
        lambda group: _lint_group(*group), [*groups.items()], _GROUPS_PER_PROCESS
    )
    yield from sorted(
        (file_result for results, _ in group_results for file_result in results),
        key=lambda file_result: file_result[0],
    )
    defined = {key for _, keys in group_results for key in keys}
    sites = _find_undefined_sites(groups, defined)
    for (pattern, _), site in sites.items():
        missing = build_missing_kernel(
            MissingReason.UNDEFINED, [*map(build_request, site.launches)], site.present
        )
        yield pattern, MatchResult(missing_kernels=(missing,))
    for launch in _find_launches_without_file(
        index.contract, matched_lines={line for _, line in (*defined, *sites)}
    ):
        if only_files is not None and launch.kernel_file not in only_files:
            continue
        missing = build_missing_kernel(MissingReason.FILE, [build_request(launch)], {})
        yield launch.kernel_file, MatchResult(missing_kernels=(missing,))


def _lint_group(
    sites: FileLaunches, files: _Files
) -> tuple[list[tuple[str, MatchResult]], set[_SiteKey]]:
    """Lint `files`, which share their launches; also return the lines that find a kernel there."""
    results, defined, valid_structures = [], set[_SiteKey](), set[Hashable]()
    for name, file in files.items():
        if (structure := _compute_structure_key(file, sites)) not in valid_structures:
            if (result := _lint_file(file, sites, defined)) != MatchResult():
                results.append((name, result))
            elif structure:
                valid_structures.add(structure)
    return results, defined


def _compute_structure_key(file: KernelFile, sites: FileLaunches) -> Hashable:
    """Return everything that decides the lint result of `file`, or None if its names matter.

    Thousands of generated files differ only in a kernel's name, so one file is linted for each key.
    """
    if len(file.definitions) != 1 or not isinstance(name := file.definitions[0].name, str):
        return None
    kernel, launch_ids = file.definitions[0], map(id, sites.find_launches(name))
    facts = file.terms, file.exhaustive, kernel.when, kernel.parameters, kernel.workgroup_limit
    return *facts, *launch_ids


def _lint_file(file: KernelFile, sites: FileLaunches, defined: set[_SiteKey]) -> MatchResult:
    """Compare a file with its launches, and add to `defined` the lines that find a kernel in it."""
    get_builds = functools.cache(functools.partial(KernelBuilds, file))
    uses_by_kernel: dict[str, list[KernelUse]] = defaultdict(list)
    for launch in sites.launches:
        builds = get_builds(launch.options)
        called = builds.find_matching_kernels(launch.kernel)
        for kernel, variants in called.items():
            uses_by_kernel[kernel].append(
                KernelUse(launch, variants, builds.list_kernel_by_setting(kernel))
            )
        if called or builds.may_define(launch.kernel):
            defined.add((launch.kernel_file, launch.source))
    return MatchResult(
        mismatches=tuple(
            mismatch
            for kernel_uses in uses_by_kernel.values()
            for mismatch in find_mismatches(kernel_uses)
        ),
        oversized=tuple(
            workgroup
            for kernel_uses in uses_by_kernel.values()
            for workgroup in find_oversized_workgroups(kernel_uses)
        ),
    )


def _find_undefined_sites(
    groups: dict[FileLaunches, _Files], defined: set[_SiteKey]
) -> dict[_SiteKey, _UndefinedSite]:
    """Return the lines that find a kernel in none of their files, with those files' kernels."""
    sites: dict[_SiteKey, _UndefinedSite] = defaultdict(_UndefinedSite)
    for group, files in groups.items():
        unmatched_launches = [
            candidate
            for candidate in group.launches
            if (candidate.kernel_file, candidate.source) not in defined
        ]
        for file, launch in itertools.product(files.values(), unmatched_launches):
            site, builds = (
                sites[launch.kernel_file, launch.source],
                KernelBuilds(file, launch.options),
            )
            site.launches.append(launch)
            site.present |= {
                name: variants[0].signature for name, variants in builds.kernels.items()
            }
    return sites


def _find_launches_without_file(
    contract: Contract, matched_lines: set[Location]
) -> Iterable[Launch]:
    """Return one launch for each line that names only source files, none of which exists."""
    if not contract.kernel_files:
        return ()
    unmatched_launches = [
        launch for launch in contract.launches if launch.source not in matched_lines
    ]
    unproven_lines = {
        launch.source
        for launch in unmatched_launches
        if not _is_literal_source_name(launch.kernel_file)
        or launch.kernel_file in contract.kernel_files
    }
    return {
        launch.source: launch
        for launch in unmatched_launches
        if launch.source not in unproven_lines
    }.values()


def _is_literal_source_name(kernel_file: str) -> bool:
    return kernel_file.endswith(SOURCE_SUFFIXES) and not is_pattern(kernel_file)
