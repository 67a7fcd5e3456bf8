"""Report a key that the library looked up and that the KDB does not contain."""

from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Remedy, Severity

RULE = Rule(
    id="missing-row",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    summary="MIOpen asked for a row that the KDB lacks",
    explanation=(
        "In `dry-run --kdb`, the library looked this key up and missed, so on a user's machine it "
        "would stop to compile the kernel, or fail where there is no compiler. The finding names "
        "the problems that need the row. It is only a warning once `--save` has added the row."
    ),
    advice="Use the KDB that `dry-run --save NEW_KDB` writes, which has the missing rows added.",
)
