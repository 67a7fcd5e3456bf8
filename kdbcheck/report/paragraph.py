"""One group of findings, explained in text."""

import re
import sys
from collections.abc import Iterator

from kdbcheck.model.results.finding import Acceptance, Severity
from kdbcheck.model.signature.describe import describe_size
from kdbcheck.report.groups import FindingGroup, Variant
from kdbcheck.report.layout import compare_layouts
from kdbcheck.report.layout_table import draw_layout
from kdbcheck.report.model import ACCEPTED, Report
from kdbcheck.report.phrases import format_locations
from kdbcheck.report.remedy import build_advice
from kdbcheck.support.page import Page, Span
from kdbcheck.support.text_format import (
    find_common_pattern,
    format_count,
    format_sentence,
    format_truncated_list,
)

_SENTENCE_BREAK = re.compile(r"(?<=\.) (?=[A-Z])")
_LEVEL_STYLES = {
    Severity.ERROR.value: "bold red",
    Severity.UNDECIDED.value: "bold magenta",
    Severity.WARNING.value: "bold yellow",
    ACCEPTED: "bold blue",
}
_MAX_MESSAGES = 8
_MAX_VARIANTS = 3
_MAX_FILES = 6
_MAX_LINES = 6
_MAX_ROWS = 12


def write_paragraph(
    page: Page, report: Report, group: FindingGroup, show_layouts: bool = True
) -> None:
    level = report.get_level(group.example)
    page.add_paragraph(group.title, "bold", prefix=format_level_tag(level, group.example.rule))
    harmless = report.is_harmless(group) and not report.verbose
    for message in explain_group(group, report.verbose):
        for text in [message] if harmless else _SENTENCE_BREAK.split(message):
            page.add_paragraph(text, indent=2)
    if show_layouts and not (harmless or group.example.accepted):
        for variant in group.variants[: None if report.verbose else 1]:
            _draw_variant(page, report, variant)
    for label, text in (
        _iter_location_fields(report, group) if harmless else iter_group_fields(report, group)
    ):
        page.add_field(label, text)
    for index, advice in enumerate(build_advice(report, group)):
        page.add_field("" if index else "remedy", advice.text)
        for command in advice.commands:
            page.add_command(command)


def format_level_tag(level: str, rule: str) -> Span:
    """Return the styled start of a paragraph, such as `error[argument-mismatch] `."""
    return f"{level}: " if level == rule else f"{level}[{rule}] ", _LEVEL_STYLES[level]


def format_unstyled_paragraph(report: Report, group: FindingGroup) -> str:
    page = Page()
    write_paragraph(page, report, group)
    return str(page)


def format_brief_lines(report: Report, group: FindingGroup) -> list[str]:
    """Return the paragraph without layout tables, for viewers that wrap in a proportional font."""
    lines = [" ".join(explain_group(group))]
    lines += [
        f"{label}: {text}" if label else text for label, text in iter_group_fields(report, group)
    ]
    for advice in build_advice(report, group):
        lines += [advice.text, *advice.shell_lines]
    return lines


def explain_group(group: FindingGroup, verbose: bool = False) -> list[str]:
    """Return one representative message for a group with rows or kernels, else each message."""
    if not group.rows and not group.kernels:
        messages = list(dict.fromkeys(finding.message for finding in group.findings))
        shown = messages if verbose else messages[:_MAX_MESSAGES]
        omitted_count = len(messages) - len(shown)
        return [
            *map(format_sentence, shown),
            *([f"And {omitted_count:,} more like these."] if omitted_count else []),
        ]
    return [format_sentence(group.example.message)]


def iter_group_fields(report: Report, group: FindingGroup) -> Iterator[tuple[str, str]]:
    """Yield a group's kernels, files, rows and sources. A label that would repeat is empty."""
    kernels, files = (
        names if report.verbose else _abbreviate_names(names)
        for names in (group.kernels, group.kernel_files)
    )
    yield from _attach_label("kernels" if len(group.kernels) > 1 else "kernel", kernels)
    yield from _attach_label("also", _describe_other_variants(report, group))
    yield from _attach_label("files" if len(group.kernel_files) > 1 else "file", files)
    yield from _iter_location_fields(report, group)


def _iter_location_fields(report: Report, group: FindingGroup) -> Iterator[tuple[str, str]]:
    sources = format_locations(group.sources, _get_item_limit(report, _MAX_LINES))
    yield from _attach_label(_choose_rows_label(group), _format_row_ids(report, group))
    yield from _attach_label("source", _truncate_lines(report, sources, "file"))
    yield from _attach_label("accepted", _format_acceptance(group.example.accepted))


def _attach_label(label: str, texts: list[str]) -> Iterator[tuple[str, str]]:
    return (("" if index else label, text) for index, text in enumerate(texts))


def _get_item_limit(report: Report, default: int) -> int:
    return sys.maxsize if report.verbose else default


def format_layout_titles(report: Report, variant: Variant) -> tuple[str, str]:
    cached, expected = report.sides
    return (
        f"{cached}: {describe_size(variant.cached)}",
        f"{expected}: {describe_size(variant.expected)}",
    )


def _draw_variant(page: Page, report: Report, variant: Variant) -> None:
    layout = compare_layouts(variant.cached, variant.expected)
    if layout.differs:
        page.add_blank_line()
        draw_layout(page, layout, format_layout_titles(report, variant), verbose=report.verbose)
        page.add_blank_line()


def _abbreviate_names(names: list[str]) -> list[str]:
    if len(names) <= 3:
        return names
    pattern = find_common_pattern(names)
    return [f"{pattern} ({len(names):,})" if pattern else format_truncated_list(names, 3)]


def _describe_other_variants(report: Report, group: FindingGroup) -> list[str]:
    cached, expected = report.sides
    limit = _get_item_limit(report, _MAX_VARIANTS)
    texts = [
        f"{format_count(variant.kernels, 'kernel')} like {variant.example.kernel}: "
        f"{describe_size(variant.cached)} {cached}, {describe_size(variant.expected)} {expected}"
        for variant in group.variants[1:][:limit]
    ]
    if (omitted_count := len(group.variants) - 1 - limit) > 0:
        texts.append(f"and {format_count(omitted_count, 'more layout')}")
    return texts


def _choose_rows_label(group: FindingGroup) -> str:
    return {0: "in", 1: "row"}.get(sum(map(len, group.rows.values())), "rows")


def _format_row_ids(report: Report, group: FindingGroup) -> list[str]:
    limit = _get_item_limit(report, _MAX_ROWS)
    if len(report.result.files) == 1:
        return [format_truncated_list(rows, limit) for rows in group.rows.values()]
    texts = [
        f"{format_truncated_list(rows, limit // 2)} of {path}" for path, rows in group.rows.items()
    ]
    return _truncate_lines(report, texts or list(filter(None, group.by_file)), "database")


def _truncate_lines(report: Report, texts: list[str], noun: str) -> list[str]:
    if report.verbose or len(texts) <= _MAX_FILES + 1:
        return texts
    return [*texts[:_MAX_FILES], f"and {format_count(len(texts) - _MAX_FILES, f'more {noun}')}"]


def _format_acceptance(acceptance: Acceptance | None) -> list[str]:
    if acceptance is None:
        return []
    return [acceptance.reason + (f" (until {acceptance.expires})" if acceptance.expires else "")]
