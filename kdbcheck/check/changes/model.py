"""One difference between two sources or two databases."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from kdbcheck.model.contract.kernel_source.causes import UnknownCause, append_cause
from kdbcheck.model.location import Location
from kdbcheck.model.results.finding import Finding
from kdbcheck.model.signature import Signature
from kdbcheck.model.signature.changes import SignatureChangeKind


class ChangeKind(StrEnum):
    """What happened to a kernel or a row."""

    ADDED = "added"
    REMOVED = "removed"
    CHANGED = "changed"
    REORDERED = "reordered"
    RETYPED = "retyped"
    WORKGROUP = "workgroup"  # The launch exceeds the old kernel's limit.
    CODE = "code"  # of a whole kernel file
    OPTIONS = "options"  # Old rows of a file are no longer looked up.
    MISMATCH = "mismatch"  # The new host mismatches the kernel's source or a shipped row.
    UNDECIDED = "undecided"
    ROW_ADDED = "row-added"
    ROW_REMOVED = "row-removed"
    ROW_REBUILT = "row-rebuilt"


CHANGE_KINDS = {
    SignatureChangeKind.LAYOUT: ChangeKind.CHANGED,
    SignatureChangeKind.ORDER: ChangeKind.REORDERED,
    SignatureChangeKind.TYPE: ChangeKind.RETYPED,
}


class Side(StrEnum):
    """Whose arguments changed."""

    HOST = "host"  # and the kernel's did not
    KERNEL = "kernel"  # and the host's did not, or are not known
    BOTH = "both"  # or the host's, where the kernel's are not known


@dataclass(frozen=True)
class Change:
    """What happened to one kernel or row, and whether that breaks cached rows."""

    kernel_file: str  # shell-style pattern, with no `.o`
    kernel: str  # shell-style pattern
    kind: ChangeKind
    breaking: bool = False
    before: Signature | None = None
    after: Signature | None = None
    side: Side | None = None
    source: Location | None = None  # in the new source, unless it was removed from there
    solvers: tuple[str, ...] = ()
    options_changed: bool = False  # Old rows may then never be looked up.
    needs_rebuild: bool = False  # Only old rows are affected, so rebuilding them fixes it.
    reason: str = ""  # why it is undecided, or what changed where signatures do not show it
    old_row: int | None = None
    new_row: int | None = None
    options: str | None = None  # of the row

    def as_breaking(self) -> Change:
        return replace(self, breaking=True)

    def as_undecided(
        self, reason: str, new: UnknownCause | None = None, old: UnknownCause | None = None
    ) -> Change:
        """Return an undecided copy.

        `new` and `old` are the reasons why that version's kernel source is unknown.
        """
        cause = new or (old and replace(old, reason=f"in the old version, {old.reason}"))
        return replace(
            self,
            kind=ChangeKind.UNDECIDED,
            breaking=False,
            reason=append_cause(reason, cause),
            source=cause.source if cause else self.source,
        )


class ShippedRow(NamedTuple):
    """A row of a KDB that `--kdb` names."""

    kdb: str
    id: int


class CheckedChange(NamedTuple):
    """A change with its finding, if it needs action, and the rows that it affects."""

    change: Change
    finding: Finding | None
    rows: tuple[ShippedRow, ...] | None = None  # None when no KDB was named
