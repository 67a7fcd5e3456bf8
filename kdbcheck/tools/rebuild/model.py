"""The scope and the results of `rebuild`."""

from dataclasses import dataclass
from pathlib import Path

from kdbcheck.model.results.scan import FileResult, RowResult
from kdbcheck.model.results.status import Policy, Status


@dataclass(frozen=True)
class RebuildScope:
    """The rows to compile besides the stale and unreadable ones, and how to handle a failure."""

    everything: bool = False
    recompile: bool = False  # the rows that differ from a fresh build
    keep_going: bool = False  # Write the copy even if a row does not build.


@dataclass(frozen=True)
class FailedRow:
    """A row that should have been rebuilt and was not."""

    row: RowResult
    cause: str
    next_step: str


@dataclass(frozen=True)
class RebuiltKdb:
    """The outcome for one KDB."""

    scan: FileResult  # of the copy, as it is or would have been; or the `error` that stopped it
    output: Path | None = None  # None when nothing was written
    rebuilt: tuple[RowResult, ...] = ()
    unmended: tuple[FailedRow, ...] = ()
    compiler: str | None = None  # None when nothing had to be compiled
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class RebuildResult:
    """The outcome for each KDB."""

    files: tuple[RebuiltKdb, ...]

    def get_exit_status(self, policy: Policy) -> Status:
        if any(file.scan.error for file in self.files):
            return Status.BAD_INPUT
        if any(file.unmended for file in self.files):
            return Status.ERROR_FOUND
        return policy.compute_status(
            finding for file in self.files for finding in file.scan.findings
        )
