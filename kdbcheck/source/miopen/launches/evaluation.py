"""Evaluating one solver or launching function."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from kdbcheck.model.contract.launch import Launch
from kdbcheck.source.cpp.frontend.syntax import (
    MALFORMED_TREE_ERRORS,
    UnsupportedError,
    get_line_number,
)
from kdbcheck.source.cpp.frontend.unit import Declaration
from kdbcheck.source.cpp.interpreter.state import Interpreter
from kdbcheck.source.cpp.limits import LimitError
from kdbcheck.source.cpp.symbolic.diagrams import ALWAYS, Diagram
from kdbcheck.source.cpp.symbolic.values import may_any_launch
from kdbcheck.source.miopen.api.entry import (
    EntryPoint,
    find_relevant_subclasses,
    find_template_instances,
)
from kdbcheck.source.miopen.api.kernel_call import collect_kernel_calls
from kdbcheck.source.miopen.api.model import ARGUMENT, KernelCall, KernelHandle, KernelIdentity
from kdbcheck.source.miopen.api.plugin import run_plugin_entry
from kdbcheck.source.miopen.api.solution import (
    Solution,
    evaluate_preconditions,
    evaluate_solution,
    run_invoker,
)
from kdbcheck.source.miopen.launches.assumptions import (
    build_applicability_assumption,
    build_kernel_use_assumption,
    build_settings_assumption,
    has_alternatives,
)
from kdbcheck.source.miopen.launches.call_resolution import (
    CallTarget,
    Resolution,
    UnresolvedCall,
    iter_kernel_names,
    normalize_pattern,
    resolve_call,
)
from kdbcheck.source.miopen.launches.merging import build_launches
from kdbcheck.source.miopen.launches.site_scan import Site, make_site
from kdbcheck.source.miopen.profile import SOLVER_ENTRY

# The target of a site that was not evaluated. Its dependencies may still determine its files.
UNEVALUATED = CallTarget("", None)


@dataclass
class Evaluation:
    """The launches found from one entry point."""

    launches: list[tuple[Site, Launch]] = field(default_factory=list)
    unresolved: list[tuple[Site, str, CallTarget]] = field(default_factory=list)  # with the reason
    # Code that was read and cannot run, as (path, first byte, last byte).
    dead: list[tuple[str, int, int]] = field(default_factory=list)
    needs_callers: bool = False  # to resolve its names or types, or the launch of its result


class DeadCode:
    """The code that some evaluations visited and found unreachable."""

    def __init__(self, evaluations: Iterable[Evaluation] = ()) -> None:
        self.spans: dict[str, set[tuple[int, int]]] = {}  # by path
        self.add(evaluations)

    def add(self, evaluations: Iterable[Evaluation]) -> None:
        for path, start, end in (span for evaluation in evaluations for span in evaluation.dead):
            self.spans.setdefault(path, set()).add((start, end))

    def __contains__(self, site: Site) -> bool:
        return any(start <= site.start < end for start, end in self.spans.get(site.path, ()))


def evaluate_entry_point(
    function: Declaration, interpreter: Interpreter, is_plugin_entry: bool
) -> Evaluation:
    try:
        if is_plugin_entry:
            entry = EntryPoint(function, interpreter)
            return _evaluate_solver(entry, run_plugin_entry(entry), interpreter)
        if function.name == SOLVER_ENTRY:
            return _evaluate_solver_classes(function, interpreter)
        return _evaluate_launching_function(EntryPoint(function, interpreter), interpreter)
    except (LimitError, UnsupportedError) as error:
        reason = f"`{function.name}` cannot be evaluated: {error}"
    except RecursionError:
        reason = f"`{function.name}` cannot be evaluated: its code nests too deeply"
    except MALFORMED_TREE_ERRORS as error:
        reason = f"`{function.name}` cannot be evaluated: its C++ is not understood ({error!r})"
    return Evaluation(unresolved=[(_get_function_site(function), reason, UNEVALUATED)])


def _get_function_site(function: Declaration) -> Site:
    return Site(function.unit.path, function.node.start_byte, get_line_number(function.node))


def _get_call_site(call: KernelCall) -> Site:
    return make_site(call.unit.path, call.node)


def _evaluate_launching_function(entry: EntryPoint, interpreter: Interpreter) -> Evaluation:
    returns_kernel = may_any_launch([entry.run()])
    evaluation = _build_evaluation(interpreter, ALWAYS)
    is_generic = any(
        isinstance(argument.type.origin, str)
        or argument.type.element == ARGUMENT  # a `T`, or a vector
        for argument in entry.arguments
    )
    is_incomplete = bool(evaluation.unresolved) or not evaluation.launches
    is_generic |= bool(entry.function.declaration.template_lists)
    evaluation.needs_callers |= returns_kernel or (is_generic and is_incomplete)
    return evaluation


def _evaluate_solver_classes(function: Declaration, interpreter: Interpreter) -> Evaluation:
    """Evaluate one `GetSolution` for its own class, and for each that inherits it.

    A class template whose launches depend on its arguments is evaluated for each instance.
    """
    entry = EntryPoint(function, interpreter)
    base_evaluation = _evaluate_solver(entry, evaluate_solution(entry), interpreter)
    subclasses, is_abstract = find_relevant_subclasses(
        function, interpreter, is_resolved=not base_evaluation.unresolved
    )
    instances = (
        find_template_instances(function, interpreter)
        if base_evaluation.unresolved and not is_abstract
        else []
    )
    total = Evaluation() if is_abstract or instances else base_evaluation
    for class_ in dict.fromkeys([*instances, *subclasses]):
        interpreter.restart()
        entry = EntryPoint(function, interpreter, class_)
        evaluation = _evaluate_solver(entry, evaluate_solution(entry), interpreter)
        total.launches += evaluation.launches
        total.unresolved += evaluation.unresolved
        total.dead += evaluation.dead
    lists_kernels = b"construction_params.push_back" in (function.whole.text or b"")
    if function.whole.has_error and lists_kernels and not (total.launches or total.unresolved):
        raise UnsupportedError("it does not parse")
    return total


def _evaluate_solver(
    entry: EntryPoint, solution: Solution | None, interpreter: Interpreter
) -> Evaluation:
    if solution is None or interpreter.state.dead:
        return _build_evaluation(interpreter, ALWAYS)
    path_condition = interpreter.path_condition
    parameters = run_invoker(entry, solution)
    assumption, and_ = ALWAYS, interpreter.prover.diagrams.conjoin
    if interpreter.cut_a_loop and solution.kernels is not None:
        assumption = build_kernel_use_assumption(
            solution.kernels, collect_kernel_calls(interpreter), interpreter
        )
    if has_alternatives(solution.kernels, collect_kernel_calls(interpreter), interpreter):
        # `NEVER` is false, so an assumption that contradicts the others is dropped.
        assumption = (
            and_(assumption, build_settings_assumption(parameters, interpreter)) or assumption
        )
        with interpreter.isolate_execution():
            applicable_condition = build_applicability_assumption(
                evaluate_preconditions(entry), interpreter
            )
        assumption = and_(assumption, applicable_condition) or assumption
    evaluation = _build_evaluation(interpreter, assumption)
    function_site = _get_function_site(entry.function.declaration)
    when = and_(assumption, interpreter.prover.to_diagram(path_condition))
    reason = "the invoker that launches its kernel is not known"
    targets = _find_unlaunched_kernels(solution, when, interpreter)
    evaluation.unresolved += ((function_site, reason, target) for target in targets)
    return evaluation


def _find_unlaunched_kernels(
    solution: Solution, when: Diagram, interpreter: Interpreter
) -> list[CallTarget]:
    """Return the kernels that no evaluated call reaches. Unevaluated code may launch them."""
    condition_solver = interpreter.prover
    reached = {
        kernel.origin
        for call in collect_kernel_calls(interpreter)
        for kernel, _ in condition_solver.iter_cases(
            call.kernel, condition_solver.to_diagram(call.condition)
        )
        if isinstance(kernel, KernelHandle)
    }
    targets = set()
    for present, kernel in solution.kernels.items if solution.kernels else ():
        origin = kernel.origin if isinstance(kernel, KernelHandle) else None
        if isinstance(origin, KernelIdentity) and origin not in reached:
            condition = condition_solver.diagrams.conjoin(
                when, condition_solver.to_diagram(present)
            )
            for file, name, _ in iter_kernel_names(origin, condition, interpreter):
                if "." in file or "*" in file:  # Others are placeholders, which are never compiled.
                    targets.add(CallTarget(normalize_pattern(file), normalize_pattern(name)))
    return sorted(targets, key=str)


def _resolve_calls(interpreter: Interpreter, assumption: Diagram) -> list[Resolution]:
    condition_solver, calls = interpreter.prover, collect_kernel_calls(interpreter)
    resolutions = [
        resolved for call in calls for resolved in resolve_call(call, assumption, interpreter)
    ]
    attempted = {resolution.call.node for resolution in resolutions}
    for call in calls:
        if call.node not in attempted and condition_solver.diagrams.conjoin(
            assumption, condition_solver.to_diagram(call.condition)
        ):
            resolutions.append(UnresolvedCall(call, "no kernel was found that it could call"))
    return resolutions


def _build_evaluation(interpreter: Interpreter, assumption: Diagram) -> Evaluation:
    resolutions = _resolve_calls(interpreter, assumption)
    unresolved = [
        resolution for resolution in resolutions if isinstance(resolution, UnresolvedCall)
    ]
    dead = [(unit.path, *span) for unit, span in interpreter.skipped]
    dead += ((call.unit.path, *call.node.byte_range) for call in collect_kernel_calls(interpreter))
    return Evaluation(
        build_launches(resolutions, interpreter),
        [(_get_call_site(failure.call), failure.reason, failure.target) for failure in unresolved],
        [] if interpreter.cut_a_loop or interpreter.cut_a_call else sorted(set(dead)),
        any(failure.lacks_names for failure in unresolved),
    )
