"""Format the doctor report as plain text that can be pasted into a bug report."""

import platform
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TextIO

from kdbcheck.model.results.finding import SEVERITY_ORDER, Severity
from kdbcheck.report.phrases import format_verdict_counts
from kdbcheck.rocm.compiler.failures import find_missing_component
from kdbcheck.rocm.compiler.model import KernelLanguage
from kdbcheck.rocm.compiler.selection import AnyToolchain
from kdbcheck.rocm.model import Gpu, Install
from kdbcheck.support.escape import quote_shell_argument
from kdbcheck.support.grouping import group_by
from kdbcheck.support.page import Page
from kdbcheck.support.text_format import format_count, format_list
from kdbcheck.support.version import __version__
from kdbcheck.tools.doctor.checks.compiler import find_default_toolchain
from kdbcheck.tools.doctor.model import DatabaseFile, DoctorReport, TuningFile

_NONE_FOUND = ("none found",)


def write_doctor_text(report: DoctorReport, stream: TextIO) -> None:
    page, inventory = Page.from_stream(stream, break_words=False), report.inventory
    page.add_unwrapped_line(
        f"kdbcheck {__version__}, Python {platform.python_version()}, {platform.platform()}"
    )
    variables = [
        f"{key}={quote_shell_argument(value)}"
        for key, value in inventory.machine.list_relevant_variables()
    ]
    _write_section(page, "GPUs", [_format_gpu(gpu) for gpu in inventory.gpus] or _NONE_FOUND)
    _write_section(
        page, "Environment", variables or ["none of MIOpen's or the runtime's variables"]
    )
    _write_section(
        page,
        "MIOpen installs",
        [_format_install(install) for install in inventory.installs] or _NONE_FOUND,
    )
    _write_section(page, "Caches", [] if inventory.databases else _NONE_FOUND)
    for database in inventory.databases:
        _write_database(page, database)
    page.add_heading("Rebuilding rows")
    for line in _format_rebuild_support(find_default_toolchain(inventory, inventory.installs)):
        page.add_paragraph(line, indent=2)
    if inventory.tuning_files:
        _write_section(
            page, "Find-dbs and perf-dbs", map(_format_tuning_file, inventory.tuning_files)
        )
    if not (inventory.installs and inventory.gpus and inventory.databases):
        missing_paths = [
            f"{searched.path} ({searched.purpose})"
            for searched in inventory.searched
            if not searched.found
        ]
        _write_section(page, "Looked in vain", missing_paths or _NONE_FOUND)
    for finding in report.findings:
        page.add_heading(f"{finding.severity.value}: {finding.id}")
        page.add_paragraph(finding.message, indent=2)
        if finding.command:
            page.add_unwrapped_line(finding.command, indent=4)
    page.add_heading(_format_summary_line(report))
    stream.write(str(page))


def _write_section(page: Page, title: str, lines: Iterable[str]) -> None:
    page.add_heading(title)
    for line in lines:
        page.add_unwrapped_line(line, indent=2)


def _format_gpu(gpu: Gpu) -> str:
    device = gpu.hardware or gpu.effective
    size = f", {device.compute_units} compute units" if device.compute_units else ""
    line = f"{device.arch}{':xnack+' if device.xnack else ''}{size} (from {gpu.origin})"
    if gpu.hardware and gpu.overrides:
        line += f", taken for {gpu.effective.stem} under {', '.join(gpu.overrides)}"
    return line


def _format_install(install: Install) -> str:
    miopen = f", MIOpen {install.miopen}" if install.miopen else ""
    return f"{install}{miopen}: {install.library or install.root}"


def _write_database(page: Page, database: DatabaseFile) -> None:
    result, usage_suffix = database.result, "" if database.in_use else ", not in use"
    page.add_unwrapped_line(f"{database.path} ({database.kind.value}{usage_suffix})", indent=2)
    if result is None:
        texts = ["not scanned"]
    elif result.rows:
        texts = [f"{format_verdict_counts(result.summary)}, against {result.host}", *result.notes]
    else:
        texts = ["could not be read" if result.error else "no rows"]
    for text in texts:
        page.add_paragraph(text, indent=4)


def _format_rebuild_support(toolchain: AnyToolchain | None) -> Iterator[str]:
    if toolchain:
        yield f"with {toolchain.path} ({toolchain.origin})"
    languages_by_failure = group_by(
        KernelLanguage, lambda language: find_missing_component(toolchain, language)
    )
    for failure, languages in languages_by_failure.items():
        names = format_list([language.value for language in languages])
        yield f"{names}: {f'not possible, as {failure}' if failure else 'possible'}"


def _format_tuning_file(file: TuningFile) -> str:
    if file.content is None:
        return f"{file.path}: could not be read"
    is_unchecked = file.absent_solvers is None
    caveat = "; solvers not checked, for want of its library or source" * is_unchecked
    return f"{file.path}: {format_count(file.content.solvers.total(), 'record')}{caveat}"


def _format_summary_line(report: DoctorReport) -> str:
    counts = Counter(finding.severity for finding in report.findings)
    if not (report.inventory.installs or report.inventory.databases or counts):
        return "No MIOpen and no kernel cache was found. Give --library if one lies elsewhere."
    count_labels = [
        f"{count} {severity.value}{'s' if count > 1 and severity is not Severity.UNDECIDED else ''}"
        for severity in SEVERITY_ORDER
        if (count := counts[severity])
    ]
    return f"{', '.join(count_labels) or 'No problems found'}. Nothing was changed."
