"""Report a harmless difference between a launch and an up-to-date kernel."""

from collections.abc import Iterator

from kdbcheck.check.matching.model import Classification, MatchResult
from kdbcheck.check.rules.launch_messages import (
    build_mismatch_finding,
    describe_host_difference,
    describe_signature_sizes,
)
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity


def check_launches(result: MatchResult) -> Iterator[Finding]:
    for mismatch in result.filter_mismatches(Classification.TOLERATED):
        change = describe_host_difference(mismatch.takes, mismatch.launch.signature)
        message = (
            f"{describe_signature_sizes(mismatch)}: {change}. The kernel is as its source says, "
            f"and the host fills "
            "each of its arguments."
        )
        yield build_mismatch_finding(RULE, mismatch, message, cause=change)


RULE = Rule(
    id="tolerated-mismatch",
    severity=Severity.WARNING,
    remedy=Remedy.NONE,
    summary="The host and an up-to-date kernel differ in a way that does no harm",
    explanation=(
        "The cached kernel agrees with today's kernel source, and the host differs from both in "
        "one of the ways that MIOpen relies on: extra values at the end, a narrower integer "
        "followed by zero padding, a wider one whose extra bytes fall in padding, an integer for "
        "a pointer, a member in the padding of the kernel's struct, or values in slots that an "
        "assembly kernel reserves. The row is compatible.\n\n"
        "Only padding between arguments is zeroed, so a narrower last argument is a mismatch. "
        "Assembly can read values that its metadata does not list, so there extra values leave a "
        "row undecided, unless `--built-from` shows that the code has not changed."
        "\n\n"
        "Without the kernel's source to vouch for the binary, the same difference is an "
        "`argument-mismatch`: an extra value at the end is just what a stale kernel looks like."
    ),
    advice=(
        "Nothing, for the KDB. In the source, check that the kernel is meant to ignore an extra "
        "value, and that a narrower integer is never negative."
    ),
    check_launches=check_launches,
)
