"""Report code that is built for another processor than the row's."""

from collections.abc import Iterator

from kdbcheck.check.rules.contexts import BinaryContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.kdb.targets.loading import is_generic, is_isa_compatible
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict


def check_binary(context: BinaryContext) -> Iterator[Finding]:
    device = context.device
    if device is None:
        return
    for code in context.loaded:
        if is_isa_compatible(code.target, device) is False:
            code_processor = code.target.processor
            uncovered = (
                f", which {code_processor} does not cover" if is_generic(code.target) else ""
            )
            yield RULE.build_finding(
                f"The code is built for {code_processor}, but {device.origin} says "
                f"{device.processor}{uncovered}.",
                cause=f"code for {code_processor} is stored for {device.processor}",
            )


RULE = Rule(
    id="wrong-isa",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    verdict=Verdict.STALE,
    summary="The code is built for another processor than the one that asks for the row",
    explanation=(
        "MIOpen asks for a row with `-mcpu=` and the device's name, and hands the blob to the "
        "runtime unexamined. The runtime refuses code for any other processor, and MIOpen fails "
        "with `Failed loading module` rather than compiling the kernel.\n\n"
        "A row with no `-mcpu` is checked against the file's name. Code for a generic target, "
        "such as gfx11-generic, fits each processor of its family."
    ),
    advice="Build the row for the right processor with `kdbcheck rebuild`, or prune it.",
    check_binary=check_binary,
)
