"""Report a code object that is too new for the host's runtime."""

from collections.abc import Iterator

from kdbcheck.check.rules.contexts import BinaryContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.kdb.targets.loading import is_generic
from kdbcheck.kdb.targets.runtimes import find_runtime
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict


def check_binary(context: BinaryContext) -> Iterator[Finding]:
    rocm = context.scan.host.rocm
    runtime = find_runtime(rocm)
    if runtime is None:
        return
    for code in context.loaded:
        if code.version > runtime.newest_code_object:
            yield RULE.build_finding(
                f"The blob is a v{code.version} code object, and the runtime of ROCm {rocm} "
                f"loads none newer than v{runtime.newest_code_object}.",
                cause=f"the runtime cannot load code object v{code.version}",
            )
        elif is_generic(code.target) and not runtime.loads_generic_targets:
            yield RULE.build_finding(
                f"The code is built for {code.target.processor}, and the runtime of ROCm {rocm} "
                "loads no code for a generic target.",
                cause="the runtime cannot load code for a generic target",
            )


RULE = Rule(
    id="code-object-version",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    verdict=Verdict.STALE,
    summary="The release's runtime cannot load this kind of code object",
    explanation=(
        "Each ROCm runtime loads code objects up to some version, and generic targets came later "
        "than version 6 itself. A KDB from a newer release can therefore fail on an older one "
        "with `Failed loading module`, even where every argument agrees.\n\n"
        "The rule needs to know the ROCm release, from `--rocm` or from an install around the "
        "file. A source tree or a contract file does not say which runtime it will meet."
    ),
    advice="Use the KDB of that ROCm release, or mend the row with `kdbcheck rebuild`.",
    check_binary=check_binary,
)
