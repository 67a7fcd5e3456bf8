"""Report a kernel whose arguments were reordered between two versions."""

from collections.abc import Iterable

from kdbcheck.check.changes.model import ChangeKind
from kdbcheck.check.rules.change_messages import (
    REBUILD_OLD_ROWS_ADVICE,
    find_changes_hidden_in_binary,
)
from kdbcheck.check.rules.contexts import RowContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict


def check_row(context: RowContext) -> Iterable[Finding]:
    return find_changes_hidden_in_binary(RULE, context, ChangeKind.REORDERED)


RULE = Rule(
    id="arguments-reordered",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    verdict=Verdict.STALE,
    summary="A kernel keeps its file and name while arguments of one size change places",
    explanation=(
        "Two pointers or two integers that change places leave every offset and size as it was, "
        "so no binary shows it, and a cached kernel takes one for the other. `kdbcheck diff` and "
        "`scan --built-from` see it by comparing two sources: the names of the kernel's "
        "parameters, and of the values that the host passes, stand in each other's places. "
        "The members of a struct count as arguments, and a renaming is not a reordering. If only "
        "one side changed, make the two agree again."
    ),
    advice=REBUILD_OLD_ROWS_ADVICE,
    needs_built_from=True,
    check_row=check_row,
)
