"""Models of MIOpen's small helpers, whose own definitions the interpreter cannot follow."""

from kdbcheck.source.cpp.interpreter.calls import REPLACED_FUNCTIONS, Call
from kdbcheck.source.cpp.interpreter.library.strings import make_pattern_test
from kdbcheck.source.cpp.interpreter.lvalues import Operand, dereference_pointer
from kdbcheck.source.cpp.symbolic.sequences import read_element
from kdbcheck.source.cpp.symbolic.types import SIZE, make_library_type
from kdbcheck.source.cpp.symbolic.values import Const, as_integer, make_items

_MAX_ELEMENTS = 64


@REPLACED_FUNCTIONS("tien")
def _get_first_elements(call: Call) -> Operand | None:
    """Model MIOpen's `tien<N>(v)`, whose definition uses unsupported index sequences."""
    count = call.template[0] if call.template and call.values else None
    if not isinstance(count, Const) or not 0 < (length := as_integer(count) or 0) <= _MAX_ELEMENTS:
        return None
    sequence = call.values[0]
    type_ = sequence.type.element_or_unknown
    elements = (read_element(sequence, Const(SIZE, index), type_) for index in range(length))
    return make_items(make_library_type("tuple", *[type_] * length), elements)


@REPLACED_FUNCTIONS("deref")
def _dereference_pointer(call: Call) -> Operand | None:
    """Model MIOpen's `deref(p)`, which is `*p` after a null check, selected through SFINAE."""
    is_pointer = bool(call.values) and call.values[0].type.kind == "pointer"
    return dereference_pointer(call.values[0]) if is_pointer else None


@REPLACED_FUNCTIONS("StartsWith", "EndsWith")
def _has_affix(call: Call) -> Operand | None:
    pattern = "{}*" if call.name == "StartsWith" else "*{}"
    return (
        make_pattern_test(call.values[0], pattern, call.values[1])
        if len(call.values) == 2
        else None
    )
