"""The suffix that the HIP backend appends to a kernel's options before the cache lookup.

`Handle::LoadProgram` is interpreted for a file of each kind, up to its first call of `LoadBinary`.
"""

from collections.abc import Mapping, Sequence
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.program import PRELUDE, SymbolTable
from kdbcheck.source.cpp.frontend.syntax import MALFORMED_TREE_ERRORS, UnsupportedError, get_child
from kdbcheck.source.cpp.interpreter.calls import FUNCTIONS, METHODS, Call
from kdbcheck.source.cpp.interpreter.lvalues import Operand, Variable
from kdbcheck.source.cpp.interpreter.parameters import evaluate_parameters
from kdbcheck.source.cpp.interpreter.scope import Scope, get_type_scope
from kdbcheck.source.cpp.interpreter.state import VOID_VALUE, Interpreter
from kdbcheck.source.cpp.interpreter.templates import instantiate_class
from kdbcheck.source.cpp.limits import LimitError
from kdbcheck.source.cpp.symbolic.choices import split_concatenation
from kdbcheck.source.cpp.symbolic.string_patterns import enumerate_patterns
from kdbcheck.source.cpp.symbolic.types import TEXT, Type
from kdbcheck.source.cpp.symbolic.values import Symbolic, Value, make_term, make_text
from kdbcheck.source.miopen.api import helpers  # noqa: F401  (registers `EndsWith`)
from kdbcheck.source.miopen.keys.functions import find_function_definitions
from kdbcheck.source.miopen.profile import MIOPEN

_FILE = Type("text", "kernel file")  # any stem, and a known extension
_STUBS = """
    struct TargetProperties { std::string Name() const { return "<device>"; } };
    struct LcOptionTargetStrings { TargetProperties target; std::string targetId = "<target id>"; };
    struct Handle {
        const TargetProperties& GetTargetProperties() const;
        std::string GetDeviceName() const { return "<device>"; }
    };
"""


class Suffix(Enum):
    """The options string of a cache lookup."""

    NONE = "<options>"
    DEVICE = "<options> -mcpu=<device>"
    TARGET_ID = "<options> -mcpu=<target id>"


class _Lookup(NamedTuple):
    condition: Value
    options: Value


def find_option_suffixes(
    texts: Mapping[str, str], extensions: Sequence[str]
) -> dict[str, Suffix | None]:
    functions = [
        function
        for path, code in texts.items()
        if path.startswith("src/hip/") and "Handle::LoadProgram" in code
        for function in find_function_definitions("Handle::LoadProgram", path, texts)
    ]
    by_extension = {}
    for extension in extensions:
        suffixes = {_evaluate_suffix(function, extension) for function in functions}
        by_extension[extension] = suffixes.pop() if len(suffixes) == 1 else None
    return by_extension


def _evaluate_suffix(function: Node, extension: str) -> Suffix | None:
    try:
        (options,) = _evaluate_lookup_options(function, extension)
        return Suffix(options)
    except (UnsupportedError, LimitError, RecursionError, *MALFORMED_TREE_ERRORS):
        return None  # Several strings, or an unrecognized one, also end here.


def _evaluate_lookup_options(function: Node, extension: str) -> set[str]:
    symbols = SymbolTable(MIOPEN)
    interpreter, unit = Interpreter(symbols), symbols.add_prelude(_STUBS)
    handle = instantiate_class(
        symbols.get_declarations(("Handle",)), None, (), Scope(interpreter, unit, ())
    )
    scope = Scope(interpreter, unit, (), get_type_scope(handle), this=Symbolic(handle))
    file, options, *_ = evaluate_parameters(
        get_child(get_child(function, "declarator"), "parameters"), scope
    )
    scope.names[file.name] = make_term(_FILE, "concat", Symbolic(TEXT), make_text(extension))
    scope.names[options.name] = Variable(interpreter, make_text(Suffix.NONE.value))
    for statement in get_child(function, "body").named_children:
        unreadable = statement.has_error and b"LoadBinary" in (statement.text or b"")
        if unreadable and not interpreter.state.dead:
            raise UnsupportedError("the look-up does not parse")
        scope.execute_statement(statement)
    condition_solver = interpreter.prover
    lookups = (event for event in interpreter.events if isinstance(event, _Lookup))
    return {
        string
        for when, value in lookups
        for string in enumerate_patterns(condition_solver, value, condition_solver.to_diagram(when))
    }


@METHODS(f"{_FILE.name}.extension")
def _get_extension(call: Call) -> Operand | None:
    return split_concatenation(call.this)[-1] if call.this.type == _FILE else None


@FUNCTIONS("LoadBinary", "miopen::LoadBinary")
def _load_binary(call: Call) -> Operand | None:
    """Record the options, which follow the file, and end the path."""
    interpreter = call.scope.interpreter
    if call.scope.unit.path != PRELUDE:
        return None  # This call is part of launch extraction.
    candidates = (options for file, options in pairwise(call.values) if file.type == _FILE)
    interpreter.record_event(_Lookup(interpreter.path_condition, next(candidates, Symbolic(TEXT))))
    interpreter.exit_path("throw")
    return VOID_VALUE
