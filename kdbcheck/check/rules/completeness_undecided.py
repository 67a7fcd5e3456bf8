"""Report a part of a find-db that could not be checked against the KDB."""

from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Remedy, Severity

RULE = Rule(
    id="completeness-undecided",
    severity=Severity.UNDECIDED,
    remedy=Remedy.REVIEW,
    summary="Whether the KDB has the rows that a find-db needs is not known",
    explanation=(
        "In `scan --find-db`, a solver could not be tied to its kernel files, a line of the "
        "find-db could not be read, no find-db is for the KDB's architecture, or the host does "
        "not list its solvers."
    ),
    advice=(
        "Give the `--source` that the find-db ships with. `kdbcheck dry-run --problems FIND_DB "
        "--kdb KDB` asks the library itself."
    ),
)
