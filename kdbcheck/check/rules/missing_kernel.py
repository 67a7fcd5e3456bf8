"""Report a row that does not contain a kernel that the host requests."""

from collections.abc import Iterator

from kdbcheck.check.matching.model import MatchResult, MissingReason
from kdbcheck.check.rules.launch_messages import build_missing_kernel_finding
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict


def check_launches(result: MatchResult) -> Iterator[Finding]:
    reasons = MissingReason.EVERY_NAME, MissingReason.SITE, MissingReason.ONE_NAME
    for missing in result.filter_missing_kernels(*reasons):
        requested_name = missing.request.kernel
        if missing.reason is not MissingReason.EVERY_NAME:
            cause = "the host asks for a kernel that the row lacks"
            message = (
                f"The host asks for `{requested_name}`, which the source defines and the row lacks."
            )
        else:
            cause = "the row holds no kernel that the host asks for"
            message = (
                f"The row holds no kernel that the host asks its file for, such as "
                f"`{requested_name}`."
            )
            if missing.nearest:
                message += f" The nearest that it holds is `{missing.nearest}`."
        yield build_missing_kernel_finding(RULE, missing, message, cause)
    for missing in result.filter_missing_kernels(MissingReason.SOURCE):
        message = (
            f"The library's source defines `{missing.request.kernel}` under the row's options, "
            "and the row lacks it."
        )
        if missing.nearest:
            message += f" The nearest that it holds is `{missing.nearest}`."
        yield build_missing_kernel_finding(
            RULE, missing, message, "the library's source has kernels that rows lack"
        )


RULE = Rule(
    id="missing-kernel",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    verdict=Verdict.STALE,
    summary="The host asks a row for a kernel that it does not hold",
    explanation=(
        "A row is found by file and options, and the kernel is then looked up in it by name. If "
        "a kernel was renamed or added after the row was built, that look-up fails. MIOpen does "
        "not compile again: it throws `Empty code object path`.\n\n"
        "The rule fires when the row holds no name that the host can ask its file for. It also "
        "fires when a launch whose options fit the row asks for a name that is not there, "
        "although the kernel's source defines it under those options. A name that a pattern "
        "merely allows is not missing, and a kernel that is never launched is no fault.\n\n"
        "With `--library` the launches are not known, so a row must hold every kernel that the "
        "library's source defines under its options."
    ),
    advice="Mend the rows with `kdbcheck rebuild`, or drop them with `kdbcheck prune`.",
    check_launches=check_launches,
)
