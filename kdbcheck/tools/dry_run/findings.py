"""The findings of a dry run: missing rows, invalid launches, and reasons that it is incomplete."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kdbcheck.check.rules import missing_row, problem_not_run, run_incomplete, unsimulated_call
from kdbcheck.model.results.decode_error import DecodeError
from kdbcheck.model.results.finding import Finding, Remedy, Severity
from kdbcheck.support.text_format import elide_middle, format_count, format_truncated_list
from kdbcheck.tools.dry_run.launches import LaunchChecker, report_decode_error
from kdbcheck.tools.dry_run.model import BinaryOrigin, KeyLookup, RunFinding
from kdbcheck.tools.dry_run.problems import Problem
from kdbcheck.tools.dry_run.recording import CacheKey, LoadedModule, Recording
from kdbcheck.tools.dry_run.workload import WorkloadOutcomes

_MAX_LISTED_PROBLEMS = 3
_MIOPEN_ERROR_MARKER = "MIOpen Error"
_UNDEFINED_SYMBOL_HINT = (
    " If its output names an undefined symbol of HIP, that call is not simulated."
)


@dataclass(frozen=True)
class RunAnalyzer:
    """Derives lookups and findings from the recording and outcomes of a run."""

    recording: Recording
    outcomes: WorkloadOutcomes
    problems: Sequence[Problem]
    rows: Mapping[CacheKey, int] | None  # the row ids of the `--kdb` database; None without one

    def list_lookups(self) -> tuple[KeyLookup, ...]:
        return tuple(
            KeyLookup(*key, self._get_row_id(key), self._list_problem_texts(key))
            for key in sorted(self.recording.needs)
        )

    def report_launch_findings(self, checker: LaunchChecker) -> Iterator[RunFinding]:
        for (module, _, _), finding in checker.findings.items():
            origin, description = self._describe_origin(module)
            if origin is not BinaryOrigin.KDB and finding.remedy is Remedy.REGENERATE:
                finding = replace(finding, remedy=Remedy.FIX_SOURCE)
            finding = replace(finding, message=f"{finding.message} The binary {description}.")
            run_finding = (
                self._attach_key(finding, module.key) if module.key else RunFinding(**vars(finding))
            )
            yield replace(run_finding, origin=origin)

    def report_row_findings(
        self, decode_errors: Mapping[int, DecodeError], saved: Collection[CacheKey]
    ) -> Iterator[RunFinding]:
        for key in sorted(self.recording.needs) if self.rows is not None else ():
            if (row := self._get_row_id(key)) is None:
                message = f"The KDB has no row for `{key.kernel_name}` with `{key.options}`."
                cause = f"no row for {key.kernel_name} {key.options.strip()}"
                finding = missing_row.RULE.build_finding(
                    message + self._describe_dependent_problems(key), cause=cause
                )
                if key in saved:
                    message = f"{finding.message} The saved KDB has it."
                    finding = replace(finding, severity=Severity.WARNING, message=message)
                yield self._attach_key(finding, key)
            elif row in decode_errors:
                yield from (
                    self._attach_key(finding, key)
                    for finding in report_decode_error(decode_errors[row])
                )

    def report_failed_problems(self) -> Iterator[RunFinding]:
        for index, problem in enumerate(self.problems):
            reason = self.outcomes.problems.get(index)
            # The driver exits with 0 after an unknown flag, and after many of MIOpen's errors.
            if reason is None and index not in self.recording.busy:
                reason = "it launched nothing"
            elif (
                reason is None
                and problem.driver_arguments
                and _MIOPEN_ERROR_MARKER in self._format_problem_error(index)
            ):
                reason = "MIOpen refused part of it"
            elif reason is None:
                continue
            message = (
                f"Line {problem.line} could not be run: "
                f"{reason}{self._format_problem_error(index)}."
            )
            finding = problem_not_run.RULE.build_finding(f"{message} It is `{problem.text}`.")
            yield RunFinding(**vars(finding), problems=(problem.text,))

    def report_incomplete_run(
        self, program: str | None, other_reasons: Sequence[str]
    ) -> Iterator[RunFinding]:
        for call, call_count in sorted(self.recording.unsimulated.items()):
            message = (
                f"`{call}` is not simulated. It was refused {format_count(call_count, 'time')}."
            )
            yield RunFinding(**vars(unsimulated_call.RULE.build_finding(message)))
        for reason in dict.fromkeys([*self._list_incomplete_reasons(program), *other_reasons]):
            yield RunFinding(**vars(run_incomplete.RULE.build_finding(reason)))

    def _list_incomplete_reasons(self, program: str | None) -> Iterator[str]:
        recording, result = self.recording, self.outcomes.command
        if result.failure:
            # On a machine without a HIP runtime, only the loader detects a call that the device
            # does not implement.
            is_unlinked = result.failure.endswith(" 127")
            yield f"`{program}` {result.failure}.{_UNDEFINED_SYMBOL_HINT * is_unlinked}"
        if result.left_running & recording.processes.keys():
            yield f"`{program}` ended while a child that uses the device was still running."
        if recording.is_cut:
            yield "The trace ends inside a record, so what followed was not checked."
        if count := recording.unknown_launches:
            yield (
                f"{format_count(count, 'launch', 'launches')} named no function of a loaded binary."
            )
        if not recording.launches:
            yield "No kernel was launched from a loaded binary, so none was checked."
        elif self.rows is not None and not recording.needs:
            yield "MIOpen was not seen to look up any key, so the KDB was not checked."
        loaded = {module.key for module in recording.symbols}
        unbuilt = sorted(recording.misses - loaded)
        for key in unbuilt:
            error = self._format_problem_error(min(recording.needs[key], default=None))
            if key.kernel_file not in error and any(
                other.kernel_file in error for other in unbuilt
            ):
                error = ""  # The problem's first error is about another file.
            yield f"MIOpen did not get `{key.kernel_file}` compiled{error}, so it went unchecked."
        if unread_keys := [key for key in recording.misses if self._get_row_id(key) is not None]:
            yield f"MIOpen did not open the KDB, which holds {len(unread_keys):,} of its misses."

    def _get_row_id(self, key: CacheKey) -> int | None:
        return self.rows.get(key) if self.rows else None

    def _list_dependent_problems(self, key: CacheKey) -> list[Problem]:
        return [self.problems[index] for index in sorted(self.recording.needs.get(key, ()))]

    def _list_problem_texts(self, key: CacheKey) -> tuple[str, ...]:
        return tuple(problem.text for problem in self._list_dependent_problems(key))

    def _describe_dependent_problems(self, key: CacheKey) -> str:
        if not (problems := self._list_dependent_problems(key)):
            return ""
        quoted = [f"`{problem.text}`" for problem in problems]
        limit = _MAX_LISTED_PROBLEMS if max(map(len, quoted)) < 200 else 1
        lines = format_truncated_list([problem.line for problem in problems], 8)
        return (
            f" It is needed by {format_count(len(problems), 'problem')} "
            f"(line{'s' * (len(problems) > 1)} {lines}): "
            f"{format_truncated_list(quoted, limit, slack=0)}."
        )

    def _format_problem_error(self, problem_index: int | None) -> str:
        error = None if problem_index is None else self.outcomes.errors.get(problem_index)
        return f' ("{elide_middle(error, 300)}")' if error else ""

    def _attach_key(self, finding: Finding, key: CacheKey) -> RunFinding:
        located = replace(finding, row=self._get_row_id(key), kernel_file=key.kernel_file)
        return RunFinding(
            **vars(located), options=key.options, problems=self._list_problem_texts(key)
        )

    def _describe_origin(self, module: LoadedModule) -> tuple[BinaryOrigin, str]:
        if module.key is None:
            return BinaryOrigin.PROGRAM, "was loaded by the program itself, not from a cache"
        if module.compiled:
            return BinaryOrigin.COMPILED, "was just compiled, so no cache is at fault"
        row = self._get_row_id(module.key)
        return BinaryOrigin.KDB, f"came from the KDB, row {row}" if row else "came from a KDB"
