"""Report metadata that exceeds a device's limits without stopping a launch."""

from collections.abc import Iterator

from kdbcheck.check.rules.contexts import BinaryContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity


def check_binary(context: BinaryContext) -> Iterator[Finding]:
    for kernel, processor, excess in context.excesses:
        if not excess.fatal:
            yield RULE.build_finding(
                f"The metadata gives the {excess.capability} of `{kernel}` as {excess.needed}, "
                f"and {processor} allows {excess.available}.",
                cause=f"a kernel's stated {excess.capability} is more than {processor} allows",
                kernel=kernel,
            )


RULE = Rule(
    id="implausible-metadata",
    severity=Severity.WARNING,
    remedy=Remedy.REVIEW,
    summary="A kernel's metadata states more registers or work-items than its device has",
    explanation=(
        "Assembly kernels write their metadata by hand. The hardware takes its register count "
        "from the kernel descriptor, and the largest work-group is only a bound on launches, so "
        "such a kernel may run. The figure still suggests that it was meant for another device."
    ),
    advice="Check the kernel's metadata block, and the processor that it was written for.",
    check_binary=check_binary,
)
