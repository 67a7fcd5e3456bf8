"""Format verdict counts, rows, depths and source locations for all report formats."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from kdbcheck.model.location import Location
from kdbcheck.model.results.depth import Depth, RecompileOutcome
from kdbcheck.model.results.finding import Verdict
from kdbcheck.model.results.scan import FileResult, RowResult
from kdbcheck.support.text_format import format_count, format_list, format_truncated_list

_MAX_IDS = 12
_RECOMPILE_LABELS = {
    RecompileOutcome.IDENTICAL: "identical",
    RecompileOutcome.DIFFERENT: "different",
    RecompileOutcome.CODE_NOT_COMPARED: (
        "with the same kernels from another compiler (code not compared)"
    ),
    RecompileOutcome.NOT_BUILT: "not built",
    RecompileOutcome.SKIPPED: "ruled out by reading",
}


def format_row_summary(summary: Counter[Verdict]) -> str:
    """Count rows and their verdicts: `323 rows: 321 compatible, 2 stale`."""
    return ": ".join(
        filter(None, [format_count(summary.total(), "row"), format_verdict_counts(summary)])
    )


def format_verdict_counts(summary: Counter[Verdict]) -> str:
    """List the verdicts that occur: `321 compatible, 2 stale`."""
    return ", ".join(
        f"{summary[verdict]:,} {verdict.value}" for verdict in Verdict if summary[verdict]
    )


def format_locations(locations: Iterable[Location], limit: int = 6) -> list[str]:
    """Format source `locations`, with one `path:12, 40` for each file."""
    return [
        f"{path}:{format_truncated_list([location.line for location in group], limit)}"
        for path, group in groupby(sorted(set(locations)), key=lambda location: location.path)
    ]


def format_rows(rows: Sequence[RowResult]) -> str:
    """Name rows with their files: `rows 78 and 81 (naive_conv.cpp.o)`."""
    files = format_list(list(dict.fromkeys(row.kernel_file for row in rows)), 2)
    ids = format_list([str(row.id) for row in rows], _MAX_IDS)
    return f"{'row' if len(rows) == 1 else 'rows'} {ids} ({files})"


def describe_depth(file: FileResult) -> str:
    """Describe what the rows were compared with, and the outcomes of any recompilation."""
    if file.depth is Depth.RUN:
        return "run: the keys and launches of this run; other rows were not checked"
    if (recompilation := file.recompilation) is None:
        return "read: arguments, names and keys; no code was compared"
    counts = (
        (recompilation.count_rows(outcome), label) for outcome, label in _RECOMPILE_LABELS.items()
    )
    summary = ", ".join(f"{count:,} {label}" for count, label in counts if count)
    return f"recompile: {summary or 'no rows'}"
