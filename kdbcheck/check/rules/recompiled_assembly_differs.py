"""Report an assembly row whose code differs from a fresh build."""

from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Remedy, Severity, Verdict

RULE = Rule(
    id="recompiled-assembly-differs",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    verdict=Verdict.STALE,
    summary="An assembly row holds other code than its source assembles to",
    explanation=(
        "A kernel whose code changes under its key goes on computing the old thing wherever it is "
        "cached. With `scan --recompile`, each assembly row is assembled again, and its "
        "instructions, data and kernel descriptors are compared byte for byte. So are the "
        "wavefront, LDS and scratch sizes in its metadata. The finding gives the first "
        "difference, and the tools that made each side.\n\n"
        "Addresses that the linker chooses are left out. For gfx10 and later, LLVM's releases "
        "differ in their defaults for `.amdhsa_forward_progress` and `.amdhsa_wavefront_size32`. "
        "Such a bit is left out if another release made the row, and the source does not set it."
    ),
    advice="Mend the rows with `kdbcheck rebuild --recompile`.",
    needs_compiler=True,
)
