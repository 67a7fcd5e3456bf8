"""The request and the result of a dry run."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from kdbcheck.model.results.depth import Depth
from kdbcheck.model.results.finding import Finding
from kdbcheck.model.results.scan import FileResult, ScanResult


@dataclass(frozen=True)
class DryRunRequest:
    """A command or a file of problems, and the GPU, library and KDB to run it with."""

    arch: str
    command: tuple[str, ...] = ()
    problems: Path | None = None
    cus: int | None = None
    library: Path | None = None
    kdb: Path | None = None
    save: Path | None = None
    force: bool = False
    timeout: float | None = None


class BinaryOrigin(StrEnum):
    """Where a loaded binary came from."""

    KDB = "kdb"
    COMPILED = "compiled"
    PROGRAM = "program"  # not through MIOpen's cache


@dataclass(frozen=True)
class RunFinding(Finding):
    """A finding, with the key and the problems that it is about."""

    options: str | None = None
    origin: BinaryOrigin | None = None
    problems: tuple[str, ...] = ()


@dataclass(frozen=True)
class KeyLookup:
    """A cache key that MIOpen looked up."""

    kernel_file: str  # as a row stores it, with its `.o`
    options: str
    row: int | None  # the row id in the `--kdb` database
    problems: tuple[str, ...] = ()

    @property
    def found(self) -> bool:
        return self.row is not None


@dataclass(frozen=True)
class DryRunResult:
    """The lookups, launches and findings of a dry run."""

    subject: str  # the KDB, or else the problem file or program
    target: str
    compute_units: int
    library: str | None
    launches: int
    lookups: tuple[KeyLookup, ...]
    findings: tuple[RunFinding, ...]
    notes: tuple[str, ...] = ()
    problems: int = 0
    has_kdb: bool = False
    saved: str | None = None  # the KDB that was written
    error: str | None = None  # why nothing can be concluded
    interrupt: int | None = None  # the signal that stopped the run

    @property
    def found(self) -> int:
        return sum(lookup.found for lookup in self.lookups)

    @property
    def missing(self) -> int:
        return len(self.lookups) - self.found

    def as_scan(self) -> ScanResult:
        """Convert to the scan of one file without rows, which is the input that reports accept."""
        device = f"a simulated {self.target} with {self.compute_units} compute units"
        host = f"{self.library}, run on {device}" if self.library else device
        file = FileResult(
            self.subject,
            findings=self.findings,
            error=self.error,
            host=host,
            notes=self.notes,
            depth=Depth.RUN,
        )
        return ScanResult((file,))
