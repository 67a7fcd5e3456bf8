"""The input and the result of a triage check."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from kdbcheck.model.advice import Advice, build_prune_command, build_rebuild_command
from kdbcheck.model.results.finding import Remedy
from kdbcheck.tools.triage.advice import suggest_kdb_option
from kdbcheck.tools.triage.checks.rows import CheckedRow, KernelDatabases, RowFilter
from kdbcheck.tools.triage.log.state import LoggedRun, ProcessState
from kdbcheck.tools.triage.symptoms.model import CacheAtFault


@dataclass(frozen=True)
class CheckContext:
    """The run that a log shows, and the databases to check it against."""

    run: LoggedRun
    caches: KernelDatabases

    @property
    def state(self) -> ProcessState:
        return self.run.state

    def find_rows(self, row_filter: RowFilter) -> list[CheckedRow]:
        return self.caches.find_rows(row_filter, self.state.versions.get("MIOpen", ""))

    def replace_state(self, state: ProcessState) -> CheckContext:
        return CheckContext(replace(self.run, state=state), self.caches)

    def suggest_kdb_option(self) -> Advice:
        return suggest_kdb_option(self.run.name, self.state, self.caches.request)

    def suggest_repairs(self, rows: Iterable[CheckedRow]) -> tuple[Advice, ...]:
        row_by_path = {row.path: row for row in rows}
        return tuple(
            advice for row in row_by_path.values() for advice in self._suggest_file_repairs(row)
        )

    def _suggest_file_repairs(self, row: CheckedRow) -> Iterator[Advice]:
        path, host = str(row.path), self._get_host_arguments(row)
        replace_hint = f"and put it in the place of {path.removesuffix('.bz2')}"
        can_rebuild = row.host.has_sources and not any(
            finding.remedy is Remedy.FIX_SOURCE for finding in row.findings
        )
        if can_rebuild:
            text = f"Write a copy with the bad rows compiled again, {replace_hint}:"
            yield Advice(text, (build_rebuild_command(path, host),))
        yield Advice(
            f"{'With no clang, write' if can_rebuild else 'Write'} a copy without the bad rows, "
            f"{replace_hint}. MIOpen then compiles just those kernels:",
            (build_prune_command(path, host),),
        )

    def _get_host_arguments(self, row: CheckedRow) -> tuple[str, ...]:
        # The suggested command has no log from which to select the library.
        library = row.host.library
        return self.caches.request.arguments or (
            ("--library", str(library.path)) if library else ()
        )


@dataclass(frozen=True)
class CheckResult:
    """The result of a check, with its evidence and next steps."""

    answer: CacheAtFault
    evidence: tuple[str, ...] = ()
    cause: str | None = None  # a cause that the symptom table omits or states less precisely
    proven: bool = False  # whether `cause` is proven, which excludes the symptom table's causes
    advice: tuple[Advice, ...] = ()
    quote: str = ""  # another log line that distinguishes between the causes
    rows: tuple[CheckedRow, ...] = ()
    notes: tuple[str, ...] = ()


def create_unknown_result(
    *evidence: str, advice: Iterable[Advice] = (), rows: Iterable[CheckedRow] = ()
) -> CheckResult:
    return CheckResult(CacheAtFault.UNKNOWN, evidence, advice=tuple(advice), rows=tuple(rows))


def format_row_label(row: CheckedRow) -> str:
    """Return `str(row)` with its first letter capitalised, to start a sentence."""
    return f"R{str(row)[1:]}"
