"""Infer the launcher's argument layout by interpreting it on a list of probe arguments.

The tree's own call operators run on probes of different types. The offsets at which the probes are
stored determine the alignment rule.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from kdbcheck.source.cpp.frontend.syntax import UnsupportedError
from kdbcheck.source.cpp.interpreter.calls import Call, call_method
from kdbcheck.source.cpp.interpreter.conversions import Argument
from kdbcheck.source.cpp.interpreter.layout import compute_layout
from kdbcheck.source.cpp.interpreter.lookup import LookupResult
from kdbcheck.source.cpp.interpreter.lvalues import Operand, Variable
from kdbcheck.source.cpp.interpreter.names import to_entity
from kdbcheck.source.cpp.interpreter.scope import get_type_scope, make_lookup_scope
from kdbcheck.source.cpp.interpreter.state import Interpreter
from kdbcheck.source.cpp.interpreter.type_names import as_type
from kdbcheck.source.cpp.symbolic.condition_solver import strip_casts
from kdbcheck.source.cpp.symbolic.types import (
    BOOL,
    CHAR,
    DOUBLE,
    FLOAT,
    HALF,
    INT,
    LONG,
    POINTER,
    SIZE,
    Type,
    make_integer_type,
    make_library_type,
)
from kdbcheck.source.cpp.symbolic.values import (
    Const,
    Indirect,
    Items,
    Record,
    Symbolic,
    SymbolicTerm,
    Value,
    as_integer,
    make_items,
    match_operands,
)
from kdbcheck.source.miopen.api.argument_vector import make_kernel_argument
from kdbcheck.source.miopen.api.model import ARGUMENT, PassedArgument
from kdbcheck.source.miopen.launches.packing import pack_arguments
from kdbcheck.source.miopen.profile import ARGUMENT_CLASS, LAUNCHER


def _make_array_type(element: Type, length: int) -> Type:
    return Type("array", "array", 0, (element, Const(SIZE, length)))


# Each has a type of its own, and most need padding under one rule or the other.
_PROBES = (
    *(
        CHAR,
        DOUBLE,
        make_integer_type(2),
        _make_array_type(INT, 3),
        BOOL,
        _make_array_type(LONG, 2),
        make_integer_type(1),
        HALF,
        INT,
    ),
    *(
        _make_array_type(make_integer_type(2), 3),
        POINTER,
        FLOAT,
        SIZE,
        make_integer_type(4, signed=False),
        LONG,
    ),
)
_SIZED_BY_TYPE = re.compile(rb":\s*\w+\s*[({]\s*sizeof\s*\(\s*\w+\s*\*?\s*\)\s*[)}]")
_RETURNS_SIZE = re.compile(rb"\{\s*return\s+\w+\.size\(\)\s*;\s*\}")


def find_launcher_class(interpreter: Interpreter) -> Type | None:
    """Return the class whose call operators launch a kernel; None if the tree has none."""
    declared = [
        declaration for declaration in interpreter.get_declarations(LAUNCHER) if declaration.defined
    ]
    if not declared:
        return None
    scope = make_lookup_scope(declared[0], interpreter, None)
    return as_type(
        to_entity(LookupResult.from_declarations(declared), (), scope, None), LAUNCHER[-1]
    )


def is_aligned_to_size(
    interpreter: Interpreter, is_vector: bool, alignments: Iterable[int]
) -> bool:
    """Return whether an argument is aligned to its size, rather than like a struct member."""
    probes: tuple[Type, ...] = _PROBES
    for wide_alignment in sorted({alignment for alignment in alignments if alignment > LONG.size}):
        # The second of these needs its full padding, regardless of the first one's offset.
        probes += (
            make_integer_type(wide_alignment),
            _make_array_type(CHAR, wide_alignment + 1),
            make_integer_type(wide_alignment, signed=False),
        )
    rules = interpreter.cache_per_program(
        ("packing", is_vector, probes),
        lambda: _infer_alignment_rules(interpreter, is_vector, probes),
    )
    if not rules:
        raise UnsupportedError(
            "the launcher lays its arguments out in a way that is not understood"
        )
    return rules[0]


def _infer_alignment_rules(
    interpreter: Interpreter, is_vector: bool, probes: Sequence[Type]
) -> list[bool]:
    """Return each value of `by_size` that explains where the launcher puts the probes."""
    launcher = find_launcher_class(interpreter)
    if launcher is None:
        return [is_vector]
    if is_vector and not _keeps_argument_sizes(interpreter):
        return []
    offset_lists = _run_probes(launcher, is_vector, probes, interpreter)
    arguments = [PassedArgument(probe, None) for probe in probes]
    return [
        by_size
        for by_size in (False, True)
        if offset_lists
        and all(
            offsets == [arg.offset for arg in pack_arguments(arguments, by_size).args]
            for offsets in offset_lists
        )
    ]


def _keeps_argument_sizes(interpreter: Interpreter) -> bool:
    """Return whether an element of an argument vector has the size of its source value."""
    for class_ in interpreter.get_declarations(ARGUMENT_CLASS):
        unary_constructors = (
            x for x in class_.members.get(class_.name, ()) if b"," not in (x.node.text or b"")
        )
        sizes = (_RETURNS_SIZE.search(x.whole.text or b"") for x in class_.members.get("size", ()))
        if not all(sizes) or not all(
            x.template_lists and _SIZED_BY_TYPE.search(x.whole.text or b"")
            for x in unary_constructors
            if x.defined
        ):
            return False
    return True


def _run_probes(
    launcher: Type, is_vector: bool, probes: Sequence[Type], interpreter: Interpreter
) -> list[list[int]]:
    """Call `launcher`, and return the offsets of `probes` in each buffer that it passes on."""
    offset_lists, scope = [], get_type_scope(launcher)
    if scope is None or scope.declaration is None:
        return []
    if len(scope.declaration.members.get("operator()", ())) > 2:
        return []  # The probes test only two overloads: vector and variadic.

    def intercept(values: Sequence[Value]) -> bool:
        is_final = False
        for memory in (x.held if isinstance(x, Indirect) else x for x in values):
            if len(offsets := dict(_locate_probes(memory))) >= len(probes):
                offset_lists.append(
                    [*(offsets.pop(probe, -1) for probe in probes), *offsets.values()]
                )
                is_final |= not isinstance(memory, Items)  # The call may add to a list.
        return is_final

    operands: list[Operand] = [_Probe(probe) for probe in probes]
    if is_vector:
        elements = (make_kernel_argument(Argument.from_operand(operand)) for operand in operands)
        operands = [
            Variable(interpreter, make_items(make_library_type("vector", ARGUMENT), elements))
        ]
    arguments = [Argument.from_operand(operand) for operand in operands]
    call = Call(scope, scope.declaration.node, "operator()", arguments, (), Symbolic(launcher))
    interpreter.intercept = intercept
    try:
        with interpreter.isolate_execution():
            call_method(call)
    finally:
        interpreter.intercept = None
    return offset_lists


class _Probe(Symbolic):
    __slots__ = ()


def _locate_probes(value: Value) -> Iterator[tuple[Type, int]]:
    """Yield the probes that the memory `value` contains, each with its offset."""
    if isinstance(value, _Probe):
        yield value.type, 0
    elif isinstance(value, Record):
        for name, part in value.fields.items():
            if nested := list(_locate_probes(part)):
                is_buffer = name.startswith("@")
                offset = (
                    int(name[1:]) if is_buffer else dict(compute_layout(value.type).offsets)[name]
                )
                yield from ((probe, offset + inner_offset) for probe, inner_offset in nested)
    elif copied := match_operands(value, "copy"):
        count = as_integer(strip_casts(copied[1]))
        yield from (
            (probe, 0)
            for probe in _iter_referenced_probes(copied[0])
            if compute_layout(probe).size == count
        )
    elif isinstance(value, Items) and value.type.element.kind == "class":
        for item in value.items:  # a list of (argument, offset) records
            parts = item.value.fields.values() if isinstance(item.value, Record) else ()
            numbers = [as_integer(strip_casts(part)) for part in parts if part.type.is_integer]
            if len(numbers) == 1 and numbers[0] is not None:
                yield from (
                    (probe, numbers[0]) for part in parts for probe in _iter_referenced_probes(part)
                )


def _iter_referenced_probes(value: Value) -> Iterator[Type]:
    """Yield the probes that `value`, a pointer or an argument vector's element, refers to."""
    if isinstance(value, Const) and isinstance(value.value, PassedArgument):
        yield value.value.type
    elif isinstance(value, _Probe):
        yield value.type
    elif isinstance(value, Indirect):
        yield from _iter_referenced_probes(value.held)
    elif isinstance(value, SymbolicTerm):
        yield from (
            probe for operand in value.operands for probe in _iter_referenced_probes(operand)
        )
