"""The report: a result, grouped and summarized for the formats to write."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict
from kdbcheck.model.results.scan import FileResult, ScanResult
from kdbcheck.model.results.status import Policy, Status
from kdbcheck.report.family import get_kernel_family
from kdbcheck.report.groups import NO_FILE, FindingGroup, group_findings
from kdbcheck.report.phrases import describe_depth, format_row_summary
from kdbcheck.support.grouping import group_by
from kdbcheck.support.text_format import format_count

ACCEPTED = "accepted"

_OUTCOMES = {
    Status.OK: "Passed",
    Status.ERROR_FOUND: "Failed",
    Status.BAD_INPUT: "Incomplete",
    Status.UNDECIDED: "Undecided",
}
_LEVEL_NOUNS = {
    Severity.ERROR.value: "error",
    Severity.UNDECIDED.value: "undecided finding",
    Severity.WARNING.value: "warning",
    ACCEPTED: "accepted finding",
}


class ListedChange(NamedTuple):
    """One change of a diff, as the list of changes shows it."""

    verb: str
    kernel_file: str
    kernel: str
    options: str
    finding: Finding | None


@dataclass(frozen=True)
class Report:
    """A scan, or the findings of another command as files with no rows."""

    result: ScanResult
    policy: Policy = field(default_factory=Policy)
    command: str = "scan"
    host_arguments: tuple[str, ...] = ()  # the HOST arguments, for the suggested commands
    headline: str = ""  # replaces the row counts
    sides: tuple[str, str] = ("cached", "expected")  # what a finding's two layouts are called
    changes: tuple[ListedChange, ...] = ()  # of a diff, with or without a finding
    verbose: bool = False  # Collapse and truncate nothing.

    @property
    def is_scan(self) -> bool:
        return self.command == "scan"

    @functools.cached_property
    def status(self) -> Status:
        return self.policy.compute_scan_status(self.result)

    @functools.cached_property
    def groups(self) -> list[FindingGroup]:
        by_file = [(file.path, file.findings) for file in self.result.files]
        groups = group_findings([*by_file, (NO_FILE, self.result.findings)])
        levels = list(_LEVEL_NOUNS)
        return sorted(groups, key=lambda group: levels.index(self.get_level(group.findings[0])))

    @functools.cached_property
    def summary(self) -> Counter[Verdict]:
        return sum_verdict_counts(self.result.files)

    @property
    def overview(self) -> str:
        return self.headline or (format_row_summary(self.summary) if self.is_scan else "")

    @property
    def outcome(self) -> str:
        return _OUTCOMES[self.status]

    @property
    def tally(self) -> str:
        """The counts by severity, where a group counts once: `1 error, 2 warnings`."""
        levels = Counter(self.get_level(group.findings[0]) for group in self.groups)
        parts = [
            format_count(levels[key], noun) for key, noun in _LEVEL_NOUNS.items() if levels[key]
        ]
        if unread := sum(1 for file in self.result.files if file.error):
            parts.insert(0, f"{format_count(unread, 'file')} could not be read")
        if levels[Severity.UNDECIDED.value] and self.policy.allow_undecided:
            parts.append("with --allow-undecided")
        return ", ".join(parts) or "no findings"

    def get_level(self, finding: Finding) -> str:
        """Return the severity of `finding` after applying `--strict` and `--accept`."""
        if finding.accepted:
            return ACCEPTED
        if self.policy.compute_status([finding]) is Status.ERROR_FOUND:
            return Severity.ERROR.value
        return finding.severity.value

    def is_harmless(self, group: FindingGroup) -> bool:
        """Return whether `group` is a warning that needs no action."""
        example = group.example
        return example.remedy is Remedy.NONE and self.get_level(example) == Severity.WARNING.value

    def get_file_outcome(self, file: FileResult) -> str:
        """Return the outcome that a scan of only `file` would have."""
        return _OUTCOMES[self.policy.compute_scan_status(ScanResult((file,)))]

    def get_group_verdicts(self, group: FindingGroup, path: str) -> set[Verdict]:
        """Return the verdicts of the rows of `group` in the file `path`."""
        flagged = self._flagged_rows.get(path, {})
        return {flagged.get(row, Verdict.COMPATIBLE) for row in group.rows.get(path, ())}

    def group_files_by_arch(self) -> dict[str, list[FileResult]]:
        files = group_by(self.result.files, lambda file: file.arch or "unknown")
        return dict(sorted(files.items()))

    @functools.cached_property
    def _flagged_rows(self) -> dict[str, dict[int, Verdict]]:
        return {
            file.path: {r.id: r.verdict for r in file.rows if r.verdict is not Verdict.COMPATIBLE}
            for file in self.result.files
        }


def sum_verdict_counts(files: Iterable[FileResult]) -> Counter[Verdict]:
    return sum((file.summary for file in files), Counter())


def count_verdicts_by_family(file: FileResult) -> dict[str, Counter[Verdict]]:
    """Count the verdicts of the rows of `file`, by kernel family."""
    counts = Counter((get_kernel_family(row.kernel_file), row.verdict) for row in file.rows)
    summaries: dict[str, Counter[Verdict]] = {}
    for (family, verdict), count in sorted(counts.items()):
        summaries.setdefault(family, Counter())[verdict] = count
    return summaries


def iter_assumptions(file: FileResult) -> Iterator[tuple[str, str]]:
    """Yield (label, text) pairs for what `file` was checked against and what was not checked."""
    if file.host:
        yield "against", file.host
    if file.depth:
        yield "depth", describe_depth(file)
    if file.recompilation:
        yield "clang", file.recompilation.compiler
    if file.fits_releases:
        yield "fits", f"ROCm {', '.join(file.fits_releases)}"
    elif file.fits_releases is not None:
        yield "fits", "no bundled ROCm release"
    for note in file.notes:
        yield "note", note
