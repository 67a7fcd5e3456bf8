"""Report a row that is missing one of the kernels that a launch selects from."""

from collections.abc import Iterator

from kdbcheck.check.matching.model import MatchResult, MissingReason
from kdbcheck.check.rules.launch_messages import build_missing_kernel_finding
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity


def check_launches(result: MatchResult) -> Iterator[Finding]:
    for missing in result.filter_missing_kernels(MissingReason.ALLOWED_NAME):
        message = (
            f"The host may form the name `{missing.request.kernel}`, which the source defines "
            "and the row lacks."
        )
        yield build_missing_kernel_finding(
            RULE, missing, message, "the source has kernels that the row lacks"
        )


RULE = Rule(
    id="kernel-may-be-missing",
    severity=Severity.WARNING,
    remedy=Remedy.REGENERATE,
    summary="A rebuilt row would hold one more of the kernels that a launch chooses among",
    explanation=(
        "A launch computes its kernel's name, or is not resolved. The row holds some of the "
        "names that it may form and lacks another, "
        "which the kernel's source now defines under the row's options. The row works until a "
        "problem selects that kernel, and then MIOpen throws `Empty code object path`.\n\n"
        "The source does not prove that any problem selects it on this device, so the row stays "
        "compatible."
    ),
    advice="Rebuild the row. Use `--strict` to make this an error in a release gate.",
    check_launches=check_launches,
)
