"""Report a launch whose workgroup size is invalid for the binary."""

from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Remedy, Severity

RULE = Rule(
    id="bad-workgroup",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    summary="A launch's work-group does not suit the loaded binary",
    explanation=(
        "In `dry-run`, a launch has a size of 0, which HIP refuses. Or its work-group has another "
        "shape than the binary requires, so the kernel may compute its indices wrongly."
    ),
    advice=("For a binary from the KDB, rebuild its row. Otherwise report the launch to MIOpen."),
)
