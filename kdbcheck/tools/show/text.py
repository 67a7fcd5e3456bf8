"""The text listing. Names and options stay on one line each, so that `grep` finds them."""

from collections.abc import Iterator
from typing import TextIO

from kdbcheck.kdb.codeobject.model import CodeObject, Kernel, Resources
from kdbcheck.model.results.decode_error import DecodeError
from kdbcheck.model.signature.describe import describe_size
from kdbcheck.support.escape import escape_unprintable
from kdbcheck.support.text_format import format_count
from kdbcheck.tools.show.rows import ListedRow, Listing, Totals


def write_text(listing: Listing, stream: TextIO) -> None:
    # Without a pattern, listing every argument of every kernel would obscure the overview.
    detailed = listing.pattern is not None
    for entry in listing:
        stream.write(
            "".join(f"{escape_unprintable(line)}\n" for line in _format_row(entry, detailed)) + "\n"
        )
    stream.write(f"{escape_unprintable(str(listing.path))}: {_format_totals(listing.totals)}\n")
    if listing.totals.kernels and not detailed:
        stream.write("Add --kernel GLOB to see arguments and resources.\n")


def _format_row(entry: ListedRow, detailed: bool) -> Iterator[str]:
    row = entry.row
    yield f"row {row.id}  {row.kernel_name}"
    yield f'  options: "{row.options}"'  # Quoted, since a leading space is part of the key.
    if entry.extracted:
        yield f"  extracted: {entry.extracted}"
    if isinstance(row.content, DecodeError):
        yield f"  unreadable: {row.content.message}"
        return
    if row.content.has_spirv:
        yield "  SPIR-V, whose kernels are not read"
    elif not row.content.objects:
        yield "  an offload bundle with no AMDGPU entry"
    for code_object in row.content.objects:
        yield f"  {_format_heading(code_object)}"
        for kernel in code_object.kernels or ():
            yield from _format_kernel(kernel, detailed)


def _format_heading(code_object: CodeObject) -> str:
    parts = [str(code_object.target), f"code object v{code_object.version}"]
    if code_object.bundle_id is not None:
        parts.append(f"bundle entry {code_object.bundle_id}")
    if not code_object.linked:
        parts.append("not linked")
    if not code_object.kernels:
        parts.append("no metadata" if code_object.kernels is None else "no kernels")
    return ", ".join(parts)


def _format_kernel(kernel: Kernel, detailed: bool) -> Iterator[str]:
    signature = kernel.signature
    size = "arguments not listed" if signature is None else describe_size(signature)
    yield f"    {kernel.name}: {size}"
    if not detailed:
        return
    if resources := _format_resources(kernel.resources):
        yield f"      {resources}"
    if signature is not None and signature.args:
        yield "      offset  size  kind     name"
        for arg in signature.args:
            yield f"      {arg.offset:6}  {arg.size:4}  {arg.kind.value:7}  {arg.name or '-'}"


def _format_resources(resources: Resources) -> str:
    fields = (
        ("wave{}", resources.wavefront_size),
        ("work-group <= {}", resources.max_workgroup_size),
        ("{} SGPRs", resources.sgprs),
        ("{} VGPRs", resources.vgprs),
        ("{} AGPRs", resources.agprs or None),
        ("LDS {} B", resources.lds_bytes),
        ("scratch {} B", resources.scratch_bytes),
        ("dynamic stack", resources.dynamic_stack or None),
    )
    return ", ".join(template.format(value) for template, value in fields if value is not None)


def _format_totals(totals: Totals) -> str:
    parts = [format_count(totals.rows, "row"), format_count(totals.kernels, "kernel")]
    if totals.unreadable:
        parts.append(f"{totals.unreadable:,} unreadable")
    if totals.unsearched:
        parts.append(f"{format_count(totals.unsearched, 'unreadable row')} not searched")
    if totals.extracted:
        parts.append(f"{format_count(totals.extracted, 'file')} extracted")
    return ", ".join(parts)
