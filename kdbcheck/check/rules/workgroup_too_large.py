"""Report a launch with more work-items in a work-group than its kernel allows."""

from collections.abc import Iterator

from kdbcheck.check.matching.model import MatchResult, OversizedWorkgroup
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict


def check_launches(result: MatchResult) -> Iterator[Finding]:
    return (
        _report_oversized_workgroup(oversized)
        for oversized in result.oversized
        if not oversized.launch.doubt
    )


def _report_oversized_workgroup(oversized: OversizedWorkgroup) -> Finding:
    current, remedy = oversized.current, Remedy.REGENERATE
    limit = f"the cached kernel allows {oversized.cached_limit}"
    if current and current.workgroup_limit and current.workgroup_limit < oversized.size:
        remedy = Remedy.FIX_SOURCE
        limit = f"the kernel's source allows {current.workgroup_limit}"
    cause = f"the host launches work-groups of {oversized.size}, and {limit}"
    message = (
        f"The host launches `{oversized.kernel}` in work-groups of {oversized.size}, and {limit}"
    )
    if current and remedy is Remedy.FIX_SOURCE:
        message += f" ({current.source}). A rebuild would not help"
    return RULE.build_finding(
        f"{message}.",
        cause=cause,
        remedy=remedy,
        kernel=oversized.kernel,
        source=oversized.launch.source,
        solvers=oversized.launch.solvers,
    )


RULE = Rule(
    id="workgroup-too-large",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    verdict=Verdict.STALE,
    summary="The host launches a kernel in larger work-groups than it was compiled for",
    explanation=(
        "A kernel is compiled for at most so many work-items in a work-group, which its metadata "
        "records as `max_flat_workgroup_size`. The runtime refuses a larger launch, or the kernel "
        "computes wrong numbers. A row's key need not show the size, so a row built before the "
        "size grew still loads.\n\n"
        "The rule compares each size that the host is known to use with the row's options against "
        "the binary's limit, and against the limit in the kernel's source: `__launch_bounds__`, "
        "`reqd_work_group_size`, `amdgpu_flat_work_group_size` or assembly metadata, and otherwise "
        "1024 for HIP and 256 for OpenCL. `kdbcheck contract` reports it as a warning."
    ),
    advice=(
        "If the source allows the size, mend the rows with `kdbcheck rebuild`. If not, "
        "first raise the kernel's limit or lower the launch's size."
    ),
    check_launches=check_launches,
)
