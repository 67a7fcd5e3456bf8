"""Sample scan results and reports for the report tests."""

import io
from dataclasses import replace
from importlib import import_module
from itertools import product

from kdbcheck.model.location import Location
from kdbcheck.model.results.finding import Acceptance, Finding, Remedy, Severity, Verdict
from kdbcheck.model.results.scan import FileResult, RowResult, ScanResult
from kdbcheck.model.results.status import Policy
from kdbcheck.model.signature import (
    Arg,
    ArgKind,
    Signature,
    describe_changes,
    describe_size,
    find_worst_misread,
)
from kdbcheck.report.model import Report

HOST_ARGUMENTS = ("--source", "MIOpen", "--rev", "main")

UNSAFE_TEXT = (
    'a"b\'c<script>alert(1)</script><img src=x onerror="alert(2)">]]>&amp;-->'
    "\n::error::injected\r\n\x1b[31m\x1b]0;title\x07\x00\x7f\x9b\u202e\u2028\udcff\uffff"
    "%0A,|`$(touch pwned)`{0}[link](1)[bold]{{7*7}}\u6f22\u00e9"
)


def build_signature(*fields):
    """Lay out `fields` as a C struct. Each is `name:size`, or `name*` for a pointer."""
    args, end = [], 0
    for field in fields:
        name, _, size = field.rstrip("*").partition(":")
        width = int(size or 8)
        offset = end + -end % min(width, 8)
        args.append(Arg(offset, width, ArgKind.VALUE if size else ArgKind.POINTER, name or None))
        end = offset + width
    return Signature(tuple(args))


def build_conv_signature(rank, *scales):
    strides = [f"{tensor}_strides:{8 * (rank + 3)}" for tensor in ("x", "w", "y")]
    sizes = [f"size{number}:4" for number in range(6 * rank + 4)]
    return build_signature("x*", "w*", *scales, "y*", *strides, *sizes)


def build_mismatch(kernel, cached, expected, row=1, kernel_file="plain_conv.cpp", line=40):
    change = f"the host {describe_changes(cached, expected)}"
    return Finding(
        rule="argument-mismatch",
        severity=Severity.ERROR,
        message=(
            f"The cached `{kernel}` takes {describe_size(cached)}: {change}. "
            f"At launch, {find_worst_misread(host=expected, kernel=cached)}."
        ),
        remedy=Remedy.REGENERATE,
        cause=change,
        row=row,
        kernel_file=kernel_file,
        kernel=kernel,
        source=Location("src/solver/plain.cpp", line),
        cached=cached,
        expected=expected,
    )


def build_conv_findings(rows=(78, 81)):
    """Return findings for 88 kernels of two ranks per row, all missing `alpha` and `beta`."""
    findings = []
    for rank in (3, 2):
        cached, expected = (
            build_conv_signature(rank),
            build_conv_signature(rank, "alpha:8", "beta:8"),
        )
        first = build_mismatch("KERNEL", cached, expected, line=100 * rank)
        for row, number in product(rows, range(44)):
            kernel = f"plain_conv_{rank}d_v{number}"
            message = first.message.replace("KERNEL", kernel)
            findings.append(replace(first, row=row, kernel=kernel, message=message))
    return tuple(findings)


UNDECIDED = Finding(
    "undecided",
    Severity.UNDECIDED,
    "The row cannot be decided: the type of `tile` is unknown.",
    Remedy.REVIEW,
    cause="the type of `tile` is unknown",
    row=3,
    kernel_file="gemm_wrw_tile3.s",
    source=Location("src/solver/gemm.cpp", 7),
)
UNUSED = Finding(
    "unused-row",
    Severity.WARNING,
    "MIOpen never looks this row up: its kernel file is not in this source.",
    Remedy.PRUNE,
    cause="its kernel file is not in this source",
    row=4,
    kernel_file="Gone.cl",
)
_VERDICTS = {
    "argument-mismatch": Verdict.STALE,
    "undecided": Verdict.UNDECIDED,
    "unused-row": Verdict.UNUSED,
}


def build_file_result(*findings, path="db/gfx942.kdb", rows=100, **fields):
    """Return a result whose rows are compatible and of one family, except those in `findings`."""
    findings_by_row = {finding.row: finding for finding in findings}

    def build_row(number):
        finding = findings_by_row.get(number)
        name = finding.kernel_file if finding else f"gemm_fwd_tile{number}.s"
        verdict = _VERDICTS[finding.rule] if finding else Verdict.COMPATIBLE
        return RowResult(number, f"{name}.o", f"-DTILE={number} -mcpu=gfx942", verdict)

    fields = {"arch": "gfx942", "host": "the source in MIOpen at main", **fields}
    fields = {"can_rebuild": True, **fields}
    return FileResult(path, tuple(map(build_row, range(1, rows + 1))), findings, **fields)


def build_report(*files, findings=(), **policy):
    return Report(ScanResult(files, findings), Policy(**policy), host_arguments=HOST_ARGUMENTS)


def build_stale_report():
    return build_report(build_file_result(*build_conv_findings()))


def accept_findings(findings, reason="Rebuilt next week"):
    return tuple(replace(finding, accepted=Acceptance(reason)) for finding in findings)


def build_unsafe_report():
    """Return a report in which every string from a file or a user needs escaping."""
    cached = Signature((Arg(0, 8, ArgKind.POINTER, UNSAFE_TEXT),))
    expected = Signature(
        (Arg(0, 4, ArgKind.VALUE, UNSAFE_TEXT), Arg(4, 4, ArgKind.VALUE, f"2{UNSAFE_TEXT}"))
    )
    finding = replace(
        build_mismatch(UNSAFE_TEXT, cached, expected, kernel_file=UNSAFE_TEXT),
        source=Location(UNSAFE_TEXT.replace("\0", ""), 1),
    )
    file = FileResult(
        path=UNSAFE_TEXT.replace("\0", ""),
        rows=(RowResult(1, UNSAFE_TEXT, UNSAFE_TEXT, Verdict.STALE),),
        findings=(finding, *accept_findings([finding], UNSAFE_TEXT)),
        arch=UNSAFE_TEXT,
        host=UNSAFE_TEXT,
        notes=(UNSAFE_TEXT,),
    )
    result = ScanResult((file, FileResult(f"2{file.path}", error=UNSAFE_TEXT)))
    return Report(result, host_arguments=("--source", file.path))


def build_diff_report():
    before, after = (
        build_signature("x*", "rows:4", "columns:4"),
        build_signature("x*", "columns:4", "rows:4"),
    )
    swap = replace(build_mismatch("copy_*", before, after, row=None), message="Two arguments swap.")
    result = ScanResult((FileResult("old..new", findings=(swap,)),))
    return Report(result, command="diff", headline="1 breaking change", sides=("before", "after"))


def render_report(report, format_name):
    stream = io.StringIO()
    import_module(f"kdbcheck.report.formats.{format_name}").write(report, stream)
    return stream.getvalue()
