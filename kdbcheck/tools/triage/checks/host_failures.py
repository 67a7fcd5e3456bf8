"""Diagnose a failure on the host from the surrounding log lines."""

import re

from kdbcheck.model.advice import Advice
from kdbcheck.support.text_format import elide_middle
from kdbcheck.tools.operations.model import Convolution
from kdbcheck.tools.triage.checks.launch import check_earlier_kernels
from kdbcheck.tools.triage.checks.model import CheckContext, CheckResult
from kdbcheck.tools.triage.log.context_lines import ContextPattern
from kdbcheck.tools.triage.log.state import LoggedRun, ProcessState
from kdbcheck.tools.triage.symptoms.model import CacheAtFault
from kdbcheck.tools.triage.symptoms.names import PLANE_GRIDS
from kdbcheck.tools.triage.symptoms.terminations import HOST_CRASH

_MAX_GRID_SIZE = 2**32


def check_termination(context: CheckContext) -> CheckResult | None:
    run, state = context.run, context.state
    text = run.faults[0].text
    # MIOpen logs nothing by default, so only an unfinished primitive locates the crash in oneDNN.
    if run.onednn_alone and state.unfinished and re.search(f"{HOST_CRASH}|Abort|SIGABRT", text):
        return CheckResult(
            CacheAtFault.NO,
            ("The log is oneDNN's, and holds no line of MIOpen.",),
            describe_unfinished_primitive(state),
            proven=True,
            advice=(Advice("Update oneDNN, or the framework that holds it."),),
        )
    if state.compiling is None or state.ambiguous or not re.search(HOST_CRASH, text):
        return _locate_crash(run)
    source = state.compiling.value.key.kernel_file
    step = (
        "Use MIOpen, comgr and hipRTC of one ROCm release that supports this GPU: a wheel may "
        "have loaded the system's. A debugger shows which library crashes."
    )
    result = CheckResult(
        CacheAtFault.NO,
        (f"Line {state.compiling.line}: the cache lacks {source}, and nothing ran after that.",),
        f"The host crashed while it compiled {source}.",
        proven=True,
        advice=(Advice(step),),
    )
    return check_earlier_kernels(context, result)


def _locate_crash(run: LoggedRun) -> CheckResult | None:
    frame = run.clues.find_nearest(ContextPattern.STACK_TOP, run.faults[0].line, max_distance=12)
    if frame is None:
        return None
    message = f"Line {frame[0]}: the stack's top, past the system's libraries, is in {frame[1]}."
    return CheckResult(
        CacheAtFault.UNKNOWN, (message,), f"The host crashed in {frame[1]}.", quote=frame[1]
    )


def describe_unfinished_primitive(state: ProcessState) -> str:
    step = state.unfinished[-1].value
    return (
        f"oneDNN's {step.primitive} ({step.primitive.implementation}) was {step.stage.value} "
        "and never finished, so its kernel is the likely one."
    )


def check_build(context: CheckContext) -> CheckResult:
    fault = context.run.faults[0]
    context_lines = (fault.log or context.run).clues
    source_line = context_lines.find_nearest(ContextPattern.FAILED_SOURCE, fault.line)
    compiling = fault.state.compiling
    source = (
        source_line[1]
        if source_line
        else compiling.value.key.kernel_file
        if compiling
        else "a kernel"
    )
    tool = "hipRTC" if "hiprtc" in fault.text.lower() else "MIOpen"
    evidence = [f"{tool} failed to compile {source}, and only what the cache lacks is compiled."]
    error = context_lines.find_nearest(ContextPattern.COMPILER_ERROR, fault.line)
    error = error or context_lines.find_nearest(
        ContextPattern.COMPILER_OUTPUT, fault.line, max_distance=8
    )
    if error:
        evidence.append(f"The compiler says, in line {error[0]}: {elide_middle(error[1], 400)}")
    return CheckResult(CacheAtFault.NO, tuple(evidence), quote=error[1] if error else "")


def check_grid(context: CheckContext) -> CheckResult | None:
    state = context.state
    problem = state.problem.value if state.problem else None
    if not isinstance(problem, Convolution) or not (grid := PLANE_GRIDS.get(problem.direction)):
        return None
    if state.solver and not state.solver_caveat and state.solver.value.name != grid.solver:
        return None
    items_per_sample = getattr(problem, grid.channels) * grid.work_group
    if problem.batch * items_per_sample < _MAX_GRID_SIZE:
        return None
    message = (
        f"{grid.solver} launches n*{grid.flag}*{grid.work_group} = "
        f"{problem.batch * items_per_sample:,} "
        f"work-items here, which is 2^32 or more. A batch of at most "
        f"{(_MAX_GRID_SIZE - 1) // items_per_sample:,} fits."
    )
    return CheckResult(CacheAtFault.NO, (message,))
