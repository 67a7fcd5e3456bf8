"""Report a KDB with no rows."""

from collections.abc import Iterator

from kdbcheck.check.rules.contexts import FileContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity


def check_file(context: FileContext) -> Iterator[Finding]:
    if context.complete and not context.rows:
        yield RULE.build_finding(
            "The database has no rows, so nothing was checked and MIOpen compiles every kernel.",
            cause="the database has no rows",
        )


RULE = Rule(
    id="empty-database",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    summary="A kernel database has no rows",
    explanation=(
        "An export that failed leaves a valid database with an empty table. No row in it is "
        "stale, but a gate must not pass it."
    ),
    advice=(
        "Build or export the KDB again. An empty user cache does no harm: leave it out of the "
        "scan. If the file was copied while in use, copy its `-wal` file along with it."
    ),
    check_file=check_file,
)
