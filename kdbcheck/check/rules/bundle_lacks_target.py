"""Report an offload bundle with no entry for the row's device."""

from collections.abc import Iterator

from kdbcheck.check.rules.contexts import BinaryContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.kdb.codeobject.model import CodeObject
from kdbcheck.kdb.targets.loading import is_mislabelled
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict


def check_binary(context: BinaryContext) -> Iterator[Finding]:
    if context.binary.bundled and not (context.loaded or context.binary.has_spirv):
        expected_target = context.device or "any GPU"
        bundled_targets = ", ".join(map(_describe_entry, context.binary.objects)) or "no GPU code"
        yield RULE.build_finding(
            f"The offload bundle has no entry for {expected_target}: it holds {bundled_targets}.",
            cause=f"the bundle has no entry for {expected_target}",
        )


def _describe_entry(entry: CodeObject) -> str:
    if is_mislabelled(entry):
        return f"{entry.target} under the id {entry.bundle_id}"
    return str(entry.target)


RULE = Rule(
    id="bundle-lacks-target",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    verdict=Verdict.STALE,
    summary="An offload bundle has no entry that the device can load",
    explanation=(
        "A blob may be a clang offload bundle with code for several targets. The runtime picks "
        "the entry whose processor and features fit the device. With none it fails with "
        "`hipErrorNoBinaryForGpu`, and MIOpen does not compile the kernel instead."
    ),
    advice="Build the row for this device with `kdbcheck rebuild`, or prune it.",
    check_binary=check_binary,
)
