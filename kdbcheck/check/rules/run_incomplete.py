"""Report a dry run that did not complete."""

from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Remedy, Severity

RULE = Rule(
    id="run-incomplete",
    severity=Severity.UNDECIDED,
    remedy=Remedy.REVIEW,
    summary="The run did not show all that the program does",
    explanation=(
        "The program crashed, hung, exited with an error or launched nothing, or part of what it "
        "did could not be followed. What was recorded until then is checked and reported. A "
        "program that verifies its results fails here, since the device computes nothing."
    ),
    advice=(
        "Read the program's own output. Switch off its checks of results, as `MIOpenDriver -V 0` "
        "does."
    ),
)
