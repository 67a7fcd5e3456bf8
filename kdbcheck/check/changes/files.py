"""Compare one kernel file in two sources: find the added, removed and changed kernels."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from kdbcheck.check.changes.code import find_code_changes
from kdbcheck.check.changes.launches import KernelDiff, adjust_for_old_rows
from kdbcheck.check.changes.model import CHANGE_KINDS, Change, ChangeKind, Side
from kdbcheck.check.changes.names import find_missing_name, find_newly_undefined_names
from kdbcheck.check.changes.orphans import find_orphaning_changes
from kdbcheck.check.changes.versions import (
    FileVersion,
    compute_signature_similarity,
    have_same_arguments,
)
from kdbcheck.check.changes.workgroups import find_workgroup_changes
from kdbcheck.model.contract.launch import Launch, Options
from kdbcheck.model.location import Location
from kdbcheck.model.signature import Signature
from kdbcheck.model.signature.changes import classify_signature_change
from kdbcheck.support.patterns import is_pattern, may_overlap

_AMBIGUOUS_PATTERN_REASON = (
    "the launch changed, and its old name pattern may or may not cover the same kernels"
)


def find_file_changes(kernel_file: str, old: FileVersion, new: FileVersion) -> Iterator[Change]:
    before, after = _list_launched_kernels(old), _list_launched_kernels(new)
    undefined = list(find_newly_undefined_names(kernel_file, old, new))
    yield from undefined
    broken_kernels = set()
    for kernel in sorted(
        (before | after) - {change.kernel for change in undefined if change.breaking}
    ):
        for change in _find_kernel_changes(kernel_file, kernel, old, new):
            if change.breaking:
                broken_kernels.add(kernel)
            yield change
    for change in _compare_kernel_sources(kernel_file, old, new):
        if change.kernel not in broken_kernels:
            yield change
    yield from find_code_changes(kernel_file, old, new)
    yield from find_orphaning_changes(kernel_file, old.sites, new.sites)


def _list_launched_kernels(version: FileVersion) -> set[str]:
    """Return the launched kernel names.

    An undefined name is included only if one of its launch lines has no other name.
    """
    names = set(version.iter_launched_names())
    defined_names = {name for name in names if not version.is_absent(name)}
    if defined_names == names:
        return defined_names
    own_files = {launch.kernel_file for launch in version.sites.launches}
    other_file_lines = {
        launch.source
        for launch in version.index.contract.launches
        if launch.kernel_file not in own_files
    }
    covered_lines = _list_launch_lines(version, defined_names) | other_file_lines
    return defined_names | {
        name
        for name in names - defined_names
        if not _list_launch_lines(version, {name}) <= covered_lines
    }


def _list_launch_lines(version: FileVersion, names: set[str]) -> set[Location]:
    return {launch.source for name in names for launch in version.sites.find_launches(name)}


def _find_kernel_changes(
    kernel_file: str, kernel: str, old: FileVersion, new: FileVersion
) -> Iterator[Change]:
    before, after = old.sites.find_launches(kernel), new.sites.find_launches(kernel)
    was_absent, is_absent = old.is_absent(kernel), new.is_absent(kernel)

    def build_change(launch: Launch, kind: ChangeKind) -> Change:
        return Change(kernel_file, kernel, kind, source=launch.source, solvers=launch.solvers)

    if missing := find_missing_name(kernel_file, kernel, old, new):
        yield missing
    yield from find_workgroup_changes(kernel_file, kernel, old, new)
    if before and after and was_absent == is_absent:
        yield from KernelDiff(kernel_file, kernel, old, new).find_changes()
    elif after and (not before or was_absent):
        if not old.has_unresolved_launch(kernel) or was_absent:
            if not missing:
                added = replace(build_change(after[0], ChangeKind.ADDED), after=after[0].signature)
                yield (
                    added
                    if was_absent and not is_absent
                    else _check_rewritten_pattern(added, after[0], old)
                )
            yield from _check_newly_launched_kernel(kernel_file, kernel, old, new)
    elif (
        not (new.has_unresolved_launch(kernel) or _find_overlapping_launches(kernel, new))
        or is_absent
    ):
        yield replace(build_change(before[0], ChangeKind.REMOVED), before=before[0].signature)


def _check_rewritten_pattern(added: Change, launch: Launch, old: FileVersion) -> Change:
    """Make `added` undecided if its name pattern may be an old one with different arguments."""
    old_launches = _find_overlapping_launches(added.kernel, old)
    if old_launches and _differs_from_all(
        launch.signature, [other.signature for other in old_launches]
    ):
        return replace(added, before=old_launches[0].signature, needs_rebuild=True).as_undecided(
            _AMBIGUOUS_PATTERN_REASON
        )
    return added


def _check_newly_launched_kernel(
    kernel_file: str, kernel: str, old: FileVersion, new: FileVersion
) -> Iterator[Change]:
    """Check a newly launched `kernel`. Old rows contain it, as they contain all of their file's."""
    for launch in new.sites.find_launches(kernel):
        new_signature, variants = (
            new.find_called_signature(kernel, launch),
            old.list_signatures(kernel, launch.options),
        )
        if new_signature and None not in variants and old.is_compiled(kernel):
            old_signatures = [variant for variant in variants if variant]
            if _differs_from_all(new_signature, old_signatures):
                change = _build_signature_change(
                    kernel_file, kernel, old_signatures, new_signature, launch.source
                )
                yield adjust_for_old_rows(change, launch, old)


def _find_overlapping_launches(pattern: str, version: FileVersion) -> list[Launch]:
    if not is_pattern(pattern):
        return []
    launches = version.sites.launches
    return [
        launch
        for launch in launches
        if is_pattern(launch.kernel) and may_overlap(launch.kernel, pattern)
    ]


def _compare_kernel_sources(
    kernel_file: str, old: FileVersion, new: FileVersion
) -> Iterator[Change]:
    """Compare the kernels' own source for kernels whose launch is unresolved."""
    if old.file is None or new.file is None or old.has_same_code_as(new):
        return
    old_kernels = old.get_builds(Options()).kernels
    for kernel, variants in new.get_builds(Options()).kernels.items():
        unknown = [side.has_unresolved_launch(kernel) for side in (old, new)]
        launched = [bool(side.sites.find_launches(kernel)) for side in (old, new)]
        if not any(unknown) or not all(map(max, unknown, launched, strict=False)):
            continue
        before = [variant.signature for variant in old_kernels.get(kernel, ()) if variant.signature]
        after = {variant.signature: variant.source for variant in variants if variant.signature}
        removed_signatures = [variant for variant in before if _differs_from_all(variant, after)]
        for new_signature, source in after.items():
            if removed_signatures and _differs_from_all(new_signature, before):
                yield _build_signature_change(
                    kernel_file, kernel, removed_signatures, new_signature, source
                )


def _differs_from_all(signature: Signature, others: Iterable[Signature]) -> bool:
    return not any(have_same_arguments(other, signature) for other in others)


def _build_signature_change(
    kernel_file: str,
    kernel: str,
    old_signatures: list[Signature],
    new_signature: Signature,
    source: Location,
) -> Change:
    old_signature = max(
        old_signatures, key=lambda variant: compute_signature_similarity(variant, new_signature)
    )
    return Change(
        kernel_file,
        kernel,
        CHANGE_KINDS[classify_signature_change(old_signature, new_signature)],
        breaking=True,
        before=old_signature,
        after=new_signature,
        side=Side.KERNEL,
        source=source,
        needs_rebuild=True,
    )
