"""Render the page's template."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import jinja2
from markupsafe import Markup, escape

from kdbcheck.model.results.finding import Verdict
from kdbcheck.model.results.scan import FileResult
from kdbcheck.report.family import get_kernel_family
from kdbcheck.report.formats.html.rows import count_listed_items, stream_page_data
from kdbcheck.report.formats.html.strips import build_strips
from kdbcheck.report.layout import compare_layouts, describe_arg_shape
from kdbcheck.report.model import (
    Report,
    count_verdicts_by_family,
    iter_assumptions,
    sum_verdict_counts,
)
from kdbcheck.report.paragraph import explain_group, format_layout_titles, iter_group_fields
from kdbcheck.report.remedy import build_advice
from kdbcheck.support.escape import escape_unprintable
from kdbcheck.support.text_format import format_count
from kdbcheck.support.version import __version__

_TEMPLATE_DIRECTORY = Path(__file__).parent
# Limits on the elements that a browser lays out at once. Rows have no limit.
_MAX_FAMILIES = 100
_MAX_CARDS = 300
_MAX_DETAILED_CARDS = 50  # with every layout, and its table


@dataclass(frozen=True)
class _Overview:
    file: FileResult
    summary: Counter[Verdict]
    families: list[tuple[str, Counter[Verdict]]]  # those with faults first
    families_left_out: int


def write(report: Report, stream: TextIO) -> None:
    style, script = (
        _TEMPLATE_DIRECTORY.joinpath(name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    overviews = [_build_overview(file) for file in report.result.files]
    cards = report.groups[:_MAX_CARDS]
    families = {family for overview in overviews for family, _ in overview.families}
    families |= {get_kernel_family(change.kernel_file) for change in report.changes}
    chunks = _load_template().generate(
        report=report,
        overviews=overviews,
        families=sorted(families | {group.family for group in cards}),
        cards=cards,
        listed_counts=count_listed_items(report),
        data=map(Markup, stream_page_data(report)),
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; style-src {_compute_csp_hash(style)}; script-src "
        f"{_compute_csp_hash(script)}",
    )
    # In ASCII the page is right whatever the encoding of standard output.
    stream.writelines(chunk.encode("ascii", "xmlcharrefreplace").decode() for chunk in chunks)


def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATE_DIRECTORY),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    helpers = (
        build_advice,
        iter_assumptions,
        format_count,
        explain_group,
        iter_group_fields,
        compare_layouts,
        format_layout_titles,
    )
    drawing_helpers = (describe_arg_shape, compute_bar_segments, build_strips, sum_verdict_counts)
    environment.globals.update({helper.__name__: helper for helper in (*helpers, *drawing_helpers)})
    environment.globals.update(
        verdicts=list(Verdict), version=__version__, max_in_full=_MAX_DETAILED_CARDS
    )
    environment.filters.update(thousands="{:,}".format, with_code=_render_inline_code)
    return environment.get_template("page.html")


def compute_bar_segments(summary: Counter[Verdict]) -> Iterator[tuple[str, float, float]]:
    """Yield each verdict's start and length in a bar of 100. One row in 100,000 stays visible."""
    lengths = {key: max(summary[key] / summary.total(), 0.02) for key in Verdict if summary[key]}
    start = 0.0
    for verdict, length in lengths.items():
        share = 100 * length / sum(lengths.values())
        yield verdict.value, round(start, 2), round(share, 2)
        start += share


def _build_overview(file: FileResult) -> _Overview:
    def rank_family(item: tuple[str, Counter[Verdict]]) -> tuple[int, int, int]:
        counts = item[1]
        broken = counts[Verdict.STALE] + counts[Verdict.UNREADABLE]
        return -broken, counts[Verdict.COMPATIBLE] - counts.total(), -counts.total()

    families = sorted(count_verdicts_by_family(file).items(), key=rank_family)
    shown = families[:_MAX_FAMILIES]
    return _Overview(file, file.summary, shown, len(families) - len(shown))


def _as_text(value: object) -> object:
    return escape_unprintable(value) if type(value) is str else value


def _render_inline_code(text: str) -> Markup:
    """Escape `text`, and wrap its backquoted names in `<code>` elements."""
    parts = escape_unprintable(text).split("`")
    if len(parts) % 2 == 0:
        return escape(escape_unprintable(text))
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(part) if n % 2 else part for n, part in enumerate(parts))


def _compute_csp_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
