"""Report a row whose kernels differ from those of a fresh build."""

from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Remedy, Severity, Verdict

RULE = Rule(
    id="recompiled-kernels-differ",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    verdict=Verdict.STALE,
    summary="A fresh build of a row has other kernels, arguments or work-group limits",
    explanation=(
        "With `scan --recompile`, each row is compiled again from its key and the host's source. "
        "The names of its kernels, their arguments and their work-group limits do not depend on "
        "the compiler's version, so a difference shows that the row was built from other source."
        "\n\n"
        "In these findings, the expected signature is that of the fresh build."
    ),
    advice="Mend the rows with `kdbcheck rebuild --recompile`.",
    needs_compiler=True,
)
