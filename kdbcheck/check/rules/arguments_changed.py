"""Report a kernel whose arguments changed between two versions."""

from collections.abc import Iterable

from kdbcheck.check.changes.model import ChangeKind
from kdbcheck.check.rules.change_messages import (
    REBUILD_OLD_ROWS_ADVICE,
    find_changes_hidden_in_binary,
)
from kdbcheck.check.rules.contexts import RowContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict

_KINDS = (ChangeKind.RETYPED, ChangeKind.CHANGED)


def check_row(context: RowContext) -> Iterable[Finding]:
    return find_changes_hidden_in_binary(RULE, context, *_KINDS)


RULE = Rule(
    id="arguments-changed",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    verdict=Verdict.STALE,
    summary="A kernel keeps its file and name while its arguments change",
    explanation=(
        "Rows are found by file and compile options, and kernels by name. After such a change, "
        "every KDB and user cache still hands out the old kernel, which then reads the wrong "
        "bytes. `kdbcheck diff` reports it between two revisions, contracts or KDBs. A change of "
        "the host alone counts when the unchanged kernel no longer gets what it reads: then make "
        "the two agree again. The members of a struct count as arguments.\n\n"
        "`scan --built-from` reports those that a binary does not show: a change inside a struct "
        "that keeps its size, an argument that goes from integer to floating point or back, and "
        "values appended for assembly whose code changed with them."
    ),
    advice=REBUILD_OLD_ROWS_ADVICE,
    needs_built_from=True,
    check_row=check_row,
)
