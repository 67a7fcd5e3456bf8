"""Report a row whose key the host never builds."""

import re

from kdbcheck.check.host.model import Host
from kdbcheck.check.rules.contexts import RowContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.kdb.store.keys import parse_options
from kdbcheck.model.contract.keys import KeyRules
from kdbcheck.model.contract.model import SOURCE_SUFFIXES
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict

_GENERATED_SUFFIXES = (".mlir", ".mlir-cpp")
_MD5 = re.compile(r"[0-9a-f]{32}")


def check_row(context: RowContext) -> tuple[Finding, ...]:
    host = context.scan.host
    _, marker, target = context.options.rpartition(" -mcpu=")
    if not marker or " " in target:
        target = ""
    reason = _find_version_independent_reason(context, target)
    if reason is None and host.contract is not None and not host.contract.kernels_only:
        rules = host.contract.key_rules
        reason = (
            _find_file_reason(context.kernel_file, host, rules)
            or _find_target_reason(context.kernel_file, target, rules)
            or _find_constant_reason(context.options, rules)
        )
    if reason is None:
        return ()
    return (RULE.build_finding(f"MIOpen never looks this row up: {reason}.", cause=reason),)


def _find_version_independent_reason(context: RowContext, target: str) -> str | None:
    if not context.suffix:
        return "its name does not end in .o or .obj"
    name = context.scan.name
    if name and target and (processor := target.partition(":")[0]) != name.arch:
        return f"its key is for {processor}, and only a {name.arch} opens a file of this name"
    return None


def _find_file_reason(kernel_file: str, host: Host, rules: KeyRules) -> str | None:
    files = host.contract.kernel_files if host.contract else None
    if files and kernel_file in files:
        return None
    if rules.hashed_names is False and _MD5.fullmatch(kernel_file):
        return "its name is an MD5, and this source names no kernel that way"
    # A host that references the name literally would still find the row, which needs no source
    # file.
    if (
        files
        and kernel_file.endswith(SOURCE_SUFFIXES)
        and not host.index.has_literal_reference(kernel_file)
    ):
        return "its kernel file is not in this source"
    return None


def _find_target_reason(kernel_file: str, target: str, rules: KeyRules) -> str | None:
    is_generated = kernel_file.endswith(_GENERATED_SUFFIXES)
    has_suffix = rules.mlir_mcpu_suffix if is_generated else rules.mcpu_suffix
    if has_suffix and not target:
        return "its options do not end in ' -mcpu=<device>'"
    if is_generated and has_suffix is False and target:
        return "its options end in -mcpu, which this source does not add for MLIR kernels"
    with_features = rules.assembly_target_id if kernel_file.endswith(".s") else False
    if has_suffix and ":" in target and with_features is False:
        return "its -mcpu has features, and this source asks with the bare device name"
    return None


def _find_constant_reason(options: str, rules: KeyRules) -> str | None:
    for name, value in rules.build_constants:
        if name in options and f"-D{name}={value} " not in options:
            row_value = parse_options(options).defines.get(name, value) or "1"
            if row_value != value:
                return f"its options set {name}={row_value}, and a default build sets it to {value}"
    return None


RULE = Rule(
    id="unused-row",
    severity=Severity.WARNING,
    remedy=Remedy.PRUNE,
    verdict=Verdict.UNUSED,
    summary="A default build of this MIOpen never looks the row up, on any device",
    explanation=(
        "Keys are compared as exact text. A row is dead when its kernel file is gone from the "
        "source, or when its key has a form that the source never builds: no `.o`, no `-mcpu` at "
        "the end, features in `-mcpu` where the source adds none, another processor than the "
        "file's name, or a build constant with another value.\n\n"
        "A dead row costs space and a compilation, not a fault, so its arguments are not "
        "judged. Without such a proof, a row that disagrees with the host is stale."
    ),
    advice=(
        "Regenerate the KDB so that it has the keys that this source asks for. "
        "`kdbcheck prune --unused` drops the dead rows."
    ),
    check_row=check_row,
)
