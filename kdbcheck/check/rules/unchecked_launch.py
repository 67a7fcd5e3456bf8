"""Report a launch that could not be checked against its binary."""

from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Remedy, Severity

RULE = Rule(
    id="unchecked-launch",
    severity=Severity.UNDECIDED,
    remedy=Remedy.REVIEW,
    summary="A launch could not be held to its binary",
    explanation=(
        "In `dry-run`, the binary does not state the kernel's arguments. Or a launch passes more "
        "or fewer bytes than a binary from the KDB reads, and the library's source could not be "
        "read to show that this is meant."
    ),
    advice=("Run without `--kdb`. If a fresh binary takes the same arguments, the row is sound."),
)
