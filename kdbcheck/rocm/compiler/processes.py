"""Run compiler processes with a timeout, and kill them all on request."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ProcessResult:
    """The exit status and output of a process."""

    status: int | None  # negative for a signal; None if it timed out or was not started
    output: str


class ProcessRunner:
    """Runs commands from any thread, each in its own process group, since clang has children."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._stopped = False

    def run_command(self, command: Sequence[str], directory: Path, timeout: float) -> ProcessResult:
        """Run `command` in `directory`. Raise OSError if the program cannot be started."""
        with self._lock:
            if self._stopped:
                return ProcessResult(None, "")
            process = subprocess.Popen(
                command,
                cwd=directory,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            self._running.add(process)
        with process:
            try:
                output, _ = process.communicate(timeout=timeout)
            except subprocess.TimeoutExpired:
                return ProcessResult(None, "")
            finally:
                with self._lock:
                    self._running.discard(process)
                    _kill_process_group(process)
        return ProcessResult(process.returncode, output.decode(errors="replace"))

    def kill_all(self) -> None:
        """Kill the running processes, and start no further ones."""
        with self._lock:
            self._stopped = True
            for process in self._running:
                _kill_process_group(process)


def _kill_process_group(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is not None:  # Its pid may have been reused.
        return
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
