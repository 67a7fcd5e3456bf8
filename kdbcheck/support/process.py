"""A child process that runs a kdbcheck function and exchanges pickles over its own pipes.

Unlike a `multiprocessing` child, it shares no lock or queue that could stay locked if it is killed,
and never imports the caller's main module.
"""

import contextlib
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import IO, Any, cast

from kdbcheck.support.errors import KdbcheckError

_PIPE_BYTES = 2**20
_STOP_TIMEOUT_SECONDS = 1


class ChildProcess:
    """The parent's handle on a child process."""

    def __init__(self, function: Callable[[], None]) -> None:
        """Start `function` in a child. Raises OSError when no more processes are allowed."""
        program = (
            "import sys; sys.path[:] = sys.argv[1:]; "
            f"from {function.__module__} import {function.__name__} as serve; serve()"
        )
        # Children also receive Ctrl-C, and the user should not see their tracebacks.
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-c", program, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._requests = _enlarge_pipe(cast(IO[bytes], self._process.stdin))
        self._replies = _enlarge_pipe(cast(IO[bytes], self._process.stdout))

    def send(self, value: object) -> None:
        # A terminated child is reported when its reply is read, after the preceding rows.
        with contextlib.suppress(OSError):
            send_pickle(value, self._requests)

    def receive(self) -> Any:
        try:
            return pickle.load(self._replies)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            status = self._wait_or_kill()
            termination = (
                f"was killed by signal {-status}" if status < 0 else f"failed (status {status})"
            )
            raise KdbcheckError(
                f"a worker process {termination}, so the scan is incomplete",
                "Run it again; if memory is short, add --jobs 1",
            ) from error

    def close(self) -> None:
        self._process.terminate()
        for pipe in (self._replies, self._requests):
            with contextlib.suppress(OSError):
                pipe.close()
        self._wait_or_kill()

    def _wait_or_kill(self) -> int:
        try:
            return self._process.wait(_STOP_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.wait()


def send_pickle(value: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def _enlarge_pipe(pipe: IO[bytes]) -> IO[bytes]:
    """Enlarge the buffer of `pipe` to fit full batches, so that its ends need not synchronize."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return pipe
