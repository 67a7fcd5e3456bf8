"""Report an entry of the accept list that matches no finding. `Acceptor` detects it."""

from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Remedy, Severity

RULE = Rule(
    id="accept-unmatched",
    severity=Severity.WARNING,
    remedy=Remedy.REVIEW,
    summary="An entry of the accept list matches no finding",
    explanation=(
        "The fault that the entry accepts has been mended, or the entry misspells its kernel. "
        "Left in the list, it would hide the same fault if that came back."
    ),
    advice="Remove the entry, or correct its `kernel` and `kernel_file`.",
)
