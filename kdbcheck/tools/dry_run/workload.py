"""Run a command, or each problem of a file, in the sandbox."""

import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kdbcheck.rocm.device.trace import mark_problem
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.dry_run import client
from kdbcheck.tools.dry_run.problems import Problem
from kdbcheck.tools.dry_run.programs import ProgramResult, run_program
from kdbcheck.tools.dry_run.sandbox import Sandbox
from kdbcheck.tools.operations.model import Convolution, DataType, get_default_layout

# Without --timeout, the longest time between device calls. One compile can take minutes.
DEFAULT_IDLE_TIMEOUT_SECONDS = 900

# miopenDataType_t and miopenTensorLayout_t.
DATA_TYPES = {
    DataType.FP16: 0, DataType.FP32: 1, DataType.INT32: 2, DataType.INT8: 3, DataType.BF16: 5,
    DataType.FP64: 6, DataType.FP8: 7, DataType.BF8: 8, DataType.INT64: 9,
}  # fmt: skip
LAYOUTS = {"NCHW": 0, "NHWC": 1, "CHWN": 2, "NCDHW": 7, "NDHWC": 8}
# Logged by every run of a MIOpen that has no assembler, which continues without one.
_IGNORED_ERROR_MARKER = "[ValidateGcnAssembler"
_DRIVER_PATTERNS = ("bin/MIOpenDriver", "libexec/rocm/*/MIOpenDriver")


@dataclass
class WorkloadOutcomes:
    """The failures of the command or of individual problems."""

    command: ProgramResult = field(default_factory=ProgramResult)
    problems: dict[int, str] = field(default_factory=dict)  # the cause of failure, by problem index
    # the first error that each problem printed
    errors: dict[int, str] = field(default_factory=dict)
    interrupt: int | None = None


def run_command(
    command: Sequence[str], sandbox: Sandbox, timeout: float | None
) -> WorkloadOutcomes:
    result = _run_in_sandbox(command, sandbox, timeout)
    return WorkloadOutcomes(result, interrupt=result.interrupt)


def run_problems(
    problems: Sequence[Problem], sandbox: Sandbox, timeout: float | None
) -> WorkloadOutcomes:
    outcomes = WorkloadOutcomes()
    pending = dict(enumerate(problems))
    for index, problem in enumerate(problems):
        if problem.fault:
            outcomes.problems[index] = problem.fault
            del pending[index]
    _run_convolutions(pending, sandbox, timeout, outcomes)
    driver = _find_driver(sandbox.library)
    for index, problem in pending.items():
        if outcomes.interrupt:
            outcomes.problems[index] = "the run was interrupted"
        elif driver is None:
            outcomes.problems[index] = "it needs MIOpenDriver, which is not installed or on PATH"
        else:
            mark_problem(sandbox.trace, index)
            with _get_log_path(sandbox).open("a") as log:
                print(f"\n{client.PROBLEM_HEADING}{index}", file=log)
            command = [driver, *problem.driver_arguments, "-V", "0", "-i", "1"]
            result = _run_in_sandbox(command, sandbox, timeout, quiet=True)
            outcomes.interrupt = result.interrupt
            if result.failure:
                outcomes.problems[index] = f"MIOpenDriver {result.failure}"
    outcomes.errors = _read_first_errors(_get_log_path(sandbox))
    return outcomes


def _read_first_errors(log: Path) -> dict[int, str]:
    errors: dict[int, str] = {}
    problem_index = None
    log.touch()
    with log.open(errors="replace") as lines:
        for line in lines:
            if heading := re.fullmatch(rf"{client.PROBLEM_HEADING}(\d+)\n", line):
                problem_index = int(heading[1])
            elif (
                problem_index is not None
                and "error" in line.lower()
                and _IGNORED_ERROR_MARKER not in line
            ):
                errors.setdefault(problem_index, line.strip())
    return errors


