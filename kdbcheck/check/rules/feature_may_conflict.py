"""Report code whose xnack or sramecc setting some devices may reject."""

from collections.abc import Iterator

from kdbcheck.check.rules.contexts import BinaryContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.kdb.codeobject.model import CodeObject, Feature
from kdbcheck.kdb.targets.device import Device
from kdbcheck.kdb.targets.loading import (
    find_feature_conflicts,
    has_strict_features,
    is_isa_compatible,
)
from kdbcheck.model.processors import PROCESSORS
from kdbcheck.model.results.finding import Finding, Remedy, Severity


def check_binary(context: BinaryContext) -> Iterator[Finding]:
    device = context.device
    if device is None:
        return
    for code in context.loaded:
        if not has_strict_features(code) and is_isa_compatible(code.target, device):
            yield from _report_ambiguous_bits(code, device)
    if any(not _excludes_sramecc_devices(code, device) for code in context.loaded):
        return
    # A user's cache was compiled on the device that reads it, whatever its setting.
    if context.loaded and not context.scan.path.lower().endswith((".ukdb", ".ukdb.bz2")):
        yield RULE.build_finding(
            f"The code is built for {context.loaded[0].target}, and a {device.processor} with "
            "sramecc on asks for the same row and cannot load it.",
            cause="the code loads only with sramecc off",
        )


def _report_ambiguous_bits(code: CodeObject, device: Device) -> Iterator[Finding]:
    for feature, setting in find_feature_conflicts(code.target, device):
        marked, actual = ("off", "on") if setting.on else ("on", "off")
        yield RULE.build_finding(
            f"The v{code.version} code object is marked {feature} {marked}, but by "
            f"{setting.origin} it is loaded on devices with {feature} {actual}.",
            cause=f"an old code object is marked {feature} {marked} and the device has it {actual}",
        )


def _excludes_sramecc_devices(code: CodeObject, device: Device) -> bool:
    processor = PROCESSORS.get(device.processor)
    if code.target.sramecc is not Feature.OFF or device.sramecc or processor is None:
        return False
    return processor.sramecc and bool(is_isa_compatible(code.target, device))


RULE = Rule(
    id="feature-may-conflict",
    severity=Severity.WARNING,
    remedy=Remedy.REGENERATE,
    summary="Some devices that ask for the row may refuse its xnack or sramecc setting",
    explanation=(
        "Code objects v2 and v3 have one bit for each feature, so code built for either setting "
        "is marked as on. A mark that disagrees with the device is a warning for them.\n\n"
        "Neither a file's name nor a usual key says whether a device has sramecc on. Shipped "
        "databases are built for sramecc on, so a system KDB's row that needs it off gets a "
        "warning. A user cache was compiled on its own device and gets none."
    ),
    advice="Rebuild the row as code object v4 or later, with no sign for that feature.",
    check_binary=check_binary,
)
