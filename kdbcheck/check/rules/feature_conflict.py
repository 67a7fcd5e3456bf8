"""Report code that needs another xnack or sramecc setting than its device has."""

from collections.abc import Iterator

from kdbcheck.check.rules.contexts import BinaryContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.kdb.targets.loading import (
    find_feature_conflicts,
    has_strict_features,
    is_isa_compatible,
)
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict


def check_binary(context: BinaryContext) -> Iterator[Finding]:
    device = context.device
    if device is None:
        return
    for code in context.loaded:
        if not (has_strict_features(code) and is_isa_compatible(code.target, device)):
            continue
        for feature, setting in find_feature_conflicts(code.target, device):
            needed, actual = ("off", "on") if setting.on else ("on", "off")
            yield RULE.build_finding(
                f"The code is built for {code.target} and needs {feature} {needed}, but by "
                f"{setting.origin} it is loaded on devices with {feature} {actual}.",
                cause=f"the code needs {feature} {needed} and the device has it {actual}",
            )


RULE = Rule(
    id="feature-conflict",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    verdict=Verdict.STALE,
    summary="The code needs xnack or sramecc one way, and the device has it the other way",
    explanation=(
        "Code built with `xnack+`, `xnack-`, `sramecc+` or `sramecc-` loads only on a device with "
        "that setting; code built with neither sign loads on both. The device's setting comes "
        "from the features in the row's `-mcpu` and from the file's name: a device with xnack on "
        "opens only files with `_xnack` in their name, and any other device only those without."
    ),
    advice="Build the row for the device's setting with `kdbcheck rebuild`, or prune it.",
    check_binary=check_binary,
)
