"""Detect a kernel file whose code changed while its old rows still load and run the old code."""

from collections.abc import Iterator

from kdbcheck.check.changes.keys import Overlap
from kdbcheck.check.changes.model import Change, ChangeKind
from kdbcheck.check.changes.versions import FileVersion
from kdbcheck.model.location import Location

_UNREADABLE_REASON = "the kernel's source, or a file that it includes, cannot be read"


def find_code_changes(kernel_file: str, old: FileVersion, new: FileVersion) -> Iterator[Change]:
    if old.file is None or new.file is None or not old.file.has_different_text(new.file):
        return
    if old.has_same_code_as(new) or not _may_load_old_rows(old, new):
        return
    solvers = sorted({solver for launch in new.sites.launches for solver in launch.solvers})
    change = Change(
        kernel_file,
        "*",
        ChangeKind.CODE,
        source=Location(new.file.path, 1),
        solvers=tuple(solvers),
        needs_rebuild=True,
    )
    if old.file.digest and new.file.digest:
        yield change
    else:
        yield change.as_undecided(
            _UNREADABLE_REASON, new.find_digest_cause(), old.find_digest_cause()
        )


def _may_load_old_rows(old: FileVersion, new: FileVersion) -> bool:
    if new.sites.unresolved or new.has_unresolved_launch("*"):
        return (
            bool(old.sites.launches) or old.has_unresolved_launch("*") or bool(old.sites.unresolved)
        )
    if old.sites.unresolved:
        return bool(new.options)
    return any(old.compute_overlap(options) is not Overlap.NONE for options in new.options)
