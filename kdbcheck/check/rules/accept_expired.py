"""Report an expired entry of the accept list. `Acceptor` detects it."""

from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Remedy, Severity

RULE = Rule(
    id="accept-expired",
    severity=Severity.WARNING,
    remedy=Remedy.REVIEW,
    summary="An entry of the accept list has expired",
    explanation=(
        "An entry holds through the day that its `expires` names. After that it accepts "
        "nothing, and the findings that it covered count again."
    ),
    advice="Mend the findings and remove the entry, or give it a later date.",
)
