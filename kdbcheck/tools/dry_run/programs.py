"""Run a program until it exits, hangs or is interrupted, then kill its process group."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kdbcheck.support.errors import KdbcheckError

_STDERR_FD = 2
_POLL_INTERVAL_SECONDS = 0.2
_CHILD_EXIT_TIMEOUT_SECONDS = 2


@dataclass(frozen=True)
class ProgramResult:
    """How a program terminated."""

    failure: str | None = None  # a clause, such as "was killed by SIGSEGV"
    interrupt: int | None = None  # the signal that kdbcheck itself received
    left_running: frozenset[int] = frozenset()  # the pids of children that had to be killed


def run_program(
    command: Sequence[str],
    environment: Mapping[str, str],
    get_progress: Callable[[], object],
    idle_timeout_seconds: float,
    log: Path | None = None,
) -> ProgramResult:
    """Run `command`, and kill it once `get_progress()` is unchanged for `idle_timeout_seconds`.

    With `log`, the program appends its output to that file and runs in its directory. Otherwise it
    writes to standard error, since standard output is reserved for the report.
    """
    with log.open("ab") if log else contextlib.nullcontext() as file:
        try:
            process = subprocess.Popen(
                command,
                env=environment,
                cwd=log and log.parent,
                stdin=subprocess.DEVNULL if log else None,
                stdout=file or _STDERR_FD,
                stderr=file,
                start_new_session=True,
            )
        except OSError as error:
            raise KdbcheckError(
                f"cannot run {command[0]}: {error.strerror}", "Check its path and permissions"
            ) from error
    try:
        if not _wait_for_exit(process, get_progress, idle_timeout_seconds):
            return ProgramResult(
                f"hung, and was stopped after {idle_timeout_seconds:g} s (see --timeout)"
            )
        return ProgramResult(
            _describe_failure(process.returncode), left_running=_wait_for_process_group(process.pid)
        )
    except KeyboardInterrupt:
        return ProgramResult("was interrupted", signal.SIGINT)
    except SystemExit as system_exit:  # How the command line unwinds on SIGTERM.
        if not isinstance(system_exit.code, int) or system_exit.code <= 128:
            raise
        return ProgramResult("was interrupted", system_exit.code - 128)
    finally:
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _wait_for_exit(
    process: subprocess.Popen[bytes],
    get_progress: Callable[[], object],
    idle_timeout_seconds: float,
) -> bool:
    """Return True when `process` exits, or False when the idle timeout expires."""
    last_progress, last_change_time = get_progress(), time.monotonic()
    while time.monotonic() - last_change_time < idle_timeout_seconds:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(min(_POLL_INTERVAL_SECONDS, idle_timeout_seconds))
            return True
        if (progress := get_progress()) != last_progress:
            last_progress, last_change_time = progress, time.monotonic()
    return False


def _describe_failure(status: int) -> str | None:
    if status >= 0:
        return f"exited with status {status}" if status else None
    names = {member.value: member.name for member in signal.Signals}
    return f"crashed with {names.get(-status, f'signal {-status}')}"


def _wait_for_process_group(group_id: int) -> frozenset[int]:
    """Wait briefly for the process group `group_id` to exit, and return the remaining pids."""
    deadline = time.monotonic() + _CHILD_EXIT_TIMEOUT_SECONDS
    while (remaining_pids := _list_group_pids(group_id)) and time.monotonic() < deadline:
        time.sleep(_POLL_INTERVAL_SECONDS / 4)
    return remaining_pids


def _list_group_pids(group_id: int) -> frozenset[int]:
    try:
        os.killpg(group_id, 0)
    except OSError:
        return frozenset()
    pids = set()
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, ValueError):
            state, _, process_group_id = path.read_bytes().rpartition(b")")[2].split()[:3]
            if state != b"Z" and int(process_group_id) == group_id:
                pids.add(int(path.parent.name))
    return frozenset(pids)
