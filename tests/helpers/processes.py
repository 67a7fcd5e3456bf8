"""Run the command line as a subprocess, for behaviour that `CliRunner` cannot show."""

import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import psutil
import pytest

TIMEOUT_SECONDS = 120
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def start_cli(*arguments: object, prelude: str = "", **keywords: Any) -> subprocess.Popen[bytes]:
    """Start the command line. `prelude` is Python code that runs first, to set a limit."""
    program = f"{prelude}\nfrom kdbcheck.cli import main\nmain(prog_name='kdbcheck')"
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.Popen(command, **{**streams, **keywords})


def wait_for_exit(process: subprocess.Popen[bytes]) -> tuple[int, str, str]:
    """Return the exit status, stdout and stderr. A traceback or a timeout fails the test."""
    try:
        output, errors = (data or b"" for data in process.communicate(timeout=TIMEOUT_SECONDS))
    finally:
        process.kill()
    assert b"Traceback" not in errors and b"Exception ignored" not in errors, errors.decode()
    return process.returncode, output.decode(), errors.decode()


def make_rlimit_prelude(resource: str, amount: int) -> str:
    return (
        f"import resource; resource.setrlimit(resource.RLIMIT_{resource}, ({amount}, {amount}))\n"
    )


def has_exited(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until[Found](poll: Callable[[], Found]) -> Found:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := poll()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return result
