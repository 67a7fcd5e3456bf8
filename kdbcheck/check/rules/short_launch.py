"""Report a launch that relies on zeros for a kernel's last arguments."""

from collections.abc import Iterator

from kdbcheck.check.matching.model import Classification, MatchResult
from kdbcheck.check.rules.launch_messages import build_mismatch_finding, describe_signature_sizes
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity
from kdbcheck.model.signature import format_arg_label
from kdbcheck.support.text_format import format_list


def check_launches(result: MatchResult) -> Iterator[Finding]:
    for mismatch in result.filter_mismatches(Classification.SHORT):
        end_offset = mismatch.launch.signature.bytes
        omitted_names = format_list(
            [format_arg_label(arg) for arg in mismatch.takes.args if arg.offset >= end_offset]
        )
        message = (
            f"{describe_signature_sizes(mismatch)} here. It leaves out {omitted_names}, which the "
            f"zeros after the "
            "arguments stand in for. Another launch passes them all."
        )
        yield build_mismatch_finding(
            RULE, mismatch, message, cause=f"one launch leaves out {omitted_names}"
        )


RULE = Rule(
    id="short-launch",
    severity=Severity.WARNING,
    remedy=Remedy.NONE,
    summary="One launch leaves out the last arguments, and another matches the kernel exactly",
    explanation=(
        "MIOpen pads its argument buffer with zeros, and some launches rely on that to pass zero "
        "for a kernel's last arguments. Since another launch matches the cached kernel exactly, "
        "the row is the one that the host expects, and it is compatible.\n\n"
        "The zeros are the 48 bytes from the next multiple of 8 after the arguments. A launch from "
        "a vector has none. A kernel that reads any other byte is a mismatch."
    ),
    advice="Nothing, for the KDB. In the source, pass the zeros if they are meant.",
    check_launches=check_launches,
)
