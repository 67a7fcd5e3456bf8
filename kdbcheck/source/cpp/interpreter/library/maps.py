"""Models of maps that are initialised at their declaration, and then only read."""

from kdbcheck.source.cpp.interpreter.calls import METHODS, Call
from kdbcheck.source.cpp.interpreter.conversions import CONSTRUCTORS, Construction, convert_argument
from kdbcheck.source.cpp.interpreter.lvalues import LValue, Operand
from kdbcheck.source.cpp.symbolic.choices import choose_value
from kdbcheck.source.cpp.symbolic.logic import make_equal
from kdbcheck.source.cpp.symbolic.sequences import as_items, read_element
from kdbcheck.source.cpp.symbolic.types import make_library_type
from kdbcheck.source.cpp.symbolic.values import ABSENT, ONE, ZERO, Symbolic, Value, make_items

_MAPS = ("map", "unordered_map")


@CONSTRUCTORS(*_MAPS)
def _construct_map(request: Construction) -> Value:
    type_, arguments, scope, braces = request
    if braces is None or braces.varies:
        return Symbolic(type_)
    pair = make_library_type("pair", type_.get_argument(0), type_.get_argument(1))
    return make_items(type_, (convert_argument(entry, pair, scope) for entry in arguments))


@METHODS(*(f"{owner}.{name}" for owner in _MAPS for name in ("at", "operator[]")))
def _lookup_key(call: Call) -> Operand:
    type_, pairs = call.receiver.type, as_items(call.this)
    if call.name != "at" and isinstance(call.receiver, LValue):  # `[]` may add or assign.
        call.receiver.store(Symbolic(type_))
        pairs = None
    if pairs is None or not call.values:
        return call.make_opaque(type_.get_argument(1))
    result: Value = Symbolic(type_.get_argument(1)) if type_.get_argument(1).size else ABSENT
    for _, pair in reversed(pairs.items):
        key, value = (
            read_element(pair, ZERO, type_.get_argument(0)),
            read_element(pair, ONE, type_.get_argument(1)),
        )
        result = choose_value(make_equal(call.values[0], key), value, result)
    return result
