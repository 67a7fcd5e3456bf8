"""Two argument lists over the same bytes, with the differences marked. Formats only draw it."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from kdbcheck.model.signature import Arg, ArgKind, Signature
from kdbcheck.model.signature.align import Edit, EditKind, align_signatures
from kdbcheck.model.signature.arg_reads import ArgRead, find_worst_misread
from kdbcheck.model.signature.fields import expand_structs


class Mark(StrEnum):
    """How an argument differs between two layouts, as the sign that is drawn beside it."""

    NONE = " "
    ADDED = "+"
    DROPPED = "-"
    CHANGED = "~"
    SWAPPED = "*"


_MARKS = {
    EditKind.ADDED: Mark.ADDED,
    EditKind.DROPPED: Mark.DROPPED,
    EditKind.CHANGED: Mark.CHANGED,
}


@dataclass(frozen=True)
class Cell:
    """One argument of a layout, with its difference from the other layout."""

    arg: Arg
    mark: Mark = Mark.NONE
    counterpart: Arg | None = None  # the same argument in the other list


@dataclass(frozen=True)
class LayoutLine:
    """An offset at which an argument of either list starts, and each list's cell at that byte."""

    offset: int
    cached: Cell | None
    expected: Cell | None

    def is_start_of(self, cell: Cell | None) -> bool:
        return cell is not None and cell.arg.offset == self.offset

    @property
    def marked(self) -> bool:
        cells = (self.cached, self.expected)
        return any(cell and self.is_start_of(cell) and cell.mark is not Mark.NONE for cell in cells)


@dataclass(frozen=True)
class LayoutComparison:
    """A cached layout and the expected one, aligned."""

    cached: tuple[Cell, ...]
    expected: tuple[Cell, ...]
    reading: ArgRead | None  # the kernel's most severe misread

    @property
    def differs(self) -> bool:
        moved = (c.counterpart and c.counterpart.offset != c.arg.offset for c in self.cached)
        return bool(self.marks) or any(moved)

    @property
    def marks(self) -> list[Mark]:
        used = {cell.mark for cell in self.cached + self.expected}
        return [mark for mark in Mark if mark in used and mark is not Mark.NONE]

    @functools.cached_property
    def lines(self) -> list[LayoutLine]:
        offsets = sorted({cell.arg.offset for cell in self.cached + self.expected})
        cached, expected = (
            _iter_covering_cells(self.cached, offsets),
            _iter_covering_cells(self.expected, offsets),
        )
        return list(map(LayoutLine, offsets, cached, expected, strict=False))


@functools.lru_cache(maxsize=256)
def compare_layouts(cached: Signature, expected: Signature) -> LayoutComparison:
    edits = align_signatures(*expand_structs(cached, expected))
    swapped = _find_swapped_args(edits) if cached.layout == expected.layout else {}
    before, after = [], []
    for edit in edits:
        mark = _MARKS.get(edit.change, Mark.NONE)
        pair = swapped.get(edit, (edit.after, edit.before))
        if edit in swapped:
            mark = Mark.SWAPPED
        if edit.before:
            before.append(Cell(edit.before, mark, pair[0]))
        if edit.after:
            after.append(Cell(edit.after, mark, pair[1]))
    return LayoutComparison(
        tuple(before), tuple(after), find_worst_misread(host=expected, kernel=cached)
    )


def describe_arg_shape(arg: Arg) -> str:
    if arg.kind is ArgKind.POINTER:
        return "pointer"
    return f"{arg.size} byte{'' if arg.size == 1 else 's'}"


def _find_swapped_args(edits: tuple[Edit, ...]) -> dict[Edit, tuple[Arg | None, Arg | None]]:
    """Map each edit whose two names both occur elsewhere in the other list to those arguments."""
    old = {edit.before.name: edit.before for edit in edits if edit.before and edit.before.name}
    new = {edit.after.name: edit.after for edit in edits if edit.after and edit.after.name}
    return {
        edit: (new[edit.before.name], old[edit.after.name])
        for edit in edits
        if edit.before and edit.after and edit.before.name != edit.after.name
        if edit.before.name in new and edit.after.name in old
    }


def _iter_covering_cells(cells: tuple[Cell, ...], offsets: list[int]) -> Iterator[Cell | None]:
    starting = {cell.arg.offset: cell for cell in cells}
    current = None
    for offset in offsets:
        if offset in starting:
            current = starting[offset]
        elif current and offset >= current.arg.end:
            current = None
        yield current
