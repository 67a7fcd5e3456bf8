"""Every launch of a tree: each solver and launching function, evaluated or taken from the memo.

Each `GetSolution` is evaluated with unknown arguments. Its factory is then called with the kernels
that it listed, and the resulting invoker with unknown parameters. The other entry points are:

- A solver that inherits `GetSolution`: evaluated with its own overrides.
- A solver that is a class template: evaluated with unknown template arguments and, if a launch is
  then unresolved, once per instance that the tree names, including through alias and subclass
  templates. One use with unknown arguments leaves the launch unresolved.
- A plug-in's entry point: evaluated like `GetSolution`. Its launches are attributed to no solver.
- A function that calls `AddKernel` or `GetKernels`: evaluated alone, or from up to
  `MAX_CALLER_DEPTH` levels of callers if they supply a name or a type.

Each evaluation records the names that it looked up. Its result is cached until a file that declares
one of those names changes. On Linux, indexing and evaluation run in several processes.
"""

import gc
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from kdbcheck.source.cpp.frontend.declaration_index import Caller
from kdbcheck.source.cpp.frontend.declarations import DeclKind, QualifiedName
from kdbcheck.source.cpp.frontend.program import Program
from kdbcheck.source.cpp.frontend.unit import Declaration, Unit, compute_digest
from kdbcheck.source.cpp.interpreter.state import Interpreter
from kdbcheck.source.memo import Memo
from kdbcheck.source.miopen.api.plugin import is_plugin_entry
from kdbcheck.source.miopen.launches.evaluation import Evaluation, evaluate_entry_point
from kdbcheck.source.miopen.launches.site_scan import Site, SyntacticSites, scan_sites
from kdbcheck.source.miopen.profile import KERNEL_GETTERS, LAUNCH_IDENTIFIERS, SOLVER_ENTRY
from kdbcheck.support.forking import map_in_parallel
from kdbcheck.support.grouping import group_by

_FUNCTIONS_PER_PROCESS = 8  # Fewer do not justify starting a process.
_MAX_CACHED_RESULTS = 14_000  # about 80 MB, and mostly of solvers that are done
MAX_CALLER_DEPTH = 3  # levels of callers that are evaluated to resolve a kernel's name


@dataclass(frozen=True, eq=False)
class LaunchingFunction:
    """A function that may launch a kernel, or lead to one that does."""

    unit: Unit
    caller: Caller

    @property
    def name(self) -> str:
        return self.caller.entry.path[-1]

    @property
    def solver(self) -> str | None:
        path = self.caller.entry.path
        return path[-2] if self.name == SOLVER_ENTRY and len(path) > 1 else None

    def get_declaration(self) -> Declaration:
        return Declaration.from_index_entry(self.unit, self.caller.entry)


class _CachedEvaluation(NamedTuple):
    evaluation: Evaluation
    names_read: list[QualifiedName]
    fingerprint: str


