"""Determine which bundled releases a file is compatible with, when there is no host."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from enum import Enum, auto
from itertools import takewhile

from kdbcheck.check.host.model import Host
from kdbcheck.check.host.resolve import load_release_host
from kdbcheck.check.matching.matcher import Matcher
from kdbcheck.check.rules.contexts import ScanContext
from kdbcheck.check.scan.file_checker import check_rows
from kdbcheck.check.scan.row_checker import RowChecker
from kdbcheck.kdb.decode.row import DecodedRow
from kdbcheck.model.contract.bundled import Release, list_releases
from kdbcheck.model.results.finding import Verdict
from kdbcheck.model.results.scan import FileResult
from kdbcheck.support.bounded_dict import BoundedDict
from kdbcheck.support.errors import KdbcheckError

_UNKNOWN_HOST = Host(None, "a MIOpen of unknown version", next_step="Give --library or --source")


class _Compatibility(Enum):
    """How compatible a file is with one release."""

    WHOLLY = auto()
    MOSTLY = auto()  # no row is stale, and most are compatible
    UNKNOWN = auto()  # no row is stale, but the release decides few of them
    RULED_OUT = auto()


class _ReleaseScans:
    """One file's scan context for each release. Releases with the same contract share a matcher."""

    def __init__(self, scan: ScanContext) -> None:
        self._scan = scan
        self._matchers: BoundedDict[str, Matcher] = BoundedDict(4)

    def prepare_scan(self, release: Release) -> tuple[ScanContext, Matcher]:
        host = load_release_host(release)
        matcher = self._matchers.get_or_create(release.file, lambda _: Matcher(host.index))
        return replace(self._scan, host=host), matcher


def check_against_releases(stream: Iterable[DecodedRow], scan: ScanContext) -> FileResult:
    """List the releases that the rows are compatible with.

    If there is one, the verdicts are those of a recent release.
    """
    bundled_releases = list_releases()
    if not bundled_releases:
        return check_rows(stream, replace(scan, host=Host(None, "an unnamed host")))
    rows: list[DecodedRow] = []
    read_error = None
    try:
        rows.extend(stream)
    except KdbcheckError as error:
        if not rows:
            raise
        read_error = str(error)
    stale_rows: list[DecodedRow] = []
    scans = _ReleaseScans(scan)
    compatibilities = {
        release.rocm: _classify_compatibility(
            rows, stale_rows, RowChecker(*scans.prepare_scan(release))
        )
        for release in (bundled_releases if rows and read_error is None else ())
    }
    release_range = (
        f"every bundled release (ROCm {bundled_releases[0].rocm} to {bundled_releases[-1].rocm})"
    )
    has_match = not {_Compatibility.WHOLLY, _Compatibility.MOSTLY}.isdisjoint(
        compatibilities.values()
    )
    if compatibilities.get(bundled_releases[-1].rocm) is _Compatibility.RULED_OUT and not has_match:
        result = check_rows(rows, replace(scan, host=_UNKNOWN_HOST))
        outcome = "It fits none, so it may be of a later one"
    else:
        result = _check_against_newest(rows, scans, compatibilities)
        outcome = f"The verdicts and the exit status are those of {result.host}"
    notes = [
        f"No host was given or found, so the file was checked against {release_range}. {outcome}. "
        "Give --library, --rocm, --source or --contract to name the host."
    ]
    if undecided_releases := [
        rocm
        for rocm, compatibility in compatibilities.items()
        if compatibility in (_Compatibility.MOSTLY, _Compatibility.UNKNOWN)
    ]:
        notes.append(
            f"No row is stale, but some are undecided, with ROCm {', '.join(undecided_releases)}."
        )
    compatible_releases = tuple(
        rocm
        for rocm, compatibility in compatibilities.items()
        if compatibility is _Compatibility.WHOLLY
    )
    return replace(result, error=read_error, notes=tuple(notes), fits_releases=compatible_releases)


def _check_against_newest(
    rows: list[DecodedRow], scans: _ReleaseScans, compatibilities: Mapping[str, _Compatibility]
) -> FileResult:
    """Check against the newest release, or an earlier one in which rows it ignores are stale."""
    newest, *earlier = reversed(list_releases())
    result = check_rows(rows, *scans.prepare_scan(newest))
    if (
        compatibilities.get(newest.rocm) is _Compatibility.RULED_OUT
        and not result.summary[Verdict.STALE]
    ):
        for release in takewhile(
            lambda candidate: compatibilities[candidate.rocm] is _Compatibility.RULED_OUT, earlier
        ):
            earlier_result = check_rows(rows, *scans.prepare_scan(release))
            if earlier_result.summary[Verdict.STALE]:
                return earlier_result
    return result


def _classify_compatibility(
    rows: list[DecodedRow], stale_rows: list[DecodedRow], checker: RowChecker
) -> _Compatibility:
    """Classify the complete file. `stale_rows` excluded other releases, so they are tried first."""

    def compute_verdict(row: DecodedRow) -> Verdict:
        findings = checker.check_row(row)[1]
        if not findings:
            return Verdict.COMPATIBLE
        # A release that would misread a row does not fit, even if it never looks that row up.
        if any(checker.get_verdict(finding) is Verdict.STALE for finding in findings):
            return Verdict.STALE
        return checker.decide_verdict(findings)[0]

    if any(compute_verdict(row) is Verdict.STALE for row in stale_rows):
        return _Compatibility.RULED_OUT
    verdict_counts: Counter[Verdict] = Counter()
    for row in rows:
        verdict_counts[compute_verdict(row)] += 1
        if Verdict.STALE in verdict_counts:
            stale_rows.append(row)
            return _Compatibility.RULED_OUT
        if verdict_counts[Verdict.UNUSED] * 2 > len(rows):
            return _Compatibility.RULED_OUT
    if verdict_counts[Verdict.UNDECIDED]:
        return (
            _Compatibility.MOSTLY
            if verdict_counts[Verdict.COMPATIBLE] * 2 > len(rows)
            else _Compatibility.UNKNOWN
        )
    return _Compatibility.WHOLLY if verdict_counts[Verdict.COMPATIBLE] else _Compatibility.RULED_OUT
