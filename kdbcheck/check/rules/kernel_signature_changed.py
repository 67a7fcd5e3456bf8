"""Report a kernel that differs from its source, where its launch is unresolved."""

from collections.abc import Iterator

from kdbcheck.check.changes.model import CHANGE_KINDS, ChangeKind
from kdbcheck.check.matching.model import Classification, MatchResult, SignatureChange
from kdbcheck.check.rules.change_messages import describe_signature_change
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict
from kdbcheck.model.signature import Signature, describe_changes, describe_size
from kdbcheck.model.signature.changes import classify_signature_change


def check_launches(result: MatchResult) -> Iterator[Finding]:
    stale_kernels = {mismatch.kernel for mismatch in result.filter_mismatches(Classification.STALE)}
    launched_changes = [
        SignatureChange(
            mismatch.kernel, mismatch.takes, mismatch.current.signature, mismatch.current.source
        )
        for mismatch in result.filter_mismatches(Classification.SIGNATURE_CHANGED)
        if mismatch.current and mismatch.current.signature and mismatch.kernel not in stale_kernels
    ]
    for signature_change in (*result.signature_changes, *dict.fromkeys(launched_changes)):
        change = (
            f"the kernel's source "
            f"{_describe_change(signature_change.cached, signature_change.current)}"
        )
        yield RULE.build_finding(
            f"The cached `{signature_change.kernel}` takes "
            f"{describe_size(signature_change.cached)}, and a rebuilt one "
            f"would take {describe_size(signature_change.current)}: {change}.",
            cause=change,
            kernel=signature_change.kernel,
            source=signature_change.source,
            cached=signature_change.cached,
            expected=signature_change.current,
        )


def _describe_change(cached: Signature, current: Signature) -> str:
    return describe_changes(cached, current) or describe_signature_change(
        CHANGE_KINDS.get(classify_signature_change(cached, current), ChangeKind.CHANGED),
        cached,
        current,
    )


RULE = Rule(
    id="kernel-signature-changed",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    verdict=Verdict.STALE,
    summary="A cached kernel takes other arguments than its source now gives it",
    explanation=(
        "What the host passes to this kernel could not be resolved, or the host is a library, "
        "whose invokers are not read. So the kernel's own source, preprocessed with the row's "
        "options, stands in for the host. It gives the kernel other "
        "arguments than the cached binary has, so the row comes from another version. The rule "
        "also fires when the binary fits the launch exactly, and its source has since changed in "
        "a way that the launch tolerates.\n\n"
        "In these findings, the expected signature and the source line are the kernel's."
    ),
    advice="Mend the rows with `kdbcheck rebuild`, or drop them with `kdbcheck prune`.",
    check_launches=check_launches,
)
