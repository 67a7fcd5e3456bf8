"""The dependencies of an unresolved site: a digest of their code, and possible kernel files.

The digest covers the tokens of every declaration that the site's function references, transitively.
That includes overrides, deduction guides, `using namespace` and files included inside a
declaration. For a class, it covers the data members and the referenced methods.

An unevaluated site may launch any file, with two exceptions:

- If only solvers reach it, it launches the files whose suffixes, such as `_fwd.cl`, occur as
  literals in their code.
- If it runs a kernel that its class stored, and no method of the class takes a string, it launches
  the files that those methods name. A name that other code writes to the class's fields is missed.
"""

import re

from kdbcheck.source.cpp.frontend.declarations import DeclKind, make_subclass_key
from kdbcheck.source.cpp.frontend.dependencies import Dependencies
from kdbcheck.source.cpp.frontend.program import Program
from kdbcheck.source.cpp.frontend.syntax import get_node_text
from kdbcheck.source.cpp.frontend.unit import Declaration, compute_digest
from kdbcheck.source.miopen.launches.driver import LaunchDriver, LaunchingFunction
from kdbcheck.source.miopen.profile import KERNEL_GETTERS, LAUNCHER

# These three match code as space-separated tokens.
_FILE_NAME = re.compile(
    r'(?:(?P<field>\. kernel_file = )(?="[\w.-]+" ;)|\w = "(?P<start>[\w.-]+)" \+ [^;,]*?)?'
    r'"(?:[^"\n]*[^\w."-])?(?P<end>[\w.-]*\.(?:s|cl|cpp|hip|mlir))"'
)
_COMPARED = re.compile(r'(?:[=!] =|(?:EndsWith \( \w+ ,|ends_with \()) "[\w.-]*"')
_FILE_EDITED = re.compile(r"[+<] (?:\w+ (?:\.|- >) )*kernel_file\b|\bkernel_file \.")
_STRING_SETTER = re.compile(
    r"(?s)\(.*\b(?:string|string_view|char|path)\b.*\)(?!.*\bconst\b)[^)]*$"
)


def summarize_site_dependencies(
    driver: LaunchDriver,
    program: Program,
    dependencies: Dependencies,
    functions: frozenset[LaunchingFunction],
) -> tuple[str, tuple[str, ...]]:
    """Return a digest of all dependencies of a site in `functions`, and its kernel files.

    No files are returned if a file name may come from code that the site does not depend on.
    """
    roots = [function.get_declaration() for function in functions] + program.get_declarations(
        LAUNCHER
    )
    storing_classes = []
    for function in functions:
        path, mentions = function.caller.entry.path, function.caller.mentions
        classes = [x for x in program.get_declarations(path[:-1]) if x.kind is DeclKind.CLASS]
        classes = [x for x in classes if function.unit.may_use_types_of(x.unit)]
        roots += classes
        if function.solver:
            roots += program.get_declarations(make_subclass_key(function.solver))
        if "GetKernels" in mentions and "AddKernel" not in mentions:
            storing_classes += classes  # Another method stores the kernel.
    code, methods = (
        dependencies.collect_code(roots, ["IsApplicable"]),
        dependencies.collect_method_code(storing_classes),
    )
    if all(_is_solver_only(function, functions, driver) for function in functions):
        files = _find_file_patterns(code)
    elif any(function.solver or "AddKernel" in function.caller.mentions for function in functions):
        files = ()
    else:
        is_closed = "AddKernel" in methods and not any(map(_has_string_setter, storing_classes))
        files = _find_file_patterns(methods) if is_closed else ()
    return compute_digest(code, methods), files


def _is_solver_only(
    function: LaunchingFunction, group: frozenset[LaunchingFunction], driver: LaunchDriver
) -> bool:
    """Return whether `function` is a solver, which names its kernels, or only `group` calls it."""
    if not KERNEL_GETTERS.isdisjoint(function.caller.mentions):
        return function.solver is not None and not driver.scan_function(function).asks_for_a_kernel
    callers = driver.find_callers(function)
    return function.solver is not None or (bool(callers) and group.issuperset(callers))


def _has_string_setter(class_: Declaration) -> bool:
    """Return whether a mutating method of `class_` takes a string, which may be a file name."""
    methods = (
        x for overloads in class_.members.values() for x in overloads if x.kind is DeclKind.FUNCTION
    )
    return any(_STRING_SETTER.search(get_node_text(method.node)) for method in methods)


def _find_file_patterns(code: str) -> tuple[str, ...]:
    """Return a pattern for each literal in `code` that ends a file name and may get a prefix."""
    is_edited, patterns = _FILE_EDITED.search(code), set()
    for match in _FILE_NAME.finditer(_COMPARED.sub("", code)):
        prefix = f"*{match['start']}*" if match["start"] else "*"
        patterns.add(match["end"] if match["field"] and not is_edited else prefix + match["end"])
    return tuple(sorted(patterns))
