"""Report a row that could not be checked."""

from collections.abc import Iterator
from dataclasses import replace

from kdbcheck.check.matching.model import Classification, MatchResult, Mismatch, MissingReason
from kdbcheck.check.rules.contexts import BinaryContext
from kdbcheck.check.rules.launch_messages import (
    build_mismatch_finding,
    build_missing_kernel_finding,
    describe_signature_sizes,
)
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.contract.kernel_source.causes import append_cause
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict


def check_host(context: BinaryContext) -> Iterator[Finding]:
    host = context.scan.host
    if host.contract is None:
        cause = f"there is no contract for {host.description}"
        yield RULE.build_finding(
            f"The row was not checked: {cause}. {host.next_step}.",
            cause=cause,
            remedy=Remedy.GIVE_SOURCE,
        )


def check_launches(result: MatchResult) -> Iterator[Finding]:
    for undecided in result.undecided:
        yield RULE.build_finding(
            f"The row cannot be decided: {undecided.reason}.",
            cause=undecided.reason,
            kernel=undecided.kernel,
            source=undecided.source,
            solvers=undecided.solvers,
        )
    yield from map(_report_undecided_mismatch, result.filter_mismatches(Classification.UNDECIDED))
    for missing in result.missing_kernels:
        if missing.request.doubt and missing.reason is not MissingReason.ALLOWED_NAME:
            cause = _describe_uncertain_launch(missing.request.doubt)
            message = f"The host may ask for `{missing.request.kernel}` in vain, but {cause}."
            yield build_missing_kernel_finding(RULE, missing, message, cause)
    for oversized in result.oversized:
        if oversized.launch.doubt:
            cause = _describe_uncertain_launch(oversized.launch.doubt)
            yield RULE.build_finding(
                f"Work-groups of {oversized.size} are too large for `{oversized.kernel}`, "
                f"but {cause}.",
                cause=cause,
                kernel=oversized.kernel,
                source=oversized.launch.source,
                solvers=oversized.launch.solvers,
            )


def _report_undecided_mismatch(mismatch: Mismatch) -> Finding:
    if mismatch.launch.doubt:
        cause = _describe_uncertain_launch(mismatch.launch.doubt)
        return build_mismatch_finding(
            RULE, mismatch, f"{describe_signature_sizes(mismatch)}, but {cause}.", cause
        )
    unknown_cause = mismatch.unknown_cause
    cause = append_cause(
        "the kernel's source could not be read under the row's options", unknown_cause
    )
    if mismatch.current:
        cause = (
            "assembly can read values that its metadata does not list, and only `--built-from` "
            "can show that its code has not changed"
        )
    message = (
        f"{describe_signature_sizes(mismatch, 'The cached ')}. That may be harmless, but {cause}."
    )
    finding = build_mismatch_finding(RULE, mismatch, message, cause)
    return replace(finding, source=unknown_cause.source) if unknown_cause else finding


def _describe_uncertain_launch(reason: str) -> str:
    return f"it is not known whether that launch happens: {reason}"


RULE = Rule(
    id="undecided",
    severity=Severity.UNDECIDED,
    remedy=Remedy.REVIEW,
    verdict=Verdict.UNDECIDED,
    summary="A row could not be checked",
    explanation=(
        "What could not be checked never passes. A row is undecided when there is no contract "
        "for its MIOpen version, when no launch in the contract names its kernel file, when a "
        "launch from that file is not resolved, when a launch that "
        "disagrees with it rests on code that was not understood, or when its code object does "
        "not list a launched kernel's arguments. The finding gives the reason, and the source "
        "line if there is one.\n\n"
        "A launch whose kernel file is unknown makes a row undecided only if the row cannot be "
        "shown to match its kernel source.\n\n"
        "With `--library`, a row is undecided when the library has no source for its kernel file, "
        "when that file's name could not be paired with its text for certain, or when the text "
        "cannot be read under the row's options.\n\n"
        "A scan with undecided rows and no error exits with status 3."
    ),
    advice=(
        "Name the KDB's MIOpen with `--library`, `--source` or `--contract`. For an "
        "unresolved launch, compare its line with `kdbcheck show` and record the result in an "
        "accept list. `--allow-undecided` turns status 3 into 0."
    ),
    check_binary=check_host,
    check_launches=check_launches,
)
