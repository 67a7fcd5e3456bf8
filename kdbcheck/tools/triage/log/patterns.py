"""Patterns that map the log lines of MIOpen, MIOpenDriver and the HIP runtime to events.

No pattern is anchored, since launchers and CI systems prepend their own text to a line.
"""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from kdbcheck.kdb.store.keys import split_object_name
from kdbcheck.tools.operations import benchdnn_options
from kdbcheck.tools.operations.benchdnn import parse_benchdnn_command, parse_benchdnn_problem
from kdbcheck.tools.operations.driver import ARGUMENTS, parse_driver_command
from kdbcheck.tools.operations.findkey import (
    KEY,
    NETWORK_CONFIG,
    convert_network_config,
    parse_find_key,
)
from kdbcheck.tools.operations.model import EnvironmentSetting, Operation, Origin
from kdbcheck.tools.operations.perfkey import PERF_KEY, parse_perf_key
from kdbcheck.tools.operations.text import format_operation_id
from kdbcheck.tools.triage.log.events import (
    DatabaseEvent,
    Event,
    KernelEvent,
    KernelState,
    LoadEvent,
    LoadOutcome,
    Milestone,
    ProblemEvent,
    RowKey,
    SearchEvent,
    SolverEvent,
    SolverRole,
    VersionEvent,
)
from kdbcheck.tools.triage.log.onednn import parse_onednn_line

_SOLVER = r"([A-Za-z]\w*(?:<[\w, -]*>)?)"
_SUPPORTED_FLAGS = {
    "cudnn": ("enabled", "benchmark", "deterministic", "allow_tf32"),
    "mkldnn": ("enabled", "deterministic", "allow_tf32"),
    "miopen": ("immediate",),
}
_OUTCOMES = {"Loading": LoadOutcome.ASKED, "loaded": LoadOutcome.CACHED}


@dataclass(frozen=True)
class EventPattern:
    """One kind of log line, and the events that it produces."""

    word: str  # lines without this keyword skip the regex
    regex: re.Pattern[str]
    events: Callable[..., tuple[Event, ...]]  # called with the regex's groups


def _compile_pattern(
    keyword: str, regex: str, build: Callable[..., Event | tuple[Event, ...] | None]
) -> EventPattern:
    # A training loop repeats its lines, and reparsing one costs far more than a cache lookup.
    @functools.lru_cache(maxsize=1024)
    def build_events(*groups: str | None) -> tuple[Event, ...]:
        result = build(*groups) or ()
        return result if isinstance(result, tuple) else (result,)

    return EventPattern(keyword, re.compile(regex, re.ASCII), build_events)


def _create_problem_event(
    operations: tuple[Operation, ...], from_key: bool = False
) -> ProblemEvent:
    return ProblemEvent(operations, tuple(map(format_operation_id, operations)), from_key)


def _parse_driver_line(log_prefix: str | None, arguments: str) -> tuple[Event, ...]:
    milestone = Milestone.WENT_ON if log_prefix else Milestone.STARTED
    return milestone, _create_problem_event(
        parse_driver_command(arguments, logged=bool(log_prefix))
    )


def _parse_descriptor_line(text: str) -> ProblemEvent:
    return _create_problem_event((parse_benchdnn_problem(text),))


def _parse_benchdnn_line(arguments: str) -> ProblemEvent | None:
    # A command that only names a batch file or requests help contains no problem.
    has_descriptor = any(not argument.startswith("-") for argument in arguments.split())
    return _create_problem_event(parse_benchdnn_command(arguments)) if has_descriptor else None


def _parse_perf_key_line(text: str) -> ProblemEvent | None:
    return _create_problem_event((parse_perf_key(text),)) if PERF_KEY.fullmatch(text) else None


def _parse_find_key_line(text: str) -> ProblemEvent | None:
    if (match := KEY.match(text)) is None:
        return None
    convolution = parse_find_key(match[0])
    if (suffix := text[match.end() :]).startswith("_"):
        notes = (*convolution.origin.notes, f"The key's unknown suffix {suffix[:80]} is left out.")
        convolution = replace(convolution, origin=Origin(notes=notes))
    return replace(_create_problem_event((convolution,), from_key=True), has_tensor_strides=True)


