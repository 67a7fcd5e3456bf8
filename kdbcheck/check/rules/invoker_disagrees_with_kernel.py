"""Report a launch that does not match the kernel's own source."""

from collections.abc import Iterator
from dataclasses import replace

from kdbcheck.check.matching.model import (
    Classification,
    MatchResult,
    Mismatch,
    MissingKernel,
    MissingReason,
)
from kdbcheck.check.rules.launch_messages import (
    build_mismatch_finding,
    build_missing_kernel_finding,
    describe_consequence,
    describe_host_difference,
)
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict
from kdbcheck.model.signature import describe_changes, describe_size


def check_launches(result: MatchResult) -> Iterator[Finding]:
    yield from map(_report_argument_mismatch, result.filter_mismatches(Classification.SOURCE_BUG))
    yield from map(_report_undefined_name, result.filter_missing_kernels(MissingReason.UNDEFINED))
    yield from map(_report_missing_file, result.filter_missing_kernels(MissingReason.FILE))


def _report_argument_mismatch(mismatch: Mismatch) -> Finding:
    current = mismatch.current
    kernel_signature = current.signature if current and current.signature else mismatch.takes
    launch_signature = mismatch.launch.signature
    change = describe_host_difference(kernel_signature, launch_signature)
    location_suffix = f" ({current.source})" if current else ""
    option_suffix = f" with {mismatch.option}" if mismatch.option else ""
    rebuild_note = "A rebuild would not help."
    if mismatch.binary_agrees:
        rebuild_note = "The cached kernel fits the launch, but a rebuilt one would not."
    message = (
        f"`{mismatch.kernel}` takes {describe_size(kernel_signature)} in its own "
        f"source{location_suffix}{option_suffix}, "
        f"and the host passes {describe_size(launch_signature)}: "
        f"{change}.{describe_consequence(replace(mismatch, takes=kernel_signature))} {rebuild_note}"
    )
    finding = build_mismatch_finding(
        RULE, mismatch, message, cause=f"{change}, unlike the kernel's source"
    )
    return replace(finding, expected=kernel_signature) if mismatch.binary_agrees else finding


def _report_undefined_name(missing: MissingKernel) -> Finding:
    launch_signature, kernel_signature = missing.request.passes, missing.nearest_takes
    message = f"The host asks for `{missing.request.kernel}`, which the file does not define."
    if missing.nearest:
        message += f" The nearest name is `{missing.nearest}`"
        if (
            launch_signature
            and kernel_signature
            and describe_changes(kernel_signature, launch_signature)
        ):
            message += (
                f", which takes {describe_size(kernel_signature)} where the host passes "
                f"{describe_size(launch_signature)}: "
                f"{describe_host_difference(kernel_signature, launch_signature)}"
            )
        message += "."
    cause = "the host asks for a name that the kernel's source does not define"
    finding = build_missing_kernel_finding(
        RULE, missing, f"{message} A rebuild would not help.", cause
    )
    return replace(finding, cached=kernel_signature)


def _report_missing_file(missing: MissingKernel) -> Finding:
    message = (
        f"The host asks for `{missing.request.kernel}` from a file that is not in the source, "
        "so the launch works only where a cache still holds it."
    )
    return build_missing_kernel_finding(
        RULE, missing, message, "the host asks for a kernel file that is gone"
    )


RULE = Rule(
    id="invoker-disagrees-with-kernel",
    severity=Severity.ERROR,
    remedy=Remedy.FIX_SOURCE,
    verdict=Verdict.STALE,
    summary="The host and the kernel's own source disagree, so a rebuild would not help",
    explanation=(
        "The kernel's source, preprocessed with the row's options, takes other arguments than "
        "the host passes, or does not define the name that the host asks for. That includes an "
        "integer for a floating-point number or the reverse, and a kernel with no "
        '`extern "C"`. A freshly built '
        "row would fail in the same way. This is why a regenerated KDB can still fail the "
        "scan. The rule also fires on a row that still fits the host, since that row hides the "
        "fault from every test that finds it in the cache. The expected signature is then the "
        "source's.\n\n"
        "`kdbcheck contract` reports the rule with no KDB at all, as a lint of the tree. There it "
        "is a warning, which `--strict` makes an error, and it also covers launches that stop "
        "short or whose kernel file is gone."
    ),
    advice=(
        "Correct the launch at the line shown, or the kernel's parameters. If the kernel "
        "changes, rename its file or regenerate its rows."
    ),
    check_launches=check_launches,
)
