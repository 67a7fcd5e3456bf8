"""The text report of a library's contract: its embedded kernels, since launches are not read."""

from typing import TextIO

from kdbcheck.model.contract.kernel_source.builds import KernelBuilds
from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile, SourceKernel
from kdbcheck.model.contract.launch import Options
from kdbcheck.model.contract.model import Contract
from kdbcheck.model.signature import describe_size
from kdbcheck.report.contract_text import write_arguments
from kdbcheck.support.grouping import group_by
from kdbcheck.support.page import Page
from kdbcheck.support.patterns import is_match_either_way
from kdbcheck.support.text_format import format_count, format_truncated_list

_MAX_NAMES = 3


def write_library_text(contract: Contract, host: str, kernel: str | None, stream: TextIO) -> None:
    page, files = Page.from_stream(stream), contract.kernel_files or {}
    page.add_paragraph(f"Kernels in {host}", "bold")
    page.add_blank_line()
    if kernel is None:
        for name, file in files.items():
            names = sorted({variant.name for variant in _list_kernels(file)})
            page.add_paragraph(
                f"{name}: {format_truncated_list(names, _MAX_NAMES) or 'no kernel was read'}"
            )
        page.add_blank_line()
        page.add_paragraph(
            f"{format_count(len(files), 'kernel file')}; --kernel NAME shows arguments."
        )
    else:
        variants = (variant for file in files.values() for variant in _list_kernels(file))
        _write_tables(
            page,
            [variant for variant in variants if is_match_either_way(variant.name, kernel)],
            kernel,
        )
    if not contract.kernel_files_complete:
        page.add_paragraph("The library embeds more files, whose names could not be read.")
    page.add_paragraph(
        "A library's invokers are not read, so no launch was checked against its kernel."
    )
    stream.write(str(page))


def _list_kernels(file: KernelFile) -> list[SourceKernel]:
    named_variants = [variant for variants in file.get_variants().values() for variant in variants]
    patterns = KernelBuilds(file, Options()).name_patterns or ()
    return named_variants + [
        pattern for pattern in patterns if pattern.name not in file.get_variants()
    ]


def _write_tables(page: Page, kernels: list[SourceKernel], query: str) -> None:
    if not kernels:
        page.add_paragraph(f"No kernel that was read may be named {query}.")
    for (signature, _), group in group_by(kernels, lambda k: (k.signature, k.source.path)).items():
        names = format_truncated_list(sorted({kernel.name for kernel in group}), _MAX_NAMES)
        size = describe_size(signature) if signature else "arguments that cannot be listed"
        page.add_paragraph(f"{names}: {size}", "bold")
        page.add_field("source", str(group[0].source))
        if signature:
            page.add_blank_line()
            write_arguments(page, signature)
        page.add_blank_line()
