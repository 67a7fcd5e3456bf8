"""Print notes and errors on standard error, and exit from a command without a traceback."""

import contextlib
import io
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from typing import NoReturn

import click

from kdbcheck.support.errors import KdbcheckError

BAD_INPUT = 2
# Shells report termination by signal as 128 plus its number. Click would exit with 1, which here
# means "stale".
_SIGNAL_STATUS_BASE = 128
INTERRUPTED = _SIGNAL_STATUS_BASE + signal.SIGINT
PIPE_CLOSED = _SIGNAL_STATUS_BASE + 13  # SIGPIPE, which Windows does not define


@contextlib.contextmanager
def handle_exit_conditions() -> Iterator[None]:
    """Convert bad input, output errors and signals to a one-line message and an exit status."""
    _replace_closed_streams()
    _enable_output_buffering()
    _escape_unencodable_output()
    try:
        with _unwind_on_signals():
            try:
                yield
            finally:
                # Buffered output can still fail, and must do so before the status is chosen.
                sys.stdout.flush()
    except KdbcheckError as error:
        _exit_with_status(BAD_INPUT, error)
    except KeyboardInterrupt:
        _exit_with_status(INTERRUPTED)
    except BrokenPipeError:
        _exit_with_status(PIPE_CLOSED)
    except OSError as error:
        subject = f"cannot use {error.filename}" if error.filename else "input or output failed"
        advice = "Check the path, its permissions and the free space on its disk"
        _exit_with_status(BAD_INPUT, KdbcheckError(f"{subject}: {error.strerror or error}", advice))
    except MemoryError:
        _exit_with_status(
            BAD_INPUT, KdbcheckError("out of memory", "Allow more, or run with --jobs 1")
        )


def print_messages(label: str, messages: Iterable[str]) -> None:
    """Print a line for each message on standard error, after a label such as `note`."""
    from kdbcheck.support.escape import escape_unprintable

    for message in messages:
        click.echo(f"{label}: {escape_unprintable(message)}", err=True)


def _exit_with_status(status: int, error: KdbcheckError | None = None) -> NoReturn:
    if error is not None:
        with contextlib.suppress(OSError):
            print_messages("error", [str(error)])
    _drop_unwritable_output()
    raise click.exceptions.Exit(status)


def _drop_unwritable_output() -> None:
    """Discard output that cannot be written.

    Otherwise Python retries at exit, prints an error and changes the exit status.
    """
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _replace_closed_streams() -> None:
    """Open the null device for each standard stream that was closed at startup, as by `>&-`."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))


def _enable_output_buffering() -> None:
    """Buffer standard output.

    Under PYTHONUNBUFFERED, Python drops the rest of a write that a full disk truncates.
    """
    stream = sys.stdout
    if isinstance(getattr(stream, "buffer", None), io.FileIO):
        raw = io.FileIO(stream.fileno(), "w", closefd=False)
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, line_buffering=True)


def _escape_unencodable_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.errors != "backslashreplace":
            stream.reconfigure(errors="backslashreplace")


@contextlib.contextmanager
def _unwind_on_signals() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP like Ctrl-C, so that workers and temporary files are removed."""

    def raise_system_exit(signal_number: int, _frame: object) -> None:
        raise SystemExit(_SIGNAL_STATUS_BASE + signal_number)

    with contextlib.ExitStack() as exit_stack:
        for name in ("SIGTERM", "SIGHUP"):
            signal_number = getattr(signal, name, None)
            if signal_number is not None and signal.getsignal(signal_number) == signal.SIG_DFL:
                with contextlib.suppress(ValueError):  # Only the main thread may set handlers.
                    exit_stack.callback(
                        signal.signal,
                        signal_number,
                        signal.signal(signal_number, raise_system_exit),
                    )
        yield
