"""Read the workload to reproduce from a log, or from problems that the user typed."""

import io
import os

from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.operations.commands import parse_commands
from kdbcheck.tools.operations.model import Workload
from kdbcheck.tools.triage.advice import MIOPEN_LOGGING, ONEDNN_LOGGING
from kdbcheck.tools.triage.log.process import MAX_HISTORY
from kdbcheck.tools.triage.log.reader import STANDARD_INPUT, read_log, read_stream
from kdbcheck.tools.triage.log.state import LoggedRun


def read_workload(text: str, before: int | None = None) -> Workload:
    """Read a log file, a pasted log or typed problems, whichever `text` is."""
    if text == STANDARD_INPUT or os.path.exists(text):
        return _extract_workload(read_log(text), before)
    if "_verbose," in text or "MIOpen(" in text:
        pasted = io.BytesIO(text.encode(errors="replace"))
        return _extract_workload(read_stream(pasted, "that was pasted"), before)
    return parse_commands(text)


def _extract_workload(run: LoggedRun, before: int | None) -> Workload:
    """Return the failing operation, preceded by at most `before` earlier operations."""
    state = run.state
    operations = [*state.history, *([state.problem.value] if state.problem else [])]
    if not operations:
        raise KdbcheckError(
            f"the log {run.name} names no operation",
            f"Log the run again with {MIOPEN_LOGGING}, or for oneDNN with {ONEDNN_LOGGING}",
        )
    notes = [*run.gaps, *run.notes]
    faulted = run.failed
    if not faulted:
        notes.append("The log holds no fault; these are its last operations.")
    elif state.problem is None:
        notes.append(
            "The log names only operations that finished, so the failing one is missing; "
            f"{ONEDNN_LOGGING} would show it."
        )
    if state.ambiguous:
        notes.append("Several processes share the log; these are the last one's operations.")
    if before is not None:
        operations = operations[-before - 1 :]
    elif state.history_truncated:
        notes.append(f"Only the last {MAX_HISTORY} distinct operations are kept.")
    ends_in_fault = faulted and state.problem is not None
    return Workload(tuple(operations), state.settings, ends_in_fault, tuple(notes))