class LaunchDriver:
    """Evaluates every solver, and every function that requests a kernel from the handle."""

    def __init__(self, program: Program, memo: Memo) -> None:
        self._program, self._memo = program, memo
        self.functions = [
            LaunchingFunction(unit, caller)
            for unit, index in program.indexes.items()
            for caller in index.callers
        ]
        self.evaluations: dict[LaunchingFunction, Evaluation] = {}
        # For a function that is evaluated only as a caller, the helpers that required it.
        self.climbed_from: dict[LaunchingFunction, set[LaunchingFunction]] = defaultdict(set)
        self._uncalled: set[LaunchingFunction] = set()
        self._scans: dict[LaunchingFunction, SyntacticSites] = {}
        self._by_name = group_by(self.functions, lambda function: function.name)
        self._get_declaring_units = cache(self._find_declaring_units)
        self._is_plugin_entry = cache(self._detect_plugin_entry)
        self._interpreter = Interpreter(program)

    def evaluate_all(self) -> None:
        entry_points = list(filter(self.is_entry_point, self.functions))
        # Evaluating callers uses one core, so it runs first, while another core reads the kernels.
        self._evaluate_with_callers(
            (x for x in entry_points if not self.is_solution_provider(x)),
            frozenset(),
            MAX_CALLER_DEPTH,
        )
        solvers = (
            x for x in entry_points if self.is_solution_provider(x) and x not in self.evaluations
        )
        self.evaluations.update(self.evaluate_functions(solvers))

    def scan_function(self, function: LaunchingFunction) -> SyntacticSites:
        key = ("sites", function.unit.key, function.caller.entry.span)
        if function not in self._scans:
            self._scans[function] = self._memo.get_or_compute(
                key, lambda: scan_sites(function.get_declaration())
            )
        return self._scans[function]

    def get_sites(self, function: LaunchingFunction) -> tuple[Site, ...]:
        may_launch = not LAUNCH_IDENTIFIERS.isdisjoint(function.caller.mentions)
        return self.scan_function(function).sites if may_launch else ()

    def find_callers(self, function: LaunchingFunction) -> list[LaunchingFunction]:
        return [caller for caller in self.functions if self._may_call(caller, function)]

    def find_callees(self, function: LaunchingFunction) -> list[LaunchingFunction]:
        candidates = (
            candidate
            for name in sorted(function.caller.mentions)
            for candidate in self._by_name.get(name, ())
        )
        return [callee for callee in candidates if self._may_call(function, callee)]

    def _may_call(self, caller: LaunchingFunction, callee: LaunchingFunction) -> bool:
        if callee.name not in caller.caller.mentions or caller.name == callee.name:
            return False
        path, stateless = callee.caller.entry.path, self._program.profile.stateless_classes
        if callee.name in caller.caller.stateless_calls and stateless.isdisjoint(path):
            return False
        # A template in a header may be instantiated with a class that is not visible there.
        declaring = None if caller.unit.is_header else self._get_declaring_units(path)
        return not declaring or not declaring.isdisjoint(caller.unit.visible)

    def _find_declaring_units(self, method: QualifiedName) -> set[Unit]:
        """Return the files of the classes through which `method` can be called, if any."""
        classes = [
            x for x in self._program.get_declarations(method[:-1]) if x.kind is DeclKind.CLASS
        ]
        ancestors = (
            ancestor for class_ in classes for ancestor in self._program.find_ancestors(class_)
        )
        name = method[-1]
        candidates = (
            x for x in ancestors if not name.isidentifier() or name.encode() in x.unit.code
        )
        return {class_.unit for class_ in (*classes, *(x for x in candidates if name in x.members))}

    def find_transitive_callers(self, function: LaunchingFunction) -> set[LaunchingFunction]:
        """Return `function`, and the callers that may have passed it its kernel."""
        functions = {function}
        for _ in range(MAX_CALLER_DEPTH):
            helpers = [caller for caller in functions if not self.is_entry_point(caller)]
            functions.update(*map(self.find_callers, helpers))
        return functions

    def is_solution_provider(self, function: LaunchingFunction) -> bool:
        """Return whether `function` is a solver, or the entry point of a plug-in."""
        return function.name == SOLVER_ENTRY or self._is_plugin_entry(function)

    def _detect_plugin_entry(self, function: LaunchingFunction) -> bool:
        redeclarations = self._program.get_declarations(function.caller.entry.path)
        return is_plugin_entry(function.get_declaration(), redeclarations)

    def is_entry_point(self, function: LaunchingFunction) -> bool:
        """Return whether `function` provides a solution, or requests a kernel from the handle."""
        if self.is_solution_provider(function):
            return True
        may_request = not KERNEL_GETTERS.isdisjoint(function.caller.mentions)
        return may_request and self.scan_function(function).asks_for_a_kernel

    def _evaluate_with_callers(
        self, functions: Iterable[LaunchingFunction], eager: frozenset[str], remaining_depth: int
    ) -> None:
        """Evaluate `functions`, then the callers of those that contain only part of a launch."""
        helpers, callers = set(), {}
        for function, evaluation in self.evaluate_functions(functions, eager).items():
            self.evaluations[function] = evaluation
            if evaluation.needs_callers and not self.is_solution_provider(function):
                direct_callers = self.find_callers(function)
                if not direct_callers and not eager:
                    self._uncalled.add(function)
                if direct_callers and remaining_depth:
                    helpers.add(function)
                    callers.update(dict.fromkeys(direct_callers))
                    for caller in (x for x in direct_callers if not self.is_entry_point(x)):
                        self.climbed_from[caller] |= {function, *self.climbed_from[function]}
        for function in helpers | (self._uncalled & self.evaluations.keys()):
            del self.evaluations[function]
        if callers:
            self._evaluate_with_callers(
                callers, eager | {helper.name for helper in helpers}, remaining_depth - 1
            )

    def evaluate_functions(
        self, functions: Iterable[LaunchingFunction], eager: frozenset[str] = frozenset()
    ) -> dict[LaunchingFunction, Evaluation]:
        """Evaluate each function on its own. `eager` names those that are never deferred."""

        def make_key(function: LaunchingFunction) -> Hashable:
            kind = "plug-in" if self._is_plugin_entry(function) else "evaluation"
            return kind, function.unit.key, function.caller.entry.span, *sorted(eager)

        cached: dict[LaunchingFunction, _CachedEvaluation] = {
            function: self._memo.load(make_key(function)) for function in functions
        }
        stale = [
            function
            for function, entry in cached.items()
            if entry is None or self._compute_fingerprint(entry.names_read) != entry.fingerprint
        ]
        task = partial(self._evaluate_function, eager=eager)
        results = map_in_parallel(task, stale, _FUNCTIONS_PER_PROCESS)
        for function, entry in zip(stale, results, strict=True):
            cached[function] = entry
            self._memo.store(make_key(function), entry)
        return {function: entry.evaluation for function, entry in cached.items()}

    def _evaluate_function(
        self, function: LaunchingFunction, eager: frozenset[str]
    ) -> _CachedEvaluation:
        interpreter = self._reset_interpreter(eager)
        evaluation = evaluate_entry_point(
            function.get_declaration(), interpreter, self._is_plugin_entry(function)
        )
        names_read = list(interpreter.collect_queried_names())
        return _CachedEvaluation(evaluation, names_read, self._compute_fingerprint(names_read))

    def _reset_interpreter(self, eager: frozenset[str]) -> Interpreter:
        """Free the state of earlier evaluations, whose terms form reference cycles."""
        is_full = self._interpreter.results_kept > _MAX_CACHED_RESULTS
        if is_full:
            self._interpreter = Interpreter(self._program)
            self._program.free_syntax_trees()
        self._interpreter.reset()
        gc.collect(2 if is_full else 0)
        # Objects that survived the collection are in an older generation, and would retain
        # everything stored in them.
        self._interpreter.reset(eager)
        return self._interpreter

    def _compute_fingerprint(self, names_read: list[QualifiedName]) -> str:
        """Return a digest that changes if any of `names_read` may resolve differently."""
        return compute_digest([self._program.compute_fingerprint(path) for path in names_read])
