"""Buffered logs: the files to which MIOpen writes its last lines, at all levels, on an error."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.triage.log.context_lines import ContextPattern
from kdbcheck.tools.triage.log.state import Fault, FaultRole, LoggedRun
from kdbcheck.tools.triage.symptoms.model import SymptomSeverity

_MAX_FILES = 8
_MAX_NOTICE_DISTANCE = 40  # lines between an error and the notice of its buffer


def is_buffered_log(name: str) -> bool:
    return bool(re.fullmatch(r"miopen_error_[0-9]+\.log", os.path.basename(name)))


def merge_buffered_logs(run: LoggedRun, read_run: Callable[[str], LoggedRun]) -> LoggedRun:
    """Merge into `run` the buffered logs that exist at their logged paths or next to the log."""
    notices = {path: line for line, path in run.clues.list_matches(ContextPattern.BUFFERED_LOG)}
    for path, line in list(notices.items())[-_MAX_FILES:]:
        sibling_path = Path(run.name).parent / PureWindowsPath(path).name
        candidate_paths = [
            str(sibling_path),
            *([path] if path.startswith("/") or path[1:2] == ":" else []),
        ]
        existing_path = next(
            (candidate for candidate in candidate_paths if os.path.isfile(candidate)), None
        )
        note = (
            f"MIOpen wrote the lines before an error to {path}. Put that file beside this log "
            "to have it read."
        )
        if existing_path and is_buffered_log(existing_path):
            try:
                run = _merge_buffered_log(run, read_run(existing_path), line)
                note = f"The buffered log {existing_path} was read too."
            except KdbcheckError as error:
                note = f"The buffered log was not read: {error.cause}."
        run = replace(run, notes=(*run.notes, note))
    return run


def _merge_buffered_log(run: LoggedRun, buffered_run: LoggedRun, notice_line: int) -> LoggedRun:
    causes = [
        replace(fault, log=buffered_run)
        for fault in buffered_run.faults
        if fault.role is FaultRole.FAULT and fault.symptom.severity >= SymptomSeverity.ERROR
    ]

    def update_fault(fault: Fault) -> Fault:
        # The buffered log ends at its own error, so it does not describe a later fault.
        severity = fault.symptom.severity
        is_miopen_error = severity in (SymptomSeverity.VAGUE, SymptomSeverity.ERROR)
        if (
            fault.role is not FaultRole.FAULT
            or not is_miopen_error
            or abs(fault.line - notice_line) > _MAX_NOTICE_DISTANCE
        ):
            return fault
        if causes and severity is SymptomSeverity.VAGUE:
            return replace(fault, role=FaultRole.ECHO)
        state = fault.state
        has_activity = state.kernel or state.problem or state.loads
        return (
            fault
            if has_activity
            else replace(fault, state=replace(buffered_run.state, log=buffered_run.name))
        )

    faults = [*map(update_fault, run.faults), *causes]
    faults.sort(key=lambda fault: list(FaultRole).index(fault.role))
    gaps = [f"In {buffered_run.name}: {gap}" for gap in buffered_run.gaps if causes]
    merged = replace(run, faults=tuple(faults), gaps=(*run.gaps, *gaps))
    return merged.select_fault(faults[0]) if merged.failed else merged
