"""Two layouts side by side in text, one line per byte offset."""

from itertools import groupby

from kdbcheck.report.layout import Cell, LayoutComparison, LayoutLine, Mark, describe_arg_shape
from kdbcheck.support.page import Page, Span, measure_width, pad_or_truncate
from kdbcheck.support.text_format import format_count

_INDENT = " " * 4
_SHAPE_WIDTH = len("1024 bytes")
_MAX_LINES = 12
_CONTEXT_LINES = 1
_STYLES = {
    Mark.ADDED: "bold green",
    Mark.DROPPED: "bold red",
    Mark.CHANGED: "bold yellow",
    Mark.SWAPPED: "bold yellow",
}


def draw_layout(
    page: Page, layout: LayoutComparison, titles: tuple[str, str], verbose: bool = False
) -> None:
    """Draw the lines around each difference and collapse the rest, or all lines if `verbose`."""
    fixed_width = len(_INDENT) + len("offset") + 2 * (len("  + ") + 1 + _SHAPE_WIDTH)
    names = (measure_width(cell.arg.name or "") for cell in layout.cached + layout.expected)
    preferred_width = max(
        *names, *(len(title) - _SHAPE_WIDTH - 1 for title in titles), len("(unnamed)")
    )
    width = min(preferred_width, (page.width - fixed_width) // 2)
    headers = (f"    {pad_or_truncate(title, width + 1 + _SHAPE_WIDTH)}" for title in titles)
    page.add_line((f"{_INDENT}offset{''.join(headers)}".rstrip(), "bold"))
    shown = range(len(layout.lines)) if verbose else _select_visible_lines(layout)
    for visible, run in groupby(enumerate(layout.lines), key=lambda item: item[0] in shown):
        lines = [line for _, line in run]
        if visible or len(lines) == 1:
            for line in lines:
                cells = [
                    *_format_cell(line, line.cached, width),
                    *_format_cell(line, line.expected, width),
                ]
                page.add_line((f"{_INDENT}{line.offset:>6}", "dim"), *cells)
        else:
            page.add_paragraph(
                _summarize_collapsed_lines(lines), "dim", prefix=(f"{_INDENT}{'...':>6}    ", "dim")
            )
    if layout.marks:
        legend = ", ".join(f"{mark.value} {mark.name.lower()}" for mark in layout.marks)
        page.add_line((f"{_INDENT}{'':>6}    ({legend})", "dim"))


def _select_visible_lines(layout: LayoutComparison) -> set[int]:
    """Return the lines to show: those near a mark or the worst misread, else the first move."""
    misread = layout.reading.read.offset if layout.reading else None
    lines = list(enumerate(layout.lines))
    marked = [index for index, line in lines if line.marked] or [
        index for index, line in lines if _compute_shift(line)
    ][:1]
    near = {index + step for index in marked for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
    return {*sorted(near)[:_MAX_LINES], *(index for index, line in lines if line.offset == misread)}


def _summarize_collapsed_lines(lines: list[LayoutLine]) -> str:
    """Summarize the collapsed `lines`, so that no difference is silently hidden."""
    text = f"{len(lines)} more offsets, {lines[0].offset} to {lines[-1].offset}"
    if marked := sum(line.marked for line in lines):
        return f"{text}, with {format_count(marked, 'more difference')}"
    if len(shifts := set(map(_compute_shift, lines)) - {0}) == 1:
        return f"{text}, where arguments move by {format_count(abs(shifts.pop()), 'byte')}"
    return f"{text}, where arguments move" if shifts else text


def _compute_shift(line: LayoutLine) -> int:
    """Return how far the cached argument that starts on this line lies from its counterpart."""
    cell = line.cached
    if cell and cell.counterpart and line.is_start_of(cell):
        return cell.counterpart.offset - cell.arg.offset
    return 0


def _format_cell(line: LayoutLine, cell: Cell | None, width: int) -> list[Span]:
    if cell is None or not line.is_start_of(cell):
        return [("    " + pad_or_truncate("  |" if cell else "", width + 1 + _SHAPE_WIDTH), "dim")]
    style = _STYLES.get(cell.mark, "")
    name = pad_or_truncate(cell.arg.name or "(unnamed)", width)
    return [
        (f"  {cell.mark.value} {name} ", style),
        (pad_or_truncate(describe_arg_shape(cell.arg), _SHAPE_WIDTH), style or "dim"),
    ]
