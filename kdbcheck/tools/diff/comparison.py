"""`diff`: the changes between two operands, and the findings among them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kdbcheck.check.accept.model import AcceptList
from kdbcheck.check.changes.model import Change, CheckedChange
from kdbcheck.kdb.store.find import find_kdbs
from kdbcheck.kdb.store.probe import get_validation_error, probe_file
from kdbcheck.model.contract.model import Contract
from kdbcheck.model.results.finding import Finding
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.diff.operands import Operand
from kdbcheck.tools.diff.revisions import describe_excluded_edits, has_same_source_files

_KERNELS_ONLY_NOTE = "Only kernel sources were compared: a library's invokers are not read."


@dataclass(frozen=True)
class DiffResult:
    """The changes from `old` to `new`, which are named as the user specified them."""

    old: str
    new: str
    checked: tuple[CheckedChange, ...]
    kdbs: tuple[str, ...] = ()  # the shipped KDBs, from `--kdb`
    notes: tuple[str, ...] = ()  # about what was not compared
    accept_findings: tuple[Finding, ...] = ()  # about the accept list itself

    @property
    def changes(self) -> tuple[Change, ...]:
        return tuple(checked.change for checked in self.checked)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (
            *(checked.finding for checked in self.checked if checked.finding),
            *self.accept_findings,
        )


def find_shipped_kdbs(paths: Iterable[Path]) -> list[Path]:
    """Find the KDBs that `--kdb` names, and reject an invalid one before evaluating any source."""
    kdbs = list(dict.fromkeys(kdb for path in paths for kdb in find_kdbs(path)))
    for path in kdbs:
        if error := get_validation_error(path, probe_file(path)):
            raise error
    return kdbs


def compare_operands(
    old: Operand, new: Operand, cache: Cache, kdbs: Sequence[Path] = ()
) -> DiffResult:
    """Compare two KDBs row by row, or two hosts by their contracts."""
    notes = tuple(describe_excluded_edits(new))
    if old.host is not None:
        contracts = _load_contracts(old, new, cache)
        # Without a change no row is affected, but an unreadable KDB is still rejected.
        before, after = contracts or (Contract(), Contract())
        checked = compare_contracts(before, after, kdbs, cache) if contracts or kdbs else []
        notes += (_KERNELS_ONLY_NOTE,) * (before.kernels_only or after.kernels_only)
    elif kdbs:
        raise KdbcheckError(
            "--kdb says which rows a change of source touches, but OLD and NEW are databases",
            "Leave --kdb out, or compare two sources",
        )
    else:
        from kdbcheck.tools.diff.databases import compare_databases  # It loads SQLAlchemy.
        from kdbcheck.tools.diff.findings import check_changes

        checked = check_changes(compare_databases(Path(old.text), Path(new.text), cache))
    return DiffResult(old.text, new.text, tuple(checked), tuple(map(str, kdbs)), notes)


def _load_contracts(old: Operand, new: Operand, cache: Cache) -> tuple[Contract, Contract] | None:
    """Return the contracts of two hosts; None for two sources that are proven not to differ."""
    before, after = old.open_source_tree(), new.open_source_tree()
    if before is None or after is None:
        return old.load_contract(cache), new.load_contract(cache)
    if has_same_source_files(before, after):
        return None
    from kdbcheck.source.extract import (
        extract_contracts_if_changed,  # The C++ parser is slow to load.
    )

    return extract_contracts_if_changed(before, after, cache)


def compare_contracts(
    old: Contract, new: Contract, kdbs: Sequence[Path] = (), cache: Cache | None = None
) -> list[CheckedChange]:
    # Imported lazily: most commits change no source, and then startup dominates the run time.
    from kdbcheck.check.changes.contracts import ContractDiff
    from kdbcheck.check.changes.kernels_only import KernelSourceDiff
    from kdbcheck.model.contract.lookup import LaunchIndex
    from kdbcheck.tools.diff.findings import check_diff, remove_implied_changes

    if old.kernels_only or new.kernels_only:
        diff: ContractDiff = KernelSourceDiff(old, new)
    else:
        diff = ContractDiff(LaunchIndex(old), LaunchIndex(new))
    checked = check_diff(diff)
    if kdbs:
        from kdbcheck.tools.diff.shipped import attach_shipped_rows  # It loads SQLAlchemy.

        checked = attach_shipped_rows(checked, diff, kdbs, cache or Cache())
    return remove_implied_changes(checked)


def mark_accepted_findings(result: DiffResult, accept_list: AcceptList) -> DiffResult:
    """Mark the accepted findings. An unused entry is no error: it may be for another change."""
    from kdbcheck.check.accept.apply import Acceptor

    acceptor = Acceptor(accept_list)
    checked = tuple(
        item._replace(finding=item.finding and acceptor.mark_finding(item.finding))
        for item in result.checked
    )
    unused = (
        f"The entry that accepts {entry} matches nothing here."
        for entry in acceptor.list_unused_entries()
    )
    notes = (*result.notes, *unused)
    return replace(
        result, checked=checked, notes=notes, accept_findings=acceptor.report_expired_entries()
    )
