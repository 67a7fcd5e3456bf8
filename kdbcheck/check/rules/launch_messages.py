"""Messages and findings shared by the rules about launches."""

from kdbcheck.check.matching.model import Mismatch, MissingKernel
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.contract.launch import Packing
from kdbcheck.model.results.finding import Finding
from kdbcheck.model.signature import (
    Arg,
    Signature,
    compare_signatures,
    describe_changes,
    describe_size,
    find_worst_misread,
    format_arg_label,
)
from kdbcheck.model.signature.align import find_moved_names, normalize_arg_name
from kdbcheck.model.signature.changes import find_type_mismatches
from kdbcheck.model.signature.compare import DifferenceKind
from kdbcheck.support.text_format import format_list


def describe_signature_sizes(mismatch: Mismatch, prefix: str = "") -> str:
    """Return the start of a sentence with the sizes of the kernel's and the launch's signatures."""
    return (
        f"{prefix}`{mismatch.kernel}` takes {describe_size(mismatch.takes)}, "
        f"and the host passes {describe_size(mismatch.launch.signature)}"
    )


def describe_host_difference(kernel: Signature, host: Signature) -> str:
    if changes := describe_changes(kernel, host):
        return f"the host {changes}"
    if members := _describe_member_difference(kernel, host):
        return members
    moved = find_moved_names(kernel, host)
    labels = [format_arg_label(arg) for arg in kernel.args if normalize_arg_name(arg) in moved]
    if len(labels) < 2 and (pairs := find_type_mismatches(host, kernel)):
        return (
            f"the host passes {_format_with_type(pairs[0][0])} for {_format_with_type(pairs[0][1])}"
        )
    return f"the host passes {format_list(labels) or 'the arguments'} in another order"


def _describe_member_difference(kernel: Signature, host: Signature) -> str:
    """Describe how two structs at the same offset differ; return an empty string if none do."""
    for difference in compare_signatures(host=host, kernel=kernel).differences:
        read, passed = difference.read, difference.passed
        if difference.fault is DifferenceKind.SHIFTED_MEMBER and read and passed:
            return (
                f"the host passes {format_arg_label(passed)} at offset {passed.offset}, "
                f"and the kernel reads {format_arg_label(read)} at offset {read.offset}"
            )
        if difference.fault is DifferenceKind.MEMBER and read:
            host_member = _format_with_type(passed) if passed else "no member"
            return (
                f"the host's struct has {host_member} where the kernel's has "
                f"{_format_with_type(read)}"
            )
        if difference.fault is DifferenceKind.UNREAD_MEMBER and passed:
            return (
                f"the host's struct has {format_arg_label(passed)} where the kernel's has padding"
            )
    return ""


def _format_with_type(member: Arg) -> str:
    return f"{format_arg_label(member)} ({member.size}-byte {(member.form or member.kind).value})"


def describe_consequence(mismatch: Mismatch) -> str:
    """Describe what the kernel would read.

    The result is a sentence with a leading space, or an empty string.
    """
    if mismatch.launch.packing is Packing.COOPERATIVE:  # Such a launch has no argument offsets.
        return ""
    reading = find_worst_misread(host=mismatch.launch.signature, kernel=mismatch.takes)
    return f" At launch, {reading}." if reading else ""


def build_mismatch_finding(rule: Rule, mismatch: Mismatch, message: str, cause: str) -> Finding:
    return rule.build_finding(
        message,
        cause=cause,
        kernel=mismatch.kernel,
        source=mismatch.launch.source,
        cached=mismatch.takes,
        expected=mismatch.launch.signature,
        solvers=mismatch.launch.solvers,
    )


def build_missing_kernel_finding(
    rule: Rule, missing: MissingKernel, message: str, cause: str
) -> Finding:
    return rule.build_finding(
        message,
        cause=cause,
        kernel=missing.request.kernel,
        source=missing.request.source,
        expected=missing.request.passes,
        solvers=missing.request.solvers,
    )
