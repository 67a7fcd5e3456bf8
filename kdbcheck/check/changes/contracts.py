"""Compare two contracts, one kernel file at a time."""

from collections.abc import Iterator
from dataclasses import fields
from functools import cache, cached_property
from operator import attrgetter

from kdbcheck.check.changes.files import find_file_changes
from kdbcheck.check.changes.heuristics import strip_members
from kdbcheck.check.changes.model import Change, ChangeKind
from kdbcheck.check.changes.orphans import find_key_rule_changes
from kdbcheck.check.changes.unresolved import (
    find_changes_at_unknown_file_sites,
    find_unresolved_changes,
)
from kdbcheck.check.changes.versions import NO_SITES, FileVersion
from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile
from kdbcheck.model.contract.launch import Launch
from kdbcheck.model.contract.lookup import FileLaunches, LaunchIndex
from kdbcheck.model.contract.model import LazyKernelFiles
from kdbcheck.support.patterns import filter_matching_names, is_pattern_match

_get_fields_except_location = attrgetter(
    *(field.name for field in fields(Launch) if field.name not in ("source", "solvers"))
)


class ContractDiff:
    """The changes between two contracts. Each file is compared on first access."""

    def __init__(self, old: LaunchIndex, new: LaunchIndex) -> None:
        self.old, self.new = old, new
        self._changes_by_file: dict[str, tuple[Change, ...]] = {}
        self._have_same_launches_cached = cache(self._have_same_launches)
        self.differs = cache(self._has_file_changed)

    def list_changes(self) -> tuple[Change, ...]:
        resolved_changes = (
            change for name in self.touched for change in self.get_file_changes(name)
        )
        key_changes = find_key_rule_changes(
            self.old.contract.key_rules, self.new.contract.key_rules
        )
        return (*resolved_changes, *key_changes, *self.undecided)

    @cached_property
    def touched(self) -> tuple[str, ...]:
        """The kernel files that differ."""
        return tuple(filter(self.differs, sorted(self._find_candidate_files())))

    @cached_property
    def undecided(self) -> tuple[Change, ...]:
        return tuple(dict.fromkeys(find_unresolved_changes(self.old.contract, self.new.contract)))

    def get_file_changes(self, kernel_file: str) -> tuple[Change, ...]:
        if kernel_file not in self._changes_by_file:
            self._changes_by_file[kernel_file] = tuple(
                dict.fromkeys(self._compare_file(kernel_file))
            )
        return self._changes_by_file[kernel_file]

    def list_undecided_changes(self, kernel_file: str) -> list[Change]:
        """Return the undecided changes of `kernel_file`, excluding sites that name no file."""
        site_changes = (change for change in self.undecided if change.kernel_file != "*")
        matching_changes = [
            change for change in site_changes if is_pattern_match(change.kernel_file, kernel_file)
        ]
        return matching_changes + [
            change
            for change in self.get_file_changes(kernel_file)
            if change.kind is ChangeKind.UNDECIDED
        ]

    def get_file_sources(self, kernel_file: str) -> tuple[KernelFile | None, KernelFile | None]:
        before, after = (index.contract.kernel_files or {} for index in (self.old, self.new))
        return before.get(kernel_file), after.get(kernel_file)

    def _find_candidate_files(self) -> set[str]:
        """Return the edited files, and those that an added, changed or removed launch may name.

        A pattern that matches no source file, as for generated kernels, is returned as a file name.
        """
        contracts = self.old.contract, self.new.contract
        old, new = (contract.kernel_files or {} for contract in contracts)
        files = {*old, *new}
        before, after = (
            {
                (launch.kernel_file, self._get_launch_identity(launch))
                for launch in contract.launches
            }
            for contract in contracts
        )
        patterns = {pattern for pattern, _ in before | after}
        names = files | patterns
        launched_files = set[str]()
        for pattern in {pattern for pattern, _ in before ^ after}:
            launched_files.update(filter_matching_names(pattern, names), [pattern])
        expanded_patterns = {
            name for name in launched_files - files if filter_matching_names(name, files)
        }
        edited_files = new.list_changed_since(old) if isinstance(new, LazyKernelFiles) else files
        for contract in contracts:
            contract.load_kernel_files(launched_files.union(edited_files))
        return (launched_files - expanded_patterns).union(
            filter(self._has_text_changed, edited_files)
        )

    def _has_text_changed(self, kernel_file: str) -> bool:
        before, after = self.get_file_sources(kernel_file)
        return before.has_different_text(after) if before and after else before is not after

    def _has_file_changed(self, kernel_file: str) -> bool:
        """Return whether the text or the launches of `kernel_file` differ."""
        sites = (index.find_file_launches(kernel_file) for index in (self.old, self.new))
        return self._has_text_changed(kernel_file) or not self._have_same_launches_cached(*sites)

    def _compare_file(self, kernel_file: str) -> Iterator[Change]:
        if self.differs(kernel_file):
            before, after = self.get_file_sources(kernel_file)
            old = _build_file_version(self.old, kernel_file, before, after)
            new = _build_file_version(self.new, kernel_file, after, before)
            changes = list(find_file_changes(kernel_file, old, new))
            yield from changes
            breaking_kernels = {change.kernel for change in changes if change.breaking}
            for change in find_changes_at_unknown_file_sites(kernel_file, old, new):
                if change.kernel not in breaking_kernels:
                    yield change

    @cached_property
    def _is_across_releases(self) -> bool:
        """Whether one contract has facts that the other's format omits; these are not changes."""
        return self.old.predates_code_digests != self.new.predates_code_digests

    def _have_same_launches(self, old: FileLaunches, new: FileLaunches) -> bool:
        return {*map(self._get_launch_identity, old.launches)} == {
            *map(self._get_launch_identity, new.launches)
        }

    def _get_launch_identity(self, launch: Launch) -> object:
        if self._is_across_releases:
            return launch.kernel, strip_members(launch.signature)
        return _get_fields_except_location(launch)


def _build_file_version(
    index: LaunchIndex, name: str, file: KernelFile | None, other_file: KernelFile | None
) -> FileVersion:
    # Nothing is launched from a deleted file, even if a launch's pattern matches its name.
    is_deleted = file is None and other_file is not None and index.contract.kernel_files is not None
    return FileVersion(file, NO_SITES if is_deleted else index.find_file_launches(name), index)
