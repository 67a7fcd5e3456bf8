"""The problems in a find-db, a list of MIOpenDriver commands, or a log."""

import bz2
import contextlib
import gzip
import io
import itertools
import re
import shlex
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.textfile import sniff_encoding
from kdbcheck.tools.operations.driver import parse_driver_command
from kdbcheck.tools.operations.driver_command import render_driver_command
from kdbcheck.tools.operations.findkey import parse_find_key
from kdbcheck.tools.operations.model import Convolution, InexpressibleError

_MAX_LINE_LENGTH = 2**20
_FIND_DB_KEY = re.compile(r"\d+-\d+-\d+-\d+[-x]")
# The driver's own log lines continue with a level and a function: `MIOpenDriver Info2 [GPUMem]`.
_DRIVER_COMMAND = re.compile(r"MIOpenDriver(?:\.exe)?[\"':]?\s+([A-Za-z]\w*(?:\s+-.*|\s*))$")
_BARE_COMMAND = re.compile(r"[A-Za-z]\w*(\s+-.*)?")
_LOG_LINE = re.compile(r"MIOpen(?:\(\w+\))?: ")
_SHELL_SYNTAX = re.compile(r"\d?[<>|&;]")
# Flags that change what the driver measures or checks, but not its calls to the library.
_DRIVER_ONLY_FLAGS = {"-V", "--verify", "-i", "--iter", "-t", "-w", "--wall", "-P", "--printconv"}
_NEXT_STEP = "Give a find-db, MIOpenDriver commands, or a log made with MIOPEN_ENABLE_LOGGING_CMD=1"


@dataclass(frozen=True)
class Problem:
    """One input line: convolutions for the C interface, or else arguments for the driver."""

    line: int
    text: str
    convolutions: tuple[Convolution, ...] = ()
    driver_arguments: tuple[str, ...] = ()
    fault: str | None = None  # why it cannot be run


@dataclass(frozen=True)
class ProblemFile:
    """The distinct problems of a file."""

    problems: tuple[Problem, ...]
    find_db: str  # its lines that name solvers
    other_lines: int  # of a log or script, which name no problem


def read_problems(path: Path) -> ProblemFile:
    """Read `path` in several passes, since the log of a long job would not fit in memory."""
    with _open_seekable(path) as file:
        try:
            return _parse_problems(_open_as_text(file), path)
        except (OSError, EOFError, ValueError, zlib.error) as error:
            raise KdbcheckError(
                f"{path} is damaged or cut short", "Copy or download it again"
            ) from error


def _parse_problems(text: TextIO, path: Path) -> ProblemFile:
    is_log = any(_LOG_LINE.search(line) for _, line in _iterate_logical_lines(text))
    is_mixed = is_log or any(
        _DRIVER_COMMAND.search(line) for _, line in _iterate_logical_lines(text)
    )
    commands = set()
    problems: dict[str, Problem] = {}
    records = []
    other_line_count = 0
    for line_number, line in _iterate_logical_lines(text):
        driver_match = _DRIVER_COMMAND.search(line)
        bare_match = None if is_log else _BARE_COMMAND.fullmatch(line)
        if not is_log and _FIND_DB_KEY.match(line):
            problem = _parse_key_problem(line_number, line.partition("=")[0].strip())
            records += [f"{line}\n"] if "=" in line else []
        elif driver_match or (bare_match and (bare_match[1] or not is_mixed)):
            command = (driver_match[1] if driver_match else line, "[LogCmd" in line)
            if command in commands:  # A job logs its commands again in every step.
                continue
            commands.add(command)
            problem = _parse_command_problem(line_number, *command)
        elif is_mixed and "MIOpenDriver" not in _LOG_LINE.split(line)[0] and "[LogCmd" not in line:
            other_line_count += 1
            continue
        else:
            problem = Problem(
                line_number, line[:200], fault="it is no find-db key or driver command"
            )
        problems.setdefault(problem.text, problem)
    if all(problem.fault for problem in problems.values()):
        first = next(iter(problems.values()), None)
        detail = f" (line {first.line}: {first.fault})" if first else ""
        raise KdbcheckError(f"{path} holds no problem that can be run{detail}", _NEXT_STEP)
    return ProblemFile(tuple(problems.values()), "".join(records), other_line_count)


@contextlib.contextmanager
def _open_seekable(path: Path) -> Iterator[BinaryIO]:
    with contextlib.ExitStack() as stack:
        try:
            file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
            if str(path) == "-" or not file.seekable():
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
                file.seek(0)
        except OSError as error:
            raise KdbcheckError(
                f"cannot read the problem file {path}: {error.strerror}",
                "Check the path and its permissions",
            ) from error
        yield file


def _open_as_text(file: BinaryIO) -> TextIO:
    magic = file.read(3)
    file.seek(0)
    stream: Any = file
    if magic == b"BZh":
        stream = bz2.BZ2File(file)
    elif magic.startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=file, mode="rb")
    return io.TextIOWrapper(stream, sniff_encoding(stream.read(512)), errors="replace")


def _iterate_logical_lines(text: TextIO) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, joining continuations and skipping blanks and comments."""
    text.seek(0)
    start, line_number, joined = 1, 1, ""
    for line in itertools.chain(iter(lambda: text.readline(_MAX_LINE_LENGTH), ""), [""]):
        line_number += line.endswith("\n")
        joined += line.removesuffix("\n")
        if joined.endswith("\\") and len(joined) < _MAX_LINE_LENGTH:
            joined = joined[:-1] + " "
            continue
        if joined.strip() and not joined.lstrip().startswith(("#", "```")):
            yield start, joined.strip()
        start, joined = line_number, ""


def _parse_key_problem(line_number: int, key: str) -> Problem:
    try:
        convolution = parse_find_key(key)
        if _can_use_c_interface(convolution):
            return Problem(line_number, key, (convolution,))
        if any(convolution.tensor_strides):
            raise InexpressibleError("its layout needs MIOpenDriver, which takes no tensor strides")
        argv = shlex.split(render_driver_command(convolution).text)
        return Problem(line_number, key, driver_arguments=tuple(argv[1:]))
    except KdbcheckError as error:
        return Problem(line_number, key, fault=error.cause)
    except InexpressibleError as error:
        return Problem(line_number, key, fault=str(error))


def _parse_command_problem(line_number: int, arguments: str, logged: bool) -> Problem:
    try:
        argv = shlex.split(arguments.rstrip("\"'` "), comments=True)
    except ValueError:
        argv = arguments.split()
    argv = list(itertools.takewhile(lambda token: not _SHELL_SYNTAX.match(token), argv))
    text = " ".join(["MIOpenDriver", *argv])
    if "\0" in text:
        return Problem(line_number, text, fault="it holds a zero byte")
    if argv[0].startswith("conv") and len(argv) > 1:
        try:
            operations = parse_driver_command(text, logged=logged)
        except KdbcheckError as error:
            return Problem(line_number, text, fault=error.cause)
        direct = [
            operation
            for operation in operations
            if isinstance(operation, Convolution) and _can_use_c_interface(operation)
        ]
        if len(direct) == len(operations):
            return Problem(line_number, text, tuple(direct))
    return Problem(line_number, text, driver_arguments=tuple(argv))


def _can_use_c_interface(convolution: Convolution) -> bool:
    """Return whether the C interface supports all of `convolution`. If not, the driver runs it."""
    flags = set(convolution.origin.driver_flags[::2])
    return flags <= _DRIVER_ONLY_FLAGS and not convolution.layouts[0].endswith("c")
