"""Report assembly rows that only some devices of a processor find."""

from collections import Counter
from collections.abc import Iterator

from kdbcheck.check.rules.contexts import FileContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.processors import PROCESSORS
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict


def check_file(context: FileContext) -> Iterator[Finding]:
    contract = context.scan.host.contract
    if contract is None or not contract.key_rules.assembly_target_id:
        return
    targets = Counter(
        row.options.rpartition(" -mcpu=")[2]
        for row in context.rows
        if row.kernel_file.endswith((".s.o", ".s.obj"))
        and row.verdict is not Verdict.UNUSED
        and " -mcpu=" in row.options
    )
    for target, count in sorted(targets.items()):
        if devices := _describe_affected_devices(target):
            yield RULE.build_finding(
                f"This source puts the device's features into assembly keys. {devices} would "
                f"miss the {count:,} assembly row{'s' * (count != 1)} keyed -mcpu={target}, and "
                "compile at run time.",
                cause=f"assembly rows keyed -mcpu={target} are missed by some devices",
            )


def _describe_affected_devices(target: str) -> str | None:
    """Describe the devices whose lookup misses a row keyed by `target`; None if there are none."""
    name, _, features = target.partition(":")
    if features:
        return f"Every {name} that reports other features than {features}"
    processor = PROCESSORS.get(name)
    example = ":sramecc+" if processor is None or processor.sramecc else ""
    example += ":xnack-" if processor is None or processor.xnack else ""
    return f"Every {name} that reports a feature, as in {name}{example}," if example else None


RULE = Rule(
    id="device-dependent-key",
    severity=Severity.WARNING,
    remedy=Remedy.REVIEW,
    summary="Whether assembly rows are found depends on the features that the device reports",
    explanation=(
        "Some versions of MIOpen ask for an assembly kernel with the device's full target id, "
        "such as `-mcpu=gfx90a:sramecc+:xnack-`. A row then serves only the devices that report "
        "just the features in its key. Since some device may find it, the row is still checked "
        "and its verdict stands."
    ),
    advice=(
        "If the devices named matter, build the assembly rows for their target ids too, or ship "
        "a MIOpen that asks with the bare device name."
    ),
    check_file=check_file,
)
