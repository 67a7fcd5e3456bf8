"""The outcome of a scan."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from kdbcheck.model.results.depth import Depth, Recompilation
from kdbcheck.model.results.finding import Finding, Remedy, Verdict


@dataclass(frozen=True, slots=True)
class RowResult:
    """A row's key, verdict and kernels."""

    id: int
    kernel_file: str  # as the row stores it, with its `.o`
    options: str
    verdict: Verdict
    kernels: tuple[str, ...] = ()  # their names; none when the row cannot be read


@dataclass(frozen=True)
class FileResult:
    """The verdicts and findings of one database."""

    path: str
    rows: tuple[RowResult, ...] = ()
    findings: tuple[Finding, ...] = ()
    error: str | None = None  # why the file, or the rest of it, could not be read
    arch: str | None = None
    host: str = ""  # a description of what it was checked against
    notes: tuple[str, ...] = ()  # what was assumed
    fits_releases: tuple[str, ...] | None = None  # set if no host was specified or detected
    untied_launches: int = 0  # unresolved launch sites whose kernel file is wholly unknown
    depth: Depth | None = None  # None when no row was checked
    recompilation: Recompilation | None = None
    can_rebuild: bool = False  # whether the host has kernel sources to compile
    kernels_only: bool = False  # whether the host is a library, with no launches

    @property
    def summary(self) -> Counter[Verdict]:
        return Counter(row.verdict for row in self.rows)

    @property
    def lacks_host(self) -> bool:
        """Whether rows were not checked because no host was available."""
        return any(finding.remedy is Remedy.GIVE_SOURCE for finding in self.findings)

    @property
    def host_is_guess(self) -> bool:
        """Whether a bundled release was assumed because no host was specified or detected."""
        return self.fits_releases is not None and not self.lacks_host

    @property
    def needs_other_host(self) -> bool:
        """Whether there was no host, or only a library that could decide no row."""
        counts = self.summary
        decided = counts[Verdict.COMPATIBLE] + counts[Verdict.STALE]
        return self.lacks_host or (
            self.kernels_only and Verdict.UNDECIDED in counts and not decided
        )

    @property
    def host_notes(self) -> tuple[str, ...]:
        """The assumptions about the host, and how to specify one if it is missing."""
        missing_host_messages = (f.message for f in self.findings if f.remedy is Remedy.GIVE_SOURCE)
        return (*self.notes, *itertools.islice(missing_host_messages, 1))


@dataclass(frozen=True)
class ScanResult:
    """The results of all the databases of a scan."""

    files: tuple[FileResult, ...]
    findings: tuple[Finding, ...] = ()  # about the set of files or the accept list

    def all_findings(self) -> Iterator[Finding]:
        yield from self.findings
        for file in self.files:
            yield from file.findings
