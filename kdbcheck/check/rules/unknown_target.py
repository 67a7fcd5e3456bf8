"""Report code whose processor or format kdbcheck does not know."""

from collections.abc import Iterator

from kdbcheck.check.rules.contexts import BinaryContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.kdb.targets.loading import is_isa_compatible
from kdbcheck.kdb.targets.runtimes import NEWEST_KNOWN_CODE_OBJECT, find_runtime
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict


def check_binary(context: BinaryContext) -> Iterator[Finding]:
    if context.binary.has_spirv and not context.loaded:
        yield RULE.build_finding(
            "The row's code for this device is SPIR-V, which the runtime compiles as it loads "
            "it, and whose kernels kdbcheck does not read.",
            cause="the code is SPIR-V",
        )
    for code in context.loaded:
        if context.device and is_isa_compatible(code.target, context.device) is None:
            cause = (
                f"it is not known whether {context.device.processor} runs code for {code.target}"
            )
            yield RULE.build_finding(f"{cause.capitalize()}.", cause=cause)
        # A known runtime rejects such an object, which `code-object-version` reports.
        if code.version > NEWEST_KNOWN_CODE_OBJECT and not find_runtime(context.scan.host.rocm):
            cause = f"code object v{code.version} is newer than any that kdbcheck knows"
            yield RULE.build_finding(f"{cause.capitalize()}.", cause=cause)


RULE = Rule(
    id="unknown-target",
    severity=Severity.UNDECIDED,
    remedy=Remedy.REVIEW,
    verdict=Verdict.UNDECIDED,
    summary="The code's processor or format is newer than kdbcheck's tables",
    explanation=(
        "The ELF header names a processor or a code object version that kdbcheck does not know, "
        "or the code is for a generic target and the device's family is not known. Whether the "
        "device loads it cannot be told, so the row does not pass. Nor does one that has only "
        "SPIR-V for the device."
    ),
    advice=(
        "Update kdbcheck, or compare `llvm-readelf --file-header` of the blob with the device. "
        "For SPIR-V, build the row for the device's own processor."
    ),
    check_binary=check_binary,
)
