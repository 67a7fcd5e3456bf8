"""A KDB that stays open after its scan, so that later reads see the rows that were checked."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kdbcheck.check.rules.contexts import ScanContext
from kdbcheck.check.scan.file_checker import check_rows
from kdbcheck.check.scan.row_checker import RowChecker
from kdbcheck.kdb.decode.reading import decode_rows, open_with_progress, require_hash_columns
from kdbcheck.kdb.decode.row import DecodedRow
from kdbcheck.kdb.store.blob import decompress_blob
from kdbcheck.kdb.store.database import Kdb
from kdbcheck.kdb.store.keys import split_object_name
from kdbcheck.model.results.finding import Finding, Verdict
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.grouping import group_by


class CheckedKdb:
    """An open KDB with its rows by id, and a scan result that later checks can update."""

    def __init__(self, kdb: Kdb, rows: list[DecodedRow], scan: ScanContext) -> None:
        self.kdb = kdb
        self.scan = scan
        self.rows = {row.id: row for row in rows}
        self.result = check_rows(rows, scan)
        if self.result.error:
            raise KdbcheckError(self.result.error.rstrip("."), "Nothing more was done with it")
        self.checker = RowChecker(scan)
        self._findings = group_by(self.result.findings, lambda finding: finding.row)

    def get_findings(self, row_id: int) -> list[Finding]:
        return self._findings.get(row_id, [])

    def read_row_binary(self, row_id: int) -> bytes:
        """Return the decompressed blob of a row that the scan could read."""
        if (row := self.kdb.read_row(row_id)) is None:
            raise KdbcheckError(f"{self.scan.path} changed while it was read", "Run it again")
        return decompress_blob(row.stored)

    def replace_findings(self, findings: Mapping[int, Sequence[Finding]]) -> None:
        """Replace the findings of the rows in `findings`, and recompute their verdicts."""
        verdicts: dict[int, Verdict] = {}
        for row_id, row_findings in findings.items():
            verdicts[row_id], kept = self.checker.decide_verdict(row_findings)
            kernel_file, _ = split_object_name(self.rows[row_id].kernel_name)
            self._findings[row_id] = [
                replace(finding, row=row_id, kernel_file=kernel_file) for finding in kept
            ]
        self.result = replace(
            self.result,
            rows=tuple(
                replace(row, verdict=verdicts[row.id]) if row.id in verdicts else row
                for row in self.result.rows
            ),
            findings=tuple(
                finding for row in (None, *self.rows) for finding in self._findings.get(row, ())
            ),
        )


@contextlib.contextmanager
def open_checked_kdb(
    path: Path, scan: ScanContext, jobs: int | None, cache: Cache
) -> Iterator[CheckedKdb]:
    """Scan a complete KDB. Corrupt pages are an error, since they may hide rows."""
    with open_with_progress(path, jobs) as kdb:
        require_hash_columns(kdb)
        yield CheckedKdb(kdb, list(decode_rows(kdb, jobs=jobs, cache=cache)), scan)
