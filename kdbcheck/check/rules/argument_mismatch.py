"""Report a stale kernel: one that differs from its launch in a way that a rebuild fixes."""

from collections.abc import Iterator
from dataclasses import replace

from kdbcheck.check.matching.model import Classification, MatchResult, Mismatch
from kdbcheck.check.rules.launch_messages import (
    build_mismatch_finding,
    describe_consequence,
    describe_host_difference,
    describe_signature_sizes,
)
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict
from kdbcheck.model.signature import Signature
from kdbcheck.model.signature.model import cache_by_signature


def check_launches(result: MatchResult) -> Iterator[Finding]:
    for mismatch in map(_use_kernel_argument_names, result.filter_mismatches(Classification.STALE)):
        change = describe_host_difference(mismatch.takes, mismatch.launch.signature)
        message = (
            f"{describe_signature_sizes(mismatch, 'The cached ')}: "
            f"{change}.{describe_consequence(mismatch)}"
        )
        yield build_mismatch_finding(RULE, mismatch, message, cause=change)


def _use_kernel_argument_names(mismatch: Mismatch) -> Mismatch:
    """Rename the launch's arguments to the kernel's names, so that all lines share a cause."""
    current = mismatch.current.signature if mismatch.current else None
    launch_signature = mismatch.launch.signature
    if current is None or current.layout != launch_signature.layout:
        return mismatch
    return replace(
        mismatch,
        launch=replace(mismatch.launch, signature=_copy_argument_names(launch_signature, current)),
    )


@cache_by_signature
def _copy_argument_names(launch_signature: Signature, kernel_signature: Signature) -> Signature:
    pairs = zip(launch_signature.args, kernel_signature.args, strict=True)
    return Signature(
        tuple(replace(arg, name=parameter.name or arg.name) for arg, parameter in pairs)
    )


RULE = Rule(
    id="argument-mismatch",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    verdict=Verdict.STALE,
    summary="A cached kernel takes other arguments than the host passes",
    explanation=(
        "The host copies its arguments into one buffer, and the kernel reads that buffer at the "
        "offsets that it was compiled with. A row's key says nothing about arguments, so a row "
        "built before an argument list changed still loads, and then reads the wrong bytes. The "
        "result is a GPU memory fault, or wrong numbers.\n\n"
        "The rule compares byte ranges, with hidden arguments left out. It fires when the host "
        "does not fill one of the kernel's arguments, fills it with another width or another "
        "kind (pointer against value), or passes one that the kernel does not take."
    ),
    advice=(
        "Mend the rows with `kdbcheck rebuild`, or drop them with `kdbcheck prune` so "
        "that MIOpen compiles them on first use."
    ),
    check_launches=check_launches,
)
