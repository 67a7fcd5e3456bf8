"""Findings, with their severities, remedies and row verdicts."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from kdbcheck.model.location import Location
from kdbcheck.model.signature import Signature


class Verdict(StrEnum):
    """The conclusion about one row."""

    COMPATIBLE = "compatible"
    STALE = "stale"
    UNREADABLE = "unreadable"
    UNUSED = "unused"
    UNDECIDED = "undecided"


class Severity(StrEnum):
    """How a finding affects the exit status."""

    ERROR = "error"
    WARNING = "warning"
    UNDECIDED = "undecided"
    NOTE = "note"  # needs no action; only `doctor` reports it


# The order in which reports list findings.
SEVERITY_ORDER = (Severity.ERROR, Severity.UNDECIDED, Severity.WARNING, Severity.NOTE)


class Remedy(StrEnum):
    """The kind of action that resolves a finding."""

    REGENERATE = "regenerate"
    FIX_SOURCE = "fix-source"
    PRUNE = "prune"
    GIVE_SOURCE = "give-source"
    REVIEW = "review"
    NONE = "none"


@dataclass(frozen=True)
class Acceptance:
    """Why an accept list lets a finding pass, and until when."""

    reason: str
    expires: date | None = None


@dataclass(frozen=True)
class Finding:
    """A problem that a rule found, with its evidence."""

    rule: str
    severity: Severity
    message: str
    remedy: Remedy
    # Shared by all findings with one cause, whatever their row or kernel: reports group by it. It
    # contains no line number, so fingerprints computed from it are stable under nearby edits.
    cause: str = ""
    row: int | None = None
    kernel_file: str | None = None  # with no `.o`
    kernel: str | None = None
    source: Location | None = None
    cached: Signature | None = None  # what the kernel reads, named from its source if need be
    expected: Signature | None = None  # what the host passes
    solvers: tuple[str, ...] = ()
    accepted: Acceptance | None = None
