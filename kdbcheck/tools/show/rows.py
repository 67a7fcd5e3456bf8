"""Stream the rows of a listing, and count its totals."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from kdbcheck.kdb.codeobject.model import Binary
from kdbcheck.kdb.decode.row import DecodedRow
from kdbcheck.kdb.store.keys import split_object_name
from kdbcheck.model.results.decode_error import DecodeError
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.patterns import is_pattern_match
from kdbcheck.tools.show.extract import RowExtractor


@dataclass(frozen=True)
class ListedRow:
    """A row to show, and the file that it was extracted to."""

    row: DecodedRow
    extracted: Path | None


@dataclass
class Totals:
    """The counts that end a listing."""

    rows: int = 0
    kernels: int = 0
    unreadable: int = 0
    extracted: int = 0
    unsearched: int = 0  # omitted rows that are unreadable, and so may contain a matching kernel


class Listing:
    """The rows to show, which can be iterated only once.

    After iteration, `totals` is complete, and `error` is the reason if it ended early.
    """

    def __init__(
        self,
        path: Path,
        rows: Iterable[DecodedRow],
        pattern: str | None,
        extractor: RowExtractor | None,
    ) -> None:
        self.path = path
        self.pattern = pattern
        self.totals = Totals()
        self.error: KdbcheckError | None = None
        self._rows = rows
        self._extractor = extractor

    def __iter__(self) -> Iterator[ListedRow]:
        try:
            for row in self._rows:
                selected = row if self.pattern is None else _filter_row(row, self.pattern)
                if selected is not None:
                    yield self._process_row(selected)
                elif isinstance(row.content, DecodeError):
                    self.totals.unsearched += 1
        except KdbcheckError as error:
            self.error = error
        if self.pattern is not None and not self.totals.rows and self.error is None:
            self.error = KdbcheckError(
                f"no readable kernel and no file in {self.path} matches {self.pattern}",
                "Leave out --kernel to see the names, or put * around a part of one",
            )

    def _process_row(self, row: DecodedRow) -> ListedRow:
        extracted = self._extractor.extract_row(row.id) if self._extractor else None
        self.totals.rows += 1
        self.totals.extracted += extracted is not None
        if isinstance(row.content, DecodeError):
            self.totals.unreadable += 1
        else:
            self.totals.kernels += sum(
                len(code_object.kernels or ()) for code_object in row.content.objects
            )
        return ListedRow(row, extracted)


def _filter_row(row: DecodedRow, pattern: str) -> DecodedRow | None:
    """Return all of `row` if its file matches `pattern`, or else its matching kernels, if any."""
    if is_pattern_match(pattern, row.kernel_name) or is_pattern_match(
        pattern, split_object_name(row.kernel_name)[0]
    ):
        return row
    if isinstance(row.content, DecodeError):
        return None
    objects = tuple(
        replace(code_object, kernels=kernels)
        for code_object in row.content.objects
        if (
            kernels := tuple(
                k for k in code_object.kernels or () if is_pattern_match(pattern, k.name)
            )
        )
    )
    return row._replace(content=Binary(objects, row.content.bundled)) if objects else None
