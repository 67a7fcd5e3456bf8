"""The text report of `merge`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from kdbcheck.model.results.finding import Verdict
from kdbcheck.report.phrases import format_row_summary, format_rows
from kdbcheck.support.grouping import group_by
from kdbcheck.support.text_format import format_count
from kdbcheck.tools.merge.run import MergeResult


def format_warnings(result: MergeResult) -> Iterator[str]:
    for conflict in result.conflicts:
        yield (
            f"{conflict.earlier} and {conflict.later} hold different binaries for "
            f"{conflict.kernel_file} "
            f"with the options '{conflict.options}'. The later file's was taken."
        )


def format_notes(result: MergeResult) -> Iterator[str]:
    if result.is_checked:
        yield from dict.fromkeys(note for scan in result.scans for note in scan.host_notes)
    else:
        yield "No host was given, so stale rows were not looked for."
    groups = group_by(result.left_out, lambda pair: (pair[0], pair[1].verdict))
    for (path, verdict), pairs in groups.items():
        yield f"Left out {format_rows([row for _, row in pairs])} of {path}: {verdict.value}."
    if result.is_checked and (undecided := result.kept[Verdict.UNDECIDED]):
        rows = format_count(undecided, "undecided row")
        yield f"Kept {rows}, which may be stale; `kdbcheck scan` of the new file says why."


def format_summary(result: MergeResult, output: Path) -> Iterator[str]:
    inputs = format_count(len(result.scans), "file")
    if result.is_checked:
        yield f"Checked {inputs} against {result.scans[0].host}."
    if result.left_out:
        yield f"Left out {format_row_summary(Counter(row.verdict for _, row in result.left_out))}."
    if result.conflicts:
        keys = {(conflict.kernel_file, conflict.options) for conflict in result.conflicts}
        yield f"{format_count(len(keys), 'key')} had different binaries."
    rows = (
        format_row_summary(result.kept)
        if result.is_checked
        else format_count(result.kept.total(), "row")
    )
    yield f"Wrote {output} from {inputs}, with {rows}."
