"""Check a row that a launch site with an unknown kernel file may load.

Loading a row that matches its kernel source has the same effect as compiling it, whatever the
site passes. So only the differences between the row and its source count.
"""

from collections.abc import Sequence
from dataclasses import replace

from kdbcheck.check.matching.model import Classification, MatchResult, Undecided
from kdbcheck.check.matching.source_comparison import compare_with_source
from kdbcheck.kdb.codeobject.model import Kernel
from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile, KernelSet
from kdbcheck.model.contract.launch import UnresolvedSite
from kdbcheck.model.contract.lookup import may_launch

_NO_SOURCE_REASON = "the contract has no source for the row's kernel file"
_MISSING_KERNEL_REASON = "the row does not contain every kernel that its source defines"
_CONSEQUENCE = "and a launch whose kernel file is unknown may load the row"
_REPORTED_AS_STALE = (Classification.STALE, Classification.SIGNATURE_CHANGED)


def check_unknown_file_sites(
    result: MatchResult,
    sites: Sequence[UnresolvedSite],
    kernels: Sequence[Kernel],
    file: KernelFile | None,
    rebuilt: KernelSet,
) -> MatchResult:
    """Add to `result` each difference between `kernels` and `rebuilt` that may affect `sites`."""
    if not sites:
        return result
    if file is None:
        undecided = [Undecided(_NO_SOURCE_REASON)] * any(
            may_launch(sites, kernel.name) for kernel in kernels
        )
        changes = []
    else:
        comparison = compare_with_source(file, rebuilt, kernels)
        reported = {change.kernel for change in result.signature_changes}
        reported |= {
            mismatch.kernel for mismatch in result.mismatches if mismatch.kind in _REPORTED_AS_STALE
        }
        changes = [
            change
            for change in comparison.signature_changes
            if change.kernel not in reported and may_launch(sites, change.kernel)
        ]
        undecided = [
            entry
            for entry in comparison.undecided
            if entry.kernel is None or may_launch(sites, entry.kernel)
        ]
        cached_names = {kernel.name for kernel in kernels}
        undecided += [
            Undecided(_MISSING_KERNEL_REASON, name, kernel.source)
            for name, kernel in rebuilt.kernels.items()
            if name not in cached_names and may_launch(sites, name)
        ][:1]
    explained = (replace(entry, reason=f"{entry.reason}, {_CONSEQUENCE}") for entry in undecided)
    return replace(
        result,
        signature_changes=(*result.signature_changes, *changes),
        undecided=(*result.undecided, *explained),
    )
