"""Report a row that could not be recompiled."""

from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Remedy, Severity, Verdict

RULE = Rule(
    id="recompile-failed",
    severity=Severity.UNDECIDED,
    remedy=Remedy.REVIEW,
    verdict=Verdict.UNDECIDED,
    summary="A row could not be compiled again, so it was not compared with a fresh build",
    explanation=(
        "`scan --recompile` never passes a row that it could not build. The finding gives the "
        "cause: the compiler's first error, missing headers or device libraries, a compiler that "
        "ran out of time or was killed, a kernel file that the host lacks, or an option in the key "
        "that is refused. Failures are not cached, so the next run tries again."
    ),
    advice="Take the step that the finding names. `kdbcheck doctor` says what this machine lacks.",
    needs_compiler=True,
)