def _run_convolutions(
    pending: dict[int, Problem], sandbox: Sandbox, timeout: float | None, outcomes: WorkloadOutcomes
) -> None:
    """Run the `pending` convolutions in one process, restarting it after each crash or hang."""
    indices = [index for index, problem in pending.items() if problem.convolutions]
    requests, results = sandbox.folder / "requests", sandbox.folder / "answers"
    with requests.open("w") as file:
        for index in indices:
            print(
                json.dumps([index, [*map(_build_request, pending[index].convolutions)]]), file=file
            )
    done_count = 0
    while done_count < len(indices) and not outcomes.interrupt:
        results.unlink(missing_ok=True)
        arguments = (client.__file__, sandbox.library, requests, done_count, sandbox.trace, results)
        command = [sys.executable, "-I", "-S", *map(str, arguments)]
        result = _run_in_sandbox(command, sandbox, timeout, quiet=True, progress_file=results)
        outcomes.interrupt = result.interrupt
        if not results.exists():
            if result.interrupt:
                return
            raise _make_load_error(sandbox, result)
        failures = [json.loads(line) for line in results.read_bytes().split(b"\n")[:-1]]
        failures.append(f"MIOpen {result.failure or 'ended its process'}")
        for index, failure in zip(indices[done_count:], failures, strict=False):
            del pending[index]
            if failure:
                outcomes.problems[index] = failure
        done_count += len(failures)


def _run_in_sandbox(
    command: Sequence[str],
    sandbox: Sandbox,
    timeout: float | None,
    quiet: bool = False,
    progress_file: Path | None = None,
) -> ProgramResult:
    """Run `command`. `timeout` covers the entire run, or restarts when `progress_file` grows."""
    watched = sandbox.trace if timeout is None else progress_file
    environment = sandbox.build_environment()
    if quiet:
        environment["TMPDIR"] = str(_get_log_path(sandbox).parent)
    return run_program(
        command,
        environment,
        lambda: watched.stat().st_size if watched and watched.exists() else None,
        timeout or DEFAULT_IDLE_TIMEOUT_SECONDS,
        _get_log_path(sandbox) if quiet else None,
    )


def _get_log_path(sandbox: Sandbox) -> Path:
    return sandbox.folder / "work" / "output"


def _make_load_error(sandbox: Sandbox, result: ProgramResult) -> KdbcheckError:
    log_lines = _get_log_path(sandbox).read_text(errors="replace").strip().splitlines()
    return KdbcheckError(
        f"cannot start {sandbox.library}: {log_lines[-1] if log_lines else f'it {result.failure}'}",
        "Run kdbcheck where that library works, or put what it needs in LD_LIBRARY_PATH",
    )


def _find_driver(library: Path | None) -> str | None:
    prefixes = list(library.parents)[1:3] if library else []
    candidates = (
        path for root in prefixes for pattern in _DRIVER_PATTERNS for path in root.glob(pattern)
    )
    driver = next((str(path) for path in candidates if os.access(path, os.X_OK)), None)
    driver = driver or shutil.which("MIOpenDriver")
    return driver and os.path.abspath(driver)


def _build_request(convolution: Convolution) -> dict[str, Any]:
    """Convert `convolution` to the arguments of the C interface."""
    axes, groups, types = convolution.axes, convolution.groups, convolution.types
    if set(types) == {DataType.INT8}:  # `convint8` sums into 32 bits.
        types = (*types[:2], DataType.INT32)
    channels = (convolution.in_channels, convolution.out_channels)
    filter_count, filter_channels = channels if convolution.transposed else channels[::-1]
    lengths = (
        [convolution.batch, channels[0], *(axis.input for axis in axes)],
        [filter_count, filter_channels // groups, *(axis.filter for axis in axes)],
        [convolution.batch, channels[1], *(axis.output for axis in axes)],
    )
    # A type or layout without a MIOpen enumerator is passed as -1, which MIOpen rejects.
    x, w, y = (
        {
            "lengths": sizes,
            "type": DATA_TYPES.get(kind, -1),
            "layout": LAYOUTS.get(layout, -1),
            "cast": cast and DATA_TYPES.get(cast, -1),
            "strides": strides,
        }
        for sizes, kind, layout, cast, strides in zip(
            lengths,
            types,
            convolution.layouts,
            convolution.casts,
            convolution.tensor_strides,
            strict=True,
        )
    )
    bias = {
        "lengths": [1, channels[1], *[1] * len(axes)],
        "layout": LAYOUTS[get_default_layout(len(axes))],
    }
    return {
        "direction": convolution.direction.value,
        "x": x,
        "w": w,
        "y": y,
        "bias": {**y, **bias, "cast": None, "strides": None} if convolution.bias else None,
        "pads": [axis.pad for axis in axes],
        "strides": [axis.stride for axis in axes],
        "dilations": [axis.dilation for axis in axes],
        "output_pads": [max(axis.output - axis.transposed_output, 0) for axis in axes],
        "groups": groups,
        "transposed": int(convolution.transposed),
        "deterministic": convolution.deterministic,
        "tf32": convolution.tf32,
    }
