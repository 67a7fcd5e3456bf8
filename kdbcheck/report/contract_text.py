"""The text report of a contract: what the host passes, and how many launch sites are resolved."""

from collections.abc import Sequence
from typing import TextIO

from kdbcheck.model.contract.launch import Coverage, Launch, UnresolvedSite
from kdbcheck.model.contract.model import Contract
from kdbcheck.model.signature import Arg, ArgKind, Signature
from kdbcheck.model.signature.describe import describe_size
from kdbcheck.report.formats.text import write_groups
from kdbcheck.report.model import Report
from kdbcheck.report.phrases import format_locations
from kdbcheck.support.grouping import group_by
from kdbcheck.support.page import Page, measure_width, pad_or_truncate
from kdbcheck.support.text_format import find_common_pattern, format_count, format_truncated_list

_MAX_NAMES = 3
_MAX_LIST_LENGTH = 60
_TABLE_HEADER = "offset  size  kind     name"


def write_contract_text(
    contract: Contract, lint_report: Report, kernel: str | None, stream: TextIO
) -> None:
    page = Page.from_stream(stream)
    if lint_report.headline:
        page.add_paragraph(f"Launches in {lint_report.headline}", "bold")
    if kernel is None:
        _write_overview(page, contract.launches)
    else:
        _write_tables(page, contract.launches, kernel)
    _write_unresolved(page, contract.coverage.unresolved)
    write_groups(page, lint_report, limit=None)
    page.add_blank_line()
    if kernel is None:
        _write_totals(page, contract)
    page.add_paragraph(f"Host and kernel source: {lint_report.tally}.")
    stream.write(str(page))


def _write_overview(page: Page, launches: Sequence[Launch]) -> None:
    """List the launch sites by host file, which is where a reader would look."""
    ordered = sorted(launches, key=lambda launch: launch.source)
    if ordered:
        page.add_blank_line()
        page.add_line(("  line   args    bytes  kernel (file)", "dim"))
    for path, file_launches in group_by(ordered, lambda launch: launch.source.path).items():
        page.add_paragraph(path, "bold")
        for line, site_launches in group_by(
            file_launches, lambda launch: launch.source.line
        ).items():
            _write_site(page, line, site_launches)


def _write_site(page: Page, line: int, launches: Sequence[Launch]) -> None:
    counts = _format_range({len(launch.signature.args) for launch in launches})
    sizes = _format_range({launch.signature.bytes for launch in launches})
    prefix = f"{line:>6} {counts:>6} {sizes:>8}  "
    kernels = _abbreviate_names({launch.kernel for launch in launches})
    files = f"({_abbreviate_names({launch.kernel_file for launch in launches})})"
    if measure_width(f"{prefix}{kernels} {files}") <= page.width:
        page.add_line((prefix, "cyan"), (f"{kernels} ", ""), (files, "dim"))
    else:
        available_width = page.width - len(prefix)
        page.add_line((prefix, "cyan"), (pad_or_truncate(kernels, available_width), ""))
        page.add_line((" " * len(prefix) + pad_or_truncate(files, available_width), "dim"))


def _format_range(numbers: set[int]) -> str:
    return "-".join(map(str, sorted({min(numbers), max(numbers)})))


def _abbreviate_names(names: set[str]) -> str:
    if len(names) == 1 or sum(len(name) + 2 for name in names) <= _MAX_LIST_LENGTH:
        return ", ".join(sorted(names))
    pattern = find_common_pattern(names)
    return (
        f"{pattern}, {len(names)} names" if pattern else f"{min(names)} and {len(names) - 1} more"
    )


def _write_tables(page: Page, launches: Sequence[Launch], kernel: str) -> None:
    if not launches:
        page.add_blank_line()
        page.add_paragraph(f"No resolved launch may call {kernel}.")
    ordered = sorted(launches, key=lambda launch: launch.source)
    for (signature, packing), group in group_by(
        ordered, lambda x: (x.signature, x.packing)
    ).items():
        page.add_blank_line()
        kernels = format_truncated_list(sorted({launch.kernel for launch in group}), _MAX_NAMES)
        page.add_paragraph(f"{kernels}: {describe_size(signature)}", "bold")
        page.add_field(
            "file",
            format_truncated_list(sorted({launch.kernel_file for launch in group}), _MAX_NAMES),
        )
        for index, location in enumerate(format_locations(launch.source for launch in group)):
            page.add_field("" if index else "source", location)
        if solvers := sorted({solver for launch in group for solver in launch.solvers}):
            page.add_field("solvers", ", ".join(solvers))
        if all(launch.data_types for launch in group):
            page.add_field("types", ", ".join(sorted({t for x in group for t in x.data_types})))
        page.add_field("packing", packing.value)
        page.add_blank_line()
        write_arguments(page, signature)


def write_arguments(page: Page, signature: Signature) -> None:
    page.add_line((f"    {_TABLE_HEADER}", "dim"))
    for arg in signature.args:
        _write_argument(page, arg, "")
        for member in _list_members(arg):
            _write_argument(page, member, "dim")


def _list_members(arg: Arg) -> Sequence[Arg]:
    """Return the members of the struct `arg`, with one entry for each array."""
    return [
        Arg(
            arg.offset + field.offset,
            field.size * field.count,
            field.kind,
            field.name + f"[{field.count}]" * (field.count > 1),
            field.form,
        )
        for field in arg.fields
    ] or arg.members


def _write_argument(page: Page, arg: Arg, member_style: str) -> None:
    kind = arg.form.value if arg.form and arg.kind is ArgKind.VALUE else arg.kind.value
    prefix = (
        f"{arg.offset:>10}{arg.size:>6}  {pad_or_truncate(kind, 9)}{'  ' if member_style else ''}"
    )
    page.add_paragraph(arg.name or "(unnamed)", member_style, prefix=(prefix, member_style))


def _write_unresolved(page: Page, unresolved: Sequence[UnresolvedSite]) -> None:
    by_site = group_by(sorted(unresolved, key=lambda site: site.source), lambda site: site.source)
    if by_site:
        page.add_blank_line()
        page.add_paragraph(
            f"Not resolved: {format_count(len(by_site), 'launch site')}", "bold magenta"
        )
    for source, sites in by_site.items():
        files = sorted({site.kernel_file or "kernel file unknown" for site in sites})
        page.add_paragraph(f"{source} ({format_truncated_list(files, _MAX_NAMES)})", indent=2)
        for reason in dict.fromkeys(site.reason for site in sites):
            page.add_paragraph(reason, "dim", indent=6)


def _write_totals(page: Page, contract: Contract) -> None:
    files = {launch.kernel_file for launch in contract.launches}
    launches = format_count(len(contract.launches), "launch", "launches")
    page.add_paragraph(
        f"{launches} of {format_count(len(files), 'kernel file')}; --kernel NAME shows arguments."
    )
    page.add_paragraph(_format_coverage(contract.coverage))


def _format_coverage(coverage: Coverage) -> str:
    return (
        f"Coverage: {_format_fraction(coverage.resolved, coverage.sites)} launch sites resolved; "
        f"in solvers, {_format_fraction(coverage.solver_resolved, coverage.solver_sites)}."
    )


def _format_fraction(count: int, total: int) -> str:
    """Format `count` of `total`. The percentage is rounded down, so 100% means all."""
    return f"{count} of {total}" + (f" ({100 * count // total}%)" if total else "")
