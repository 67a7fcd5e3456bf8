"""Render the rebuild list, sorted and without duplicates, and its notes."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence

from kdbcheck.model.contract.lookup import LaunchIndex
from kdbcheck.model.kdb_name import KdbName
from kdbcheck.model.results.finding import Remedy, Verdict
from kdbcheck.model.results.scan import FileResult
from kdbcheck.support.escape import escape_unprintable
from kdbcheck.support.text_format import format_count, format_sentence, format_truncated_list
from kdbcheck.tools.operations.driver_command import render_driver_command
from kdbcheck.tools.operations.model import InexpressibleError, Rendering
from kdbcheck.tools.regen.candidates import Candidate, find_candidates
from kdbcheck.tools.regen.filters import ProblemFilter, derive_filters
from kdbcheck.tools.regen.fin import build_fin_job
from kdbcheck.tools.regen.jobs import RebuildJob
from kdbcheck.tools.regen.locate import FindDb


def list_rows(jobs: Sequence[RebuildJob]) -> Rendering:
    keys = (
        f"{escape_unprintable(job.row.kernel_file)}\t{escape_unprintable(job.row.options)}"
        for job in jobs
    )
    return Rendering(_join_unique_lines(keys))


def list_kernels(jobs: Sequence[RebuildJob]) -> Rendering:
    names = (
        escape_unprintable(finding.kernel)
        for job in jobs
        for finding in job.findings
        if finding.kernel
    )
    notes = (
        f"No kernel is named for {_describe_row(job)}: {format_sentence(job.findings[0].message)}"
        for job in jobs
        if not any(finding.kernel for finding in job.findings)
    )
    return Rendering(_join_unique_lines(names), tuple(notes))


def list_problems(
    jobs: Sequence[RebuildJob],
    output_format: str,
    index: LaunchIndex,
    find_dbs: Sequence[FindDb],
    device: KdbName | None,
) -> Rendering:
    """List the problems that would rebuild the rows, as "driver" commands or "fin" jobs."""
    filters = {job.row.id: derive_filters(job, index) for job in jobs}
    candidates, omitted_count = find_candidates(find_dbs, frozenset().union(*filters.values()))
    entries: set[str] = set()
    covered: set[ProblemFilter] = set()
    for candidate in candidates:
        if entry := _format_candidate(candidate, output_format, device):
            entries.add(entry)
            covered |= candidate.filters
        else:
            omitted_count += 1
    notes = list(_describe_uncovered_jobs(jobs, filters, covered))
    if omitted_count:
        problems = format_count(omitted_count, "problem")
        notes.append(f"Left out {problems} that cannot be written as {output_format}.")
    if entries:
        notes.insert(
            0,
            f"{format_count(len(entries), 'candidate')} from "
            f"{', '.join(db.name for db in find_dbs)}. "
            "A row does not name its problems: these are the find-db's for the launch's solver, "
            "data type and direction. Scan the rebuilt KDB to see that its rows are back.",
        )
    if output_format == "driver":
        return Rendering(_join_unique_lines(entries), tuple(notes))
    return Rendering(format_fin_jobs(entries), tuple(notes))


def format_fin_jobs(entries: set[str]) -> str:
    """Join encoded jobs into a JSON list, one to a line."""
    body = ",\n".join(f"  {entry}" for entry in sorted(entries))
    return f"[\n{body}\n]\n" if body else "[]\n"


def describe_omissions(result: FileResult, jobs: Sequence[RebuildJob]) -> Iterator[str]:
    """Yield notes about what the list omits, in any output format."""
    yield from result.host_notes
    bugs: dict[str, list[int | None]] = {}
    for finding in (f for f in result.findings if f.remedy is Remedy.FIX_SOURCE):
        location = f" at {finding.source}" if finding.source else ""
        bugs.setdefault(f"{finding.kernel or finding.kernel_file}{location}", []).append(
            finding.row
        )
    for bug, rows in sorted(bugs.items()):
        ids = list(dict.fromkeys(rows))
        yield (
            f"fix-source: {bug} ({'row' if len(ids) == 1 else 'rows'} "
            f"{format_truncated_list(ids, 5)}). "
            "The launch and the kernel's source disagree, so a rebuild would not help."
        )
    if undecided := result.summary[Verdict.UNDECIDED]:
        yield (
            f"Not listed: {format_count(undecided, 'undecided row')}, which may be stale; "
            "`kdbcheck scan` says why."
        )
    if unused := result.summary[Verdict.UNUSED]:
        yield f"Not listed: {format_count(unused, 'row')} that this host never looks up."
    if not result.rows:
        yield f"{result.path} has no rows, so it names nothing to rebuild. Export it again."
    elif not jobs:
        yield f"No row of {len(result.rows):,} is known to need a rebuild against {result.host}."


def _format_candidate(
    candidate: Candidate, output_format: str, device: KdbName | None
) -> str | None:
    try:
        command = render_driver_command(candidate.problem)
        # A problem that the driver's flags only approximate could build another kernel.
        if command.notes:
            return None
        return (
            command.text
            if output_format == "driver"
            else json.dumps(build_fin_job(candidate, device))
        )
    except InexpressibleError:
        return None


def _describe_uncovered_jobs(
    jobs: Sequence[RebuildJob],
    filters: Mapping[int, frozenset[ProblemFilter]],
    covered: set[ProblemFilter],
) -> Iterator[str]:
    for job in jobs:
        row_filters = filters[job.row.id]
        if not row_filters:
            yield f"No command for {_describe_row(job)}: no solver is known to launch it."
        elif covered.isdisjoint(row_filters):
            solvers = format_truncated_list(
                sorted({row_filter.solver for row_filter in row_filters}), 4
            )
            yield (
                f"No command for {_describe_row(job)}: the find-db has no problem of its "
                f"data type and "
                f"direction for {solvers}."
            )


def _describe_row(job: RebuildJob) -> str:
    return f"row {job.row.id} ({job.row.kernel_file})"


def _join_unique_lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in sorted(set(lines)))
