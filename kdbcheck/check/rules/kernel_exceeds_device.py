"""Report a kernel that needs more than its device has."""

from collections.abc import Iterator

from kdbcheck.check.rules.contexts import BinaryContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict


def check_binary(context: BinaryContext) -> Iterator[Finding]:
    for kernel, processor, excess in context.excesses:
        if excess.fatal:
            yield RULE.build_finding(
                f"The {excess.capability} of `{kernel}` is {excess.needed}, "
                f"and {processor} allows {excess.available}.",
                cause=f"a kernel's {excess.capability} is not one that {processor} allows",
                kernel=kernel,
            )


RULE = Rule(
    id="kernel-exceeds-device",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    verdict=Verdict.STALE,
    summary="A kernel needs a capability that its device lacks",
    explanation=(
        "The kernel's wavefront size, LDS, scratch memory or required work-group size is beyond "
        "its processor. A row is loaded and replaced as a whole, so every kernel in it is "
        "checked, launched or not, and the finding names the kernel and the capability. "
        "docs/reference/targets.md lists the limits."
    ),
    advice=(
        "Rebuild the row for this device. If the new build needs as much, the kernel's source or "
        "its tuning must change."
    ),
    check_binary=check_binary,
)