def _parse_network_config(text: str) -> ProblemEvent | None:
    match = NETWORK_CONFIG.match(text)
    problem = _parse_find_key_line(convert_network_config(match)) if match else None
    return problem and replace(problem, has_tensor_strides=False)


def _parse_load(verb: str, name: str, options: str) -> LoadEvent:
    # Early releases log the name without its `.o` suffix, and later ones quote it.
    kernel_file, _ = split_object_name(name.strip('"'))
    return LoadEvent(
        RowKey(kernel_file, options), _OUTCOMES.get(verb, LoadOutcome.COMPILED), verb == "Saving"
    )


def _parse_database(kind: str, quoted_path: str) -> DatabaseEvent:
    return DatabaseEvent(kind == "system", quoted_path.strip('"').replace("\\\\", "\\"))


def _parse_timed_solver(selected: str | None, name: str, kernels: str) -> SolverEvent:
    role = SolverRole.CHOSEN if selected else SolverRole.TIMED
    return SolverEvent(name, role, tuple(filter(None, kernels.split("/"))))


def _parse_backend_flag(backend: str, name: str, value: str) -> EnvironmentSetting | None:
    is_supported = name in _SUPPORTED_FLAGS[backend]
    return EnvironmentSetting(f"{backend}.{name}", value == "True") if is_supported else None


_create_chosen_solver = functools.partial(SolverEvent, role=SolverRole.CHOSEN)
_create_considered_solver = functools.partial(SolverEvent, role=SolverRole.CONSIDERED)
_create_running_solver = functools.partial(SolverEvent, role=SolverRole.RUNNING)
_create_launched_kernel = functools.partial(KernelEvent, state=KernelState.LAUNCHED)
_create_prepared_kernel = functools.partial(KernelEvent, state=KernelState.PREPARED)
_TIMED_SOLVER = rf"\] (Selected: )?{_SOLVER}: ([\w./]*): [0-9.e+-]+(?: <| >=|, worksp)"
_KEY = r"(?<![\w-])([0-9]+-[0-9]+-[0-9]+-[\w-]+)"
# Exclude the timings at both ends, so that a repeated primitive yields identical text.
_ONEDNN = (
    r"dnnl?_verbose,(?:v[0-9]+,)?(?:[0-9]+\.[0-9]+,)?(?:primitive,)?"
    r"(.*(?=,[0-9.e+-]+$)(?<!,)|.*)"
)

