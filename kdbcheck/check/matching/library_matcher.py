"""Match rows against the kernel sources of a library, whose launches are unknown.

A row is valid if it contains what the library would compile for its key.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from kdbcheck.check.matching.matcher import Matcher, MatchFunction
from kdbcheck.check.matching.model import (
    Classification,
    MatchResult,
    MissingReason,
    Undecided,
)
from kdbcheck.check.matching.source_comparison import compare_with_source
from kdbcheck.kdb.codeobject.model import Kernel
from kdbcheck.kdb.store.keys import parse_options
from kdbcheck.model.contract.model import Contract
from kdbcheck.support.bounded_dict import BoundedDict

_NO_SOURCE_REASON = "the library has no source for the row's kernel file"
_UNNAMED_FILE_REASON = (
    "the row's kernel file is not among those whose names could be read from the library"
)


class LibraryMatcher:
    """Compares rows with a library's kernel sources, and with its release's `launches` if given."""

    def __init__(self, embedded: Contract, launches: Matcher | None = None) -> None:
        self._files, self._launch_matcher = embedded.kernel_files or {}, launches
        reason = _NO_SOURCE_REASON if embedded.kernel_files_complete else _UNNAMED_FILE_REASON
        self._missing_file_result = MatchResult(undecided=(Undecided(reason),))

    def prepare_match(self, kernel_file: str, kernels: Sequence[Kernel] | None) -> MatchFunction:
        """Return a function that matches `kernels` under a row's options."""
        file = self._files.get(kernel_file)
        match_launches = self._launch_matcher and self._launch_matcher.prepare_match(
            kernel_file, kernels
        )
        results: BoundedDict[Hashable, MatchResult] = BoundedDict(1024)

        def match_source(options: str, processor: str | None) -> MatchResult:
            if file is None:
                return self._missing_file_result
            defines = parse_options(options).defines if file.options else {}
            key = processor, *map(defines.get, file.options)
            return results.get(key) or results.put(
                key, compare_with_source(file, file.evaluate(defines, processor=processor), kernels)
            )

        def match_source_and_launches(options: str, processor: str | None) -> MatchResult:
            assert match_launches
            launch_result = match_launches(options, processor) or MatchResult()
            return _combine_results(
                match_source(options, processor), launch_result, file is not None
            )

        return match_source_and_launches if match_launches else match_source


def _combine_results(
    source_result: MatchResult, launch_result: MatchResult, has_file: bool
) -> MatchResult:
    """Merge both results without duplicates. If either decides the row, it is not undecided."""
    mismatches, undecided = launch_result.mismatches, launch_result.undecided
    if not source_result.undecided:
        mismatches = tuple(
            mismatch for mismatch in mismatches if mismatch.kind is not Classification.UNDECIDED
        )
        undecided = ()
    elif not has_file or undecided:
        undecided = (*source_result.undecided, *undecided)
    reported = {
        mismatch.kernel for mismatch in launch_result.filter_mismatches(Classification.STALE)
    }
    reported |= {change.kernel for change in launch_result.signature_changes}
    changes = (
        change for change in source_result.signature_changes if change.kernel not in reported
    )
    missing_for_launches = launch_result.filter_missing_kernels(
        MissingReason.EVERY_NAME, MissingReason.SITE
    )
    missing = () if missing_for_launches else source_result.missing_kernels
    return replace(
        launch_result,
        mismatches=mismatches,
        signature_changes=(*launch_result.signature_changes, *changes),
        missing_kernels=(*launch_result.missing_kernels, *missing),
        undecided=undecided,
    )
