"""Prove by partial evaluation that a change to a few source files affects no launch.

Only the functions that may depend on those files are evaluated, in both versions. Anything that
could make the rest of the tree relevant aborts the proof, and both contracts are then fully
derived.

If those functions share a launching helper that they do not reach, other solvers are evaluated
until one does. The proof succeeds if the launches are equal and all resolved. A changed header or
launch aborts it, because any other solver may launch the same kernel file. `make replay` verifies
that the result matches a full derivation.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from kdbcheck.model.contract.launch import Launch
from kdbcheck.model.location import Location
from kdbcheck.source.cpp.frontend.declarations import QualifiedName
from kdbcheck.source.cpp.frontend.dependents import Dependents, UnboundedError
from kdbcheck.source.cpp.frontend.program import Program
from kdbcheck.source.cpp.frontend.syntax import MALFORMED_TREE_ERRORS, UnsupportedError
from kdbcheck.source.cpp.frontend.unit import Unit
from kdbcheck.source.memo import Memo
from kdbcheck.source.miopen.launches.driver import MAX_CALLER_DEPTH, LaunchDriver, LaunchingFunction
from kdbcheck.source.miopen.launches.evaluation import DeadCode, Evaluation
from kdbcheck.source.miopen.launches.site_scan import Site
from kdbcheck.source.miopen.profile import ARGUMENT_CLASS, IMPLICIT_CLASSES, LAUNCHER, RAW_LAUNCH

_FunctionKey = tuple[str, QualifiedName]  # of a function, in either version
_NO_LOCATION = Location("", 0)
_TEMPLATE_NAME = re.compile(r"\b(\w+)\s*<(?!<)")


def have_same_launches(old: Program, new: Program, memo: Memo) -> bool:
    """Return True only if `old` and `new` have equal launches and unresolved sites.

    Line numbers are ignored.
    """
    old_keys, new_keys = (
        {path: unit.key for path, unit in program.units.items()} for program in (old, new)
    )
    changed = {path for path, _ in old_keys.items() ^ new_keys.items()}
    if old.unreadable != new.unreadable or old.stand_ins != new.stand_ins:
        return False
    try:
        versions = [_PartialEvaluation(program, changed, memo) for program in (old, new)]
    except (UnboundedError, UnsupportedError, *MALFORMED_TREE_ERRORS):
        return False
    affected = set().union(*(version.affected for version in versions))
    if not all(version.evaluate_affected(affected) for version in versions):
        return False
    entered = set().union(*(version.find_visited_functions() for version in versions))
    return versions[0].collect_launches() == versions[1].collect_launches() and all(
        version.covers_affected_sites(affected, entered) for version in versions
    )


class _PartialEvaluation:
    """The partial evaluation of one version."""

    def __init__(self, program: Program, changed: Collection[str], memo: Memo) -> None:
        units = [program.units[path] for path in changed if path in program.units]
        for unit in units:
            is_shared = unit.is_header or program.find_includers(unit)
            if is_shared or unit.path in program.unreadable or program.indexes[unit].unparsed_sites:
                raise UnboundedError
        dependents = Dependents(program, units)
        probed = (*program.get_declarations(LAUNCHER), *program.get_declarations(ARGUMENT_CLASS))
        if any(
            declaration.unit in units for declaration in probed
        ) or not IMPLICIT_CLASSES.isdisjoint(dependents.names):
            raise UnboundedError
        self._driver = LaunchDriver(program, memo)
        self._evaluations: Collection[Evaluation] = ()
        self._reached: set[Site] = set()
        self._dead = DeadCode()
        functions = self._driver.functions
        templates = _find_instantiated_classes(program, units)
        self.affected = {
            _get_function_key(function)
            for function in functions
            if function.solver in templates
            or dependents.contains_function(function.unit, function.caller.entry)
        }

    def evaluate_affected(self, affected: set[_FunctionKey]) -> bool:
        """Evaluate the `affected` functions. Return False if a launch needs more than those."""
        if (evaluations := self._evaluate_functions(self._find_functions(affected))) is not None:
            self._evaluations = evaluations
        return evaluations is not None

    def _evaluate_functions(
        self, functions: Collection[LaunchingFunction]
    ) -> list[Evaluation] | None:
        """Evaluate `functions` as a full derivation would, and record the covered sites."""
        # A function that one of them calls may have to be evaluated from there.
        evaluations = self._driver.evaluate_functions(
            filter(self._driver.is_entry_point, self._find_transitive_callees(functions))
        )
        if any(
            evaluation.needs_callers
            if function not in functions
            else not _is_complete(evaluation, function)
            for function, evaluation in evaluations.items()
        ):
            return None
        self._reached.update(
            site for evaluation in evaluations.values() for site, _ in evaluation.launches
        )
        self._dead.add(evaluations.values())
        return list(evaluations.values())

    def collect_launches(self) -> set[Launch]:
        launches = (launch for evaluation in self._evaluations for _, launch in evaluation.launches)
        return {replace(launch, source=_NO_LOCATION) for launch in launches}

    def find_visited_functions(self) -> set[_FunctionKey]:
        """Return the functions with a site that an evaluation reached or found unreachable."""
        paths = {*self._dead.spans, *(site.path for site in self._reached)}
        candidates = (
            function for function in self._driver.functions if function.unit.path in paths
        )
        return {
            _get_function_key(function)
            for function in candidates
            if any(self._check_sites_covered(function))
        }

    def covers_affected_sites(
        self, affected: set[_FunctionKey], visited: set[_FunctionKey]
    ) -> bool:
        """Return whether no site that the change affects can be unresolved for being unreached."""
        driver, changed = self._driver, self._find_functions(affected)
        # A site's files depend on whether the last function that leads to it has other callers.
        callees = (function for caller in changed for function in driver.find_callees(caller))
        roots = [
            *changed,
            *(function for function in callees if not driver.is_entry_point(function)),
        ]
        reachable = (
            function
            for function in self._find_transitive_callees(roots)
            if _has_raw_launch(function) or driver.get_sites(function)
            if not driver.find_transitive_callers(function).isdisjoint(roots)
        )
        return all(
            not _has_raw_launch(function) and self._resolve_sites(function)
            for function in (*changed, *reachable, *self._find_functions(visited))
        )

    def _resolve_sites(self, function: LaunchingFunction) -> bool:
        """Evaluate the solvers that share `function`, until none of its sites is unreached."""
        if all(self._check_sites_covered(function)):
            return True
        callers = self._driver.find_transitive_callers(function)
        ordered_callers = (caller for caller in self._driver.functions if caller in callers)
        for solver in filter(self._driver.is_solution_provider, ordered_callers):
            if self._evaluate_functions([solver]) and all(self._check_sites_covered(function)):
                return True
        return False

    def _check_sites_covered(self, function: LaunchingFunction) -> Iterable[bool]:
        """Yield, for each site of `function`, whether it is resolved or unreachable."""
        sites = self._driver.get_sites(function)
        return (site in self._reached or site in self._dead for site in sites)

    def _find_functions(self, keys: set[_FunctionKey]) -> list[LaunchingFunction]:
        return [
            function for function in self._driver.functions if _get_function_key(function) in keys
        ]

    def _find_transitive_callees(
        self, functions: Collection[LaunchingFunction]
    ) -> list[LaunchingFunction]:
        """Return `functions` and the callees, except solvers, that may receive their kernels."""
        reachable = dict.fromkeys(functions)
        for _ in range(MAX_CALLER_DEPTH):
            callees = (
                callee for caller in reachable for callee in self._driver.find_callees(caller)
            )
            reachable |= dict.fromkeys(callee for callee in callees if callee.solver is None)
        return list(reachable)


def _find_instantiated_classes(program: Program, units: Iterable[Unit]) -> set[str]:
    """Return the names of the templates that `units` instantiate, and of their bases."""
    names = {name for unit in units for name in _TEMPLATE_NAME.findall(unit.complete_text)}
    paths = (path for name in names for path in program.find_qualified_names(name))
    declared = (declaration for path in paths for declaration in program.get_declarations(path))
    return names | {
        base.name for declaration in declared for base in program.find_ancestors(declaration)
    }


def _get_function_key(function: LaunchingFunction) -> _FunctionKey:
    return function.unit.path, function.caller.entry.path


def _is_complete(evaluation: Evaluation, function: LaunchingFunction) -> bool:
    return not evaluation.unresolved and not (evaluation.needs_callers and function.solver is None)


def _has_raw_launch(function: LaunchingFunction) -> bool:
    return any(map(RAW_LAUNCH.search, function.caller.mentions))
