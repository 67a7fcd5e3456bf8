"""The exit status, which is the same in every format."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from kdbcheck.model.results.finding import Finding, Severity
from kdbcheck.model.results.scan import ScanResult


class Status(IntEnum):
    """A command's exit status."""

    OK = 0
    ERROR_FOUND = 1
    BAD_INPUT = 2
    UNDECIDED = 3


@dataclass(frozen=True)
class Policy:
    """Which findings fail a run."""

    strict: bool = False
    allow_undecided: bool = False

    def compute_status(self, findings: Iterable[Finding]) -> Status:
        severities = {finding.severity for finding in findings if finding.accepted is None}
        if Severity.ERROR in severities or (self.strict and Severity.WARNING in severities):
            return Status.ERROR_FOUND
        if Severity.UNDECIDED in severities and not self.allow_undecided:
            return Status.UNDECIDED
        return Status.OK

    def compute_scan_status(self, result: ScanResult) -> Status:
        if any(file.error for file in result.files):
            return Status.BAD_INPUT
        return self.compute_status(result.all_findings())