PATTERNS = (
    _compile_pattern("kernel_name = ", r"kernel_name = ([\w.$]+)", _create_launched_kernel),
    _compile_pattern("ShaderName : ", r"ShaderName : (.+)", _create_launched_kernel),
    _compile_pattern("Preparing kernel: ", r"Preparing kernel: ([\w.$]+)", _create_prepared_kernel),
    _compile_pattern(
        " binary for: ",
        r"(Loading|loaded|load|Saving) binary for: (.{1,999}?) ?; args: ?(.*)",
        _parse_load,
    ),
    _compile_pattern(
        "atabase", r"Initializing (?:In Memory )?(system|user) database file ?(.*)", _parse_database
    ),
    _compile_pattern(
        "MIOpenDriver",
        rf"(\[LogCmd\w*\] (?:\./bin/)?)?MIOpenDriver(?:\.exe)?[\"':]? +({ARGUMENTS})",
        _parse_driver_line,
    ),
    _compile_pattern(" -n ", rf"^[>`\s]*()(?=conv|bnorm)({ARGUMENTS})", _parse_driver_line),
    _compile_pattern("_ic", r"^[>`$\s]*((?:g[0-9]+)?mb[0-9]+_\w+)$", _parse_descriptor_line),
    _compile_pattern(
        "benchdnn",
        rf"benchdnn(?:\.exe)?[\"']? +({benchdnn_options.ARGUMENTS})",
        _parse_benchdnn_line,
    ),
    _compile_pattern(
        "__REPRO: ", rf"__REPRO: ({benchdnn_options.ARGUMENTS})", _parse_benchdnn_line
    ),
    # Match these only as perf-db lines: the library's own log specifies the problem more precisely.
    *(
        _compile_pattern(keyword, r"^[>`\s]*([23]x\w+)", _parse_perf_key_line)
        for keyword in ("xNC", "xNHWC", "xNDHWC")
    ),
    _compile_pattern("-0-NC", _KEY, _parse_find_key_line),
    _compile_pattern("-0-NHWC", _KEY, _parse_find_key_line),
    _compile_pattern("-0-NDHWC", _KEY, _parse_find_key_line),
    _compile_pattern("invoker for problem ", r"invoker for problem (\w+)", _parse_network_config),
    _compile_pattern("invoker for problem ", rf" and solver {_SOLVER}", _create_chosen_solver),
    _compile_pattern("solver_id = ", rf"solver_id = {_SOLVER}", _create_chosen_solver),
    _compile_pattern(
        " Algorithm: ", rf"(?:Chosen Algorithm: |Solution: [0-9]+/){_SOLVER}", _create_chosen_solver
    ),
    _compile_pattern("[EvaluateInvokers]", _TIMED_SOLVER, _parse_timed_solver),
    _compile_pattern(
        "[EvaluateInvokers]", rf"Evaluating Solver: (?:\w+:)?{_SOLVER}", _create_running_solver
    ),
    _compile_pattern("regenerating", "Find-db regenerating", lambda: SearchEvent(tuning=False)),
    _compile_pattern(
        "solution among", "Searching the best solution", lambda: SearchEvent(tuning=True)
    ),
    _compile_pattern("[~GPUMem]", "hipFree", lambda: Milestone.WENT_ON),
    _compile_pattern(" Verifies ", " Verifies (?:OK|on)", lambda: Milestone.WENT_ON),
    _compile_pattern(" Kernel Time", "GPU Kernel Time", lambda: Milestone.WENT_ON),
    *(
        _compile_pattern(keyword, re.escape(keyword), lambda: Milestone.PROGRESS)
        for keyword in ("100%|", "Prompt executed", "[       OK ]", "Epoch ", "epoch ")
    ),
    _compile_pattern("[FindConv", _TIMED_SOLVER, _parse_timed_solver),
    _compile_pattern(
        "[FindSolutionImpl]",
        rf"\] (?:Perf Db: [a-z ]+: )?{_SOLVER}(?: \(|$)",
        _create_considered_solver,
    ),
    _compile_pattern(
        ": Success.", rf"\[SearchFor\w+\] {_SOLVER}: Success\.", _create_considered_solver
    ),
    _compile_pattern(" version ", r"\b(HIP) version ([0-9][\w.-]*)", VersionEvent),
    _compile_pattern(" version ", r"\b(MIOpen) version ([0-9][\w.-]*)", VersionEvent),
    _compile_pattern("Raw device name", r"Raw (device) name: ([\w:+-]+)", VersionEvent),
    _compile_pattern(
        "MIOPEN_FIND_MODE", r"(MIOPEN_FIND_MODE)(?:=| = [A-Z_]+\()(\w+)", EnvironmentSetting
    ),
    _compile_pattern(
        "FIND_ONLY_SOLVER", r"(MIOPEN_DEBUG_FIND_ONLY_SOLVER)=[\"']?([\w<>-]+)", EnvironmentSetting
    ),
    _compile_pattern("HSA_", r"(HSA_OVERRIDE_GFX_VERSION)=[\"']?([0-9.]+)", EnvironmentSetting),
    _compile_pattern(
        "torch.backends.",
        r"torch\.backends\.(cudnn|mkldnn|miopen)\.(\w+) ?= ?(True|False)",
        _parse_backend_flag,
    ),
    _compile_pattern(
        "exhaustiveSearch",
        r"exhaustiveSearch = 1",
        lambda: EnvironmentSetting("cudnn.benchmark", True),
    ),
    _compile_pattern("_verbose,", _ONEDNN, parse_onednn_line),
)
