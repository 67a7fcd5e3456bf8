"""Check a KDB against its find-db: a tunable solver ranked first must have rows for its data type.

That is the rule of MIOpen's `db_sync` test, which runs the solver to get the exact key. The source
reveals only the solver's files, so one row of the right type is sufficient.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kdbcheck.check.host.model import Host
from kdbcheck.check.rules import completeness_undecided, solver_without_rows
from kdbcheck.kdb.store.keys import parse_options, split_object_name
from kdbcheck.model.contract.launch import Launch
from kdbcheck.model.contract.model import Contract
from kdbcheck.model.contract.options import get_enabled_data_types
from kdbcheck.model.contract.solver import SolverClass, find_solver_by_id
from kdbcheck.model.data_types import DataType, convert_type_enumerators, find_data_types
from kdbcheck.model.find_db import FindDbChoices, FirstChoice
from kdbcheck.model.results.finding import Finding, Verdict
from kdbcheck.model.results.scan import FileResult, RowResult
from kdbcheck.support.grouping import group_by
from kdbcheck.support.patterns import filter_matching_names
from kdbcheck.support.text_format import find_common_pattern, format_count, format_list

_NOT_TUNABLE_NOTE = "not tunable, so db_sync asks for no rows"
_NO_FILES_NOTE = "seen to launch no kernel file, so taken to need no rows"
_GENERATED_NOTE = "built by MLIR, which db_sync skips"
_HAS_ROWS_NOTE = "found to have rows"
_HAS_UNTYPED_ROWS_NOTE = "found to have rows, which do not state their data type"


def add_completeness_findings(
    result: FileResult, host: Host | None, find_dbs: Sequence[FindDbChoices]
) -> FileResult:
    """Return `result` with the findings and notes of the `find_dbs` for its architecture."""
    if result.error or not find_dbs:
        return result
    findings: list[Finding] = []
    notes: list[str] = []
    matching_find_dbs = [candidate for candidate in find_dbs if candidate.is_for_arch(result.arch)]
    contract = host.contract if host else None
    if not matching_find_dbs:
        findings.append(
            _build_undecided_finding(f"No --find-db is for {result.arch}.", "no find-db fits")
        )
    elif contract is None or contract.solvers is None or contract.excerpt:
        next_step = "Give --source, or a whole contract that this release derived from one"
        if host and host.source:
            next_step = "No class in its headers was found to have a `SolverDbId`"
        message = f"The host does not say which solvers are tunable. {next_step}."
        findings.append(_build_undecided_finding(message, "the host's solvers are not known"))
    else:
        checker = _CompletenessChecker(contract, result.rows)
        for find_db in matching_find_dbs:
            outcomes = [
                (choice, checker.check_choice(choice, find_db.name)) for choice in find_db.choices
            ]
            findings += (outcome for _, outcome in outcomes if isinstance(outcome, Finding))
            findings += _report_unreadable_lines(find_db)
            note_outcomes = [pair for pair in outcomes if isinstance(pair[1], str)]
            for note, pairs in group_by(note_outcomes, lambda pair: pair[1]).items():
                mixed_solvers = {choice.solver for choice, outcome in outcomes if outcome != note}
                solvers = sorted(
                    {_format_solver(choice, choice.solver in mixed_solvers) for choice, _ in pairs}
                )
                notes.append(f"First in {find_db.name} and {note}: {format_list(solvers, 20)}.")
    return replace(result, findings=(*findings, *result.findings), notes=(*result.notes, *notes))


def _format_solver(choice: FirstChoice, with_type: bool) -> str:
    return f"{choice.solver} for {choice.data_type.value}" if with_type else choice.solver


def _report_unreadable_lines(find_db: FindDbChoices) -> Iterator[Finding]:
    if lines := [str(number) for number in find_db.unread_lines]:
        message = (
            f"In {find_db.name}, {format_count(len(lines), 'line')} could not be read: "
            f"{format_list(lines)}."
        )
        yield _build_undecided_finding(message, "lines of the find-db could not be read")


def _build_undecided_finding(message: str, cause: str, solvers: tuple[str, ...] = ()) -> Finding:
    return completeness_undecided.RULE.build_finding(message, cause=cause, solvers=solvers)


class _CompletenessChecker:
    """The rows that MIOpen can look up, and the files that each solver launches from."""

    def __init__(self, contract: Contract, rows: Sequence[RowResult]) -> None:
        self._contract = contract
        used = (row for row in rows if row.verdict is not Verdict.UNUSED)
        self._rows = group_by(used, lambda row: split_object_name(row.kernel_file)[0])
        self._launches_by_file = group_by(contract.launches, lambda launch: launch.kernel_file)

    def check_choice(self, choice: FirstChoice, find_db: str) -> Finding | str:
        """Return a finding for `choice`, or else a note that explains why there is none."""
        data_type = choice.data_type
        requirement = (
            f"{find_db} puts {choice.solver} first for "
            f"{format_count(choice.problems, f'{data_type.value} problem')}, such as "
            f"{choice.example}"
        )

        def report_undecided(reason: str) -> Finding:
            return _build_undecided_finding(
                f"{requirement}, but {reason}.", f"{choice.solver}: {reason}", (choice.solver,)
            )

        solver = find_solver_by_id(self._contract.solvers or (), choice.solver)
        if solver is None:
            return report_undecided("the source declares no such solver")
        if not solver.tunable:
            return _NOT_TUNABLE_NOTE
        launches = [launch for launch in self._contract.launches if solver.name in launch.solvers]
        if launches and all(launch.kernel_file.endswith(".mlir") for launch in launches):
            return _GENERATED_NOTE
        required_launches = self._select_launches(solver, launches, data_type)
        if note := self._describe_matching_rows(required_launches, data_type):
            return note
        if any(solver.name in site.solvers for site in self._contract.coverage.unresolved):
            return report_undecided("one of its launches is unresolved")
        if not launches:
            return _NO_FILES_NOTE
        if not required_launches:
            return report_undecided(f"none of its launches is known to be for {data_type.value}")
        files = sorted({launch.kernel_file for launch in required_launches})
        if all(self._may_be_optional(solver, launch) for launch in required_launches):
            return report_undecided(
                f"it may not need {format_list(files)}, of which there is no row"
            )
        file_description = find_common_pattern(files) or format_list(files)
        return solver_without_rows.RULE.build_finding(
            f"{requirement}, and no {data_type.value} row is of its files: {file_description}.",
            cause=f"{choice.solver} has no {data_type.value} rows",
            source=required_launches[0].source,
            solvers=(choice.solver,),
        )

    def _select_launches(
        self, solver: SolverClass, launches: Sequence[Launch], data_type: DataType
    ) -> list[Launch]:
        """Select the launches for `data_type`.

        A shared helper, such as a transpose, is no evidence.
        """
        possible = [
            launch for launch in launches if data_type in (_get_data_types(launch) or {data_type})
        ]
        required = [launch for launch in possible if not self._may_be_optional(solver, launch)]
        has_required = any(not self._may_be_optional(solver, launch) for launch in launches)
        return required if has_required else possible

    def _may_be_optional(self, solver: SolverClass, launch: Launch) -> bool:
        """Return whether `launch` is uncertain, or uses a shared file with no type or options."""
        solver_names = {
            name for other in self._launches_by_file[launch.kernel_file] for name in other.solvers
        }
        is_general = not (_get_data_types(launch) or launch.options.defines)
        return launch.doubt is not None or (is_general and solver_names != {solver.name})

    def _describe_matching_rows(
        self, launches: Sequence[Launch], data_type: DataType
    ) -> str | None:
        note = None
        for pattern, file_launches in group_by(launches, lambda launch: launch.kernel_file).items():
            for file in filter_matching_names(pattern, self._rows):
                for row in self._rows[file]:
                    switched_on = get_enabled_data_types(parse_options(row.options).defines)
                    types = convert_type_enumerators(switched_on) or find_data_types(file)
                    if data_type in types or (
                        not types and all(map(_get_data_types, file_launches))
                    ):
                        return _HAS_ROWS_NOTE
                    note = note if types else _HAS_UNTYPED_ROWS_NOTE
        return note


def _get_data_types(launch: Launch) -> frozenset[DataType]:
    """Return the data types that a launch is for, or none if it may be for any."""
    return find_data_types(launch.kernel_file) or convert_type_enumerators(launch.data_types)
