"""The rows as data for the page's script, which shows one page of them at a time.

Each distinct token is stored once: the options of 100,000 rows are long and share most tokens.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from kdbcheck.model.results.finding import Verdict
from kdbcheck.report.family import get_kernel_family
from kdbcheck.report.groups import FindingGroup
from kdbcheck.report.model import Report
from kdbcheck.support.escape import escape_unprintable
from kdbcheck.support.grouping import group_by

_ITEMS_PER_CHUNK = 2000


class _InternTable[Key](dict[Key, int]):
    """A table that assigns each distinct key an index on its first lookup."""

    def __missing__(self, key: Key) -> int:
        self[key] = len(self)
        return self[key]


_TokenTable = _InternTable[str]
_KernelListTable = _InternTable[tuple[str, ...]]


def count_listed_items(report: Report) -> dict[str, int]:
    """Count the rows by verdict, or the changes of a diff by their verb."""
    if report.changes:
        return Counter(sorted(change.verb for change in report.changes))
    return {verdict.value: report.summary[verdict] for verdict in Verdict}


def stream_page_data(report: Report) -> Iterator[str]:
    """Yield the page's data, one JSON object, in chunks. `page.js` names a row's fields."""
    tokens, kernels = _TokenTable(), _KernelListTable()
    rows = _serialize_changes if report.changes else _serialize_rows
    yield "{"
    # Each array fills the tables of those after it.
    yield from _stream_array_member(
        "files", (escape_unprintable(file.path) for file in report.result.files)
    )
    yield from _stream_array_member("verdicts", count_listed_items(report))
    yield from _stream_array_member("rows", rows(report, tokens, kernels))
    yield from _stream_array_member(
        "groups", (_serialize_group(report, group, tokens) for group in report.groups)
    )
    yield from _stream_array_member(
        "kernels", ([tokens[name] for name in names] for names in kernels)
    )
    yield from _stream_array_member("words", map(escape_unprintable, tokens), end="}")


def _stream_array_member(name: str, items: Iterable[object], end: str = ",") -> Iterator[str]:
    remaining, separator = iter(items), ""
    yield f'"{name}":['
    while chunk := list(islice(remaining, _ITEMS_PER_CHUNK)):
        yield separator + _encode_script_safe_json(chunk)[1:-1]
        separator = ","
    yield f"]{end}"


def _serialize_group(report: Report, group: FindingGroup, tokens: _TokenTable) -> dict[str, object]:
    return {
        "rule": group.findings[0].rule,
        # A group with rows is found through them.
        "kernels": []
        if group.rows and report.is_scan
        else [tokens[name] for name in group.kernels],
        "files": [n for n, file in enumerate(report.result.files) if file.path in group.by_file],
        "verdicts": sorted(
            {v.value for path in group.rows for v in report.get_group_verdicts(group, path)}
        ),
    }


def _serialize_rows(
    report: Report, tokens: _TokenTable, kernels: _KernelListTable
) -> Iterator[list[object]]:
    verdicts = {verdict: index for index, verdict in enumerate(Verdict)}
    for index, file in enumerate(report.result.files):
        groups = _index_groups_by_row(report.groups, file.path)
        # A finding may name a kernel that is missing from its row.
        findings_by_row = group_by(file.findings, lambda finding: finding.row)
        for row in file.rows:
            names = row.kernels
            if row.id in findings_by_row:
                in_findings = filter(None, (finding.kernel for finding in findings_by_row[row.id]))
                names = tuple(dict.fromkeys([*names, *in_findings]))
            yield [
                index,
                str(row.id),  # JavaScript's numbers have fewer bits than SQLite's.
                verdicts[row.verdict],
                *_serialize_key(row.kernel_file, row.options, tokens),
                groups.get(row.id, ()),
                kernels[names],
            ]


def _serialize_changes(
    report: Report, tokens: _TokenTable, kernels: _KernelListTable
) -> Iterator[list[object]]:
    """Yield a diff's changes in the shape of rows, so that one list serves both."""
    verbs = list(count_listed_items(report))
    groups = {
        (finding.rule, finding.kernel_file, finding.kernel): [index]
        for index, group in enumerate(report.groups)
        for finding in group.findings
    }
    for verb, kernel_file, kernel, options, finding in report.changes:
        yield [
            0,
            "",
            verbs.index(verb),
            *_serialize_key(kernel_file, options, tokens),
            groups[finding.rule, finding.kernel_file, finding.kernel] if finding else (),
            kernels[(kernel,) if kernel else ()],
        ]


def _serialize_key(kernel_file: str, options: str, tokens: _TokenTable) -> list[object]:
    option_tokens = list(map(tokens.__getitem__, options.split(" ")))
    return [tokens[get_kernel_family(kernel_file)], tokens[kernel_file], option_tokens]


def _index_groups_by_row(groups: Sequence[FindingGroup], path: str) -> Mapping[int, list[int]]:
    by_row: dict[int, list[int]] = {}
    for index, group in enumerate(groups):
        for row in group.rows.get(path, ()):
            by_row.setdefault(row, []).append(index)
    return by_row


def _encode_script_safe_json(value: object) -> str:
    """Encode JSON with no `<`, so that nothing can close the enclosing script element."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
