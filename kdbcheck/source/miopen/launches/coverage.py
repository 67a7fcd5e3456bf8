"""Launches from all evaluations, and which sites are resolved."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache, partial

from kdbcheck.model.contract.launch import Coverage, Launch, UnresolvedSite
from kdbcheck.model.location import Location
from kdbcheck.source.cpp.frontend.dependencies import Dependencies
from kdbcheck.source.cpp.frontend.program import Program
from kdbcheck.source.cpp.frontend.syntax import get_node_text
from kdbcheck.source.cpp.frontend.unit import compute_digest
from kdbcheck.source.cpp.interpreter.scope import get_type_scope
from kdbcheck.source.cpp.interpreter.state import Interpreter
from kdbcheck.source.miopen.launches.call_resolution import CallTarget
from kdbcheck.source.miopen.launches.certainty import GUARDED
from kdbcheck.source.miopen.launches.driver import LaunchDriver, LaunchingFunction
from kdbcheck.source.miopen.launches.evaluation import UNEVALUATED, DeadCode
from kdbcheck.source.miopen.launches.launcher import find_launcher_class
from kdbcheck.source.miopen.launches.site_dependencies import summarize_site_dependencies
from kdbcheck.source.miopen.launches.site_scan import Site
from kdbcheck.source.miopen.profile import RAW_LAUNCH

_UNREACHED_REASON = "no solver or `AddKernel` was seen to reach it"
_RAW_LAUNCH_REASON = "it calls the runtime itself, with bytes that are not followed"
_ANY_TARGET = CallTarget(None, None)


@dataclass
class _SiteResult:
    is_solver_site: bool = False
    launches: dict[Launch, set[str]] = field(default_factory=lambda: defaultdict(set))
    unresolved: dict[tuple[str, CallTarget], set[str]] = field(default_factory=dict)
    functions: set[LaunchingFunction] = field(default_factory=set)  # that contain or reach it
    text: str = ""  # of its file, if the site is outside every function

    def mark_unresolved(self, reason: str, target: CallTarget) -> None:
        self.unresolved.setdefault((reason, target), set())


def collect_launches(
    driver: LaunchDriver, program: Program, prefix: str
) -> tuple[tuple[Launch, ...], Coverage]:
    sites = _collect_evaluated_sites(driver)
    _add_unreached_sites(sites, driver)
    _add_raw_sites(sites, driver, program)
    _add_unparsed_sites(sites, program)
    dependencies = Dependencies(program)
    summarize = cache(partial(summarize_site_dependencies, driver, program, dependencies))
    launches: list[Launch] = []
    unresolved: list[UnresolvedSite] = []
    for site, result in sorted(sites.items(), key=lambda item: item[0]):
        location = Location(prefix + site.path, site.line)
        for launch, solvers in _merge_guarded_launches(result.launches).items():
            launches.append(replace(launch, source=location, solvers=tuple(sorted(solvers))))
        for (reason, target), solvers in result.unresolved.items():
            referenced_files: tuple[str, ...]
            if result.text:
                digest, referenced_files = compute_digest(result.text), ()
            else:
                digest, referenced_files = summarize(frozenset(result.functions))
            files, names = (
                referenced_files if target == UNEVALUATED else (target.file,),
                tuple(sorted(solvers)),
            )
            function_digest = _compute_function_digest(site, driver, dependencies) or digest
            unresolved += (
                UnresolvedSite(location, reason, file, target.name, names, digest, function_digest)
                for file in files or (None,)
            )
    solver_sites = [result for result in sites.values() if result.is_solver_site]
    return tuple(launches), Coverage(
        sites=len(sites),
        resolved=sum(not result.unresolved for result in sites.values()),
        solver_sites=len(solver_sites),
        solver_resolved=sum(not result.unresolved for result in solver_sites),
        unresolved=tuple(unresolved),
    )


def _merge_guarded_launches(launches: dict[Launch, set[str]]) -> dict[Launch, set[str]]:
    """Merge each `GUARDED` launch into an equal one that another evaluation found certain."""
    merged: dict[Launch, set[str]] = defaultdict(set)
    for launch, solvers in launches.items():
        certain = replace(launch, doubt=None) if launch.doubt == GUARDED else launch
        merged[certain if certain in launches else launch] |= solvers
    return merged


def _compute_function_digest(
    site: Site, driver: LaunchDriver, dependencies: Dependencies
) -> str | None:
    for function in driver.functions:
        if function.unit.path == site.path:
            declaration = function.get_declaration()
            if declaration.whole.start_byte <= site.start < declaration.whole.end_byte:
                return compute_digest(dependencies.get_own_code(declaration))
    return None


def _collect_evaluated_sites(driver: LaunchDriver) -> dict[Site, _SiteResult]:
    sites: dict[Site, _SiteResult] = defaultdict(_SiteResult)
    for function, evaluation in driver.evaluations.items():
        solvers = {function.solver} if function.solver else set()
        for site, launch in evaluation.launches:
            sites[site].launches[launch] |= solvers
            sites[site].is_solver_site |= bool(solvers)
        for site, reason, target in evaluation.unresolved:
            sites[site].unresolved.setdefault((reason, target), set()).update(solvers)
            sites[site].is_solver_site |= bool(solvers)
            sites[site].functions |= {function, *driver.climbed_from[function]}
    return sites


def _add_unreached_sites(sites: dict[Site, _SiteResult], driver: LaunchDriver) -> None:
    dead = DeadCode(driver.evaluations.values())
    for function in driver.functions:
        for site in driver.get_sites(function):
            if site not in sites and site not in dead and _is_reachable(function, driver):
                sites[site].is_solver_site = "Run" in function.caller.mentions
                sites[site].mark_unresolved(_UNREACHED_REASON, UNEVALUATED)
                sites[site].functions |= driver.find_transitive_callers(function)


def _add_raw_sites(sites: dict[Site, _SiteResult], driver: LaunchDriver, program: Program) -> None:
    """Add the direct calls of the HIP runtime, except those that implement the launcher."""
    raw_callers = [
        function
        for function in driver.functions
        if RAW_LAUNCH.search(" ".join(function.caller.mentions))
    ]
    launcher = find_launcher_class(Interpreter(program)) if raw_callers else None
    scope = launcher and get_type_scope(launcher)
    launcher_declaration = scope.declaration if scope else None

    def is_launcher_code(function: LaunchingFunction) -> bool:
        path = function.caller.entry.path
        is_free = not program.is_class(path[:-1])
        call_text = f"{function.name}(".encode()
        return bool(
            launcher_declaration
            and (
                path[:-1] == launcher_declaration.path
                or (is_free and call_text in (launcher_declaration.node.text or b""))
            )
        )

    for function in raw_callers:
        callers = driver.find_callers(function)
        if not is_launcher_code(function) and not (callers and all(map(is_launcher_code, callers))):
            for site in driver.scan_function(function).raw_sites:
                sites[site].mark_unresolved(_RAW_LAUNCH_REASON, _ANY_TARGET)
                sites[site].functions |= driver.find_transitive_callers(function)


def _add_unparsed_sites(sites: dict[Site, _SiteResult], program: Program) -> None:
    for path, reason in program.unreadable.items():
        sites[Site(path, 0, 1)].text = program.units[path].content_id
        sites[Site(path, 0, 1)].mark_unresolved(f"the file was not read: {reason}", _ANY_TARGET)
    for unit, index in program.indexes.items():
        for line in index.unparsed_sites:
            result = sites[Site(unit.path, 0, line)]
            result.text = " ".join(get_node_text(unit.root).split())
            result.mark_unresolved("it stands in no function that parses", _ANY_TARGET)


def _is_reachable(function: LaunchingFunction, driver: LaunchDriver) -> bool:
    is_operator = not function.name.isidentifier()  # Callers do not reference it by name.
    return is_operator or function in driver.evaluations or bool(driver.find_callers(function))
