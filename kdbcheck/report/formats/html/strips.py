"""The geometry of two byte strips, one above the other on one scale."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

from kdbcheck.report.layout import Cell, LayoutComparison, Mark, describe_arg_shape
from kdbcheck.support.escape import escape_unprintable

_PAGE_PIXELS = 960
_MIN_PIXELS_PER_BYTE, _MAX_PIXELS_PER_BYTE = 3.0, 14.0
# A longer span with no argument boundary is drawn at this length.
_MAX_SPAN_BYTES = 24
_PIXELS_PER_LETTER = 6.7
_PIXELS_PER_TICK = 28
_PADDING = 4
_MAX_MARKED_LABEL_LENGTH = 20


@dataclass(frozen=True)
class Box:
    """One argument's rectangle in a strip."""

    x: float
    width: float
    label: str  # as much of the name as fits
    tooltip: str
    classes: str


@dataclass(frozen=True)
class Ribbon:
    """A polygon that connects a shifted argument to its counterpart in the other strip."""

    top: float
    bottom: float
    top_end: float
    bottom_end: float


@dataclass(frozen=True)
class Strips:
    """All that the template needs to draw a cached layout above the expected one."""

    width: float
    cached: list[Box]
    expected: list[Box]
    ribbons: list[Ribbon]
    ticks: list[tuple[float, int]]  # x, and the byte offset there
    reading: str


def build_strips(layout: LayoutComparison, message: str) -> Strips:
    """Compute the geometry of both layouts. Mark a misread argument only if `message` names it."""
    offset_to_x = _map_offsets_to_x(layout.cached + layout.expected)
    reading = layout.reading if layout.reading and str(layout.reading) in message else None
    misread = reading and reading.read
    return Strips(
        width=max(offset_to_x.values()),
        cached=[_build_box(cell, offset_to_x, cell.arg == misread) for cell in layout.cached],
        expected=[_build_box(cell, offset_to_x, False) for cell in layout.expected],
        ribbons=[
            Ribbon(
                offset_to_x[cell.arg.offset],
                offset_to_x[other.offset],
                offset_to_x[cell.arg.end],
                offset_to_x[other.end],
            )
            for cell in layout.cached
            if (other := cell.counterpart) and other.offset != cell.arg.offset
        ],
        ticks=list(_iter_ticks(offset_to_x)),
        reading=str(reading or ""),
    )


def _map_offsets_to_x(cells: tuple[Cell, ...]) -> dict[int, float]:
    """Return the x of each boundary of either list. A marked argument is widened for its name."""
    boundaries = sorted({0, *(edge for cell in cells for edge in (cell.arg.offset, cell.arg.end))})
    spans = {start: min(end - start, _MAX_SPAN_BYTES) for start, end in pairwise(boundaries)}
    page_scale = _PAGE_PIXELS / max(1, sum(spans.values()))
    per_byte = max(_MIN_PIXELS_PER_BYTE, min(_MAX_PIXELS_PER_BYTE, page_scale))
    widths = {start: length * per_byte for start, length in spans.items()}
    for cell in cells:
        if cell.mark is not Mark.NONE and cell.arg.offset in widths:
            letters = min(len(_format_label(cell)), _MAX_MARKED_LABEL_LENGTH)
            label_width = letters * _PIXELS_PER_LETTER + 2 * _PADDING
            widths[cell.arg.offset] = max(widths[cell.arg.offset], label_width)
    positions = (round(x, 1) for x in accumulate(widths.values(), initial=0.0))
    return dict(zip(boundaries, positions, strict=True))


def _format_label(cell: Cell) -> str:
    return cell.mark.value.strip() + escape_unprintable(cell.arg.name or "").rpartition(".")[2]


def _build_box(cell: Cell, offset_to_x: dict[int, float], misread: bool) -> Box:
    arg, label = cell.arg, _format_label(cell)
    width = round(offset_to_x[arg.end] - offset_to_x[arg.offset], 1)
    letters = int((width - _PADDING) / _PIXELS_PER_LETTER)
    if len(label) > letters:
        label = label[: letters - 1] + "\u2026" if letters > 3 else ""
    change = "" if cell.mark is Mark.NONE else cell.mark.name.lower()
    notes = [describe_arg_shape(arg), f"offset {arg.offset}", change]
    return Box(
        x=offset_to_x[arg.offset],
        width=width,
        label=label,
        tooltip=f"{arg.name or '(unnamed)'}: {', '.join(filter(None, notes))}",
        classes=" ".join(filter(None, ["arg", arg.kind.value, change, "misread" * misread])),
    )


def _iter_ticks(offset_to_x: dict[int, float]) -> Iterator[tuple[float, int]]:
    next_free_x = 0.0
    for offset, x in offset_to_x.items():
        if x >= next_free_x:
            yield x, offset
            next_free_x = x + _PIXELS_PER_TICK
