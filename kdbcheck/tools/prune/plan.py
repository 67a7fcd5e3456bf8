"""Scan a KDB, and copy it without its stale and unreadable rows."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kdbcheck.check.host.model import Host
from kdbcheck.check.scan.scanner import ScanOptions, scan_file
from kdbcheck.kdb.decode.reading import decode_rows, open_with_progress, require_hash_columns
from kdbcheck.kdb.decode.row import DecodedRow
from kdbcheck.kdb.store.output import create_parent_directories
from kdbcheck.kdb.store.row import CorruptPagesError
from kdbcheck.kdb.store.write import write_copy
from kdbcheck.model.results.finding import Remedy, Verdict
from kdbcheck.model.results.scan import FileResult
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.text_format import format_count


@dataclass(frozen=True)
class PruneResult:
    """The scan of the original KDB, and the verdicts whose rows were dropped from the copy."""

    scan: FileResult
    dropped: frozenset[Verdict]
    damage: str | None  # set if corrupt pages may have hidden rows, which are missing from the copy
    spared: int = 0  # rows that are kept because only a guessed host rejects them

    @property
    def is_undecided(self) -> bool:
        """Whether the copy was made without knowing which rows are stale."""
        return bool(self.spared) or self.scan.needs_other_host

    @property
    def notes(self) -> list[str]:
        """The assumptions that were made, and the problems that may remain in the copy."""
        notes = list(self.scan.host_notes)
        if self.damage:
            notes.append(f"{self.damage}. The copy has no others.")
        if self.spared:
            notes.append(
                f"Kept {format_count(self.spared, 'row')} that {self.scan.host} cannot "
                f"use: the MIOpen "
                "that loads this file may be another. Name the host to drop what it cannot use."
            )
        if self.scan.summary[Verdict.UNDECIDED]:
            notes.append(
                "Undecided rows are kept, though they may be stale; `kdbcheck scan` says why."
            )
        stale_ids = {row.id for row in self.scan.rows if row.verdict is Verdict.STALE}
        source_bug_ids = (f.row for f in self.scan.findings if f.remedy is Remedy.FIX_SOURCE)
        if Verdict.STALE in self.dropped and not stale_ids.isdisjoint(source_bug_ids):
            notes.append(
                "Some dropped rows show a bug in the source, and will be as wrong when compiled "
                "again; `kdbcheck scan` names them."
            )
        return notes


def write_pruned_kdb(
    path: Path, host: Host | None, options: ScanOptions, output: Path, *, drop_unused: bool
) -> PruneResult:
    """Copy the KDB at `path` to `output` without its stale and unreadable rows.

    With `drop_unused`, unused rows are dropped too.
    """
    dropped = {Verdict.STALE, Verdict.UNREADABLE} | ({Verdict.UNUSED} if drop_unused else set())
    corruption = None
    failure = None

    def iterate_readable_rows() -> Iterator[DecodedRow]:
        nonlocal corruption, failure
        try:
            yield from decoded
        except CorruptPagesError as error:
            corruption = error.cause
        except KdbcheckError as error:
            failure = error

    # One snapshot serves both steps, so that the rows copied are the rows checked.
    with open_with_progress(path, options.jobs) as kdb:
        require_hash_columns(kdb)
        with contextlib.closing(
            decode_rows(kdb, jobs=options.jobs, cache=options.cache)
        ) as decoded:
            result = scan_file(path, host, options, rows=iterate_readable_rows())
        if failure:
            raise failure
        if result.error:
            raise KdbcheckError(result.error.rstrip("."), "No copy was written")
        uncertain_verdicts = dropped - {Verdict.UNREADABLE} if result.host_is_guess else set()
        dropped -= uncertain_verdicts
        with create_parent_directories(output):
            write_copy(kdb, (row.id for row in result.rows if row.verdict not in dropped), output)
    retained_count = sum(row.verdict in uncertain_verdicts for row in result.rows)
    return PruneResult(result, frozenset(dropped), corruption, retained_count)
