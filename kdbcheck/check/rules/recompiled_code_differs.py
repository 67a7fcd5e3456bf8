"""Report a HIP or OpenCL row whose code differs from a fresh build."""

from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Remedy, Severity

RULE = Rule(
    id="recompiled-code-differs",
    severity=Severity.WARNING,
    remedy=Remedy.REGENERATE,
    summary="The compiler that made a HIP or OpenCL row now makes other code of its source",
    explanation=(
        "With `scan --recompile`, the code of a HIP or OpenCL row is compared with a fresh build's "
        "if one version of the compiler made both. Other code most likely means that the kernel "
        "was edited after the row was built. It is a warning, since other system headers give "
        "other code too. So may clang's driver for a row that hipRTC or comgr built, and the "
        "reverse: a binary does not record which of them was used.\n\n"
        "Rows from another compiler are counted in the report, and their code is not compared."
    ),
    advice="Replace the rows with `kdbcheck rebuild --recompile`.",
    needs_compiler=True,
)
