"""A tuning config, whose strings may be part of a kernel's name.

A solver accepts only configs that are rows of its table, so the strings are those of the table.
"""

import re
from collections.abc import Iterator

from kdbcheck.source.cpp.interpreter.conversions import Argument, convert_argument
from kdbcheck.source.cpp.interpreter.lookup import find_out_of_line_definitions
from kdbcheck.source.cpp.interpreter.objects import list_all_fields
from kdbcheck.source.cpp.interpreter.scope import Scope, get_type_scope, make_lookup_scope
from kdbcheck.source.cpp.symbolic.choices import read_member
from kdbcheck.source.cpp.symbolic.sequences import read_element
from kdbcheck.source.cpp.symbolic.types import SIZE, Type, make_library_type
from kdbcheck.source.cpp.symbolic.values import Input, Record, Value


def make_symbolic_argument(type_: Type, scope: Scope) -> Value:
    """Return a symbolic value for any argument that a solver may receive for `type_`."""
    unknown = Input(type_)
    string_fields = [field for field in list_all_fields(type_) if field.type.kind == "text"]
    if not string_fields:
        return unknown
    tables = [
        table
        for enclosing in _find_table_scopes(type_, scope)
        for table in _find_config_tables(type_, enclosing)
    ]
    if len(tables) != 1:
        return unknown
    row = read_element(tables[0], Input(SIZE), type_)
    return Record(
        type_,
        {field.name: read_member(row, field.name, field.type) for field in string_fields},
        unknown,
    )


def _find_table_scopes(type_: Type, scope: Scope) -> list[Scope]:
    """Return the scopes in which to search for the config table.

    These are the solver's file, and the config's own files if the solver only forwards to it.
    """
    scopes, class_scope = {scope.unit: scope}, get_type_scope(type_)
    if class_scope is not None and class_scope.declaration is not None and scope.unit.is_header:
        for name in class_scope.declaration.members:
            for method in find_out_of_line_definitions(class_scope, name):
                scopes.setdefault(
                    method.unit, make_lookup_scope(method, scope.interpreter, class_scope)
                )
    return list(scopes.values())


def _find_config_tables(type_: Type, scope: Scope) -> Iterator[Value]:
    root = scope.unit.root
    pattern = rb"vector\s*<\s*(?:\w+::)*%s\s*>\s*\w+\s*=?\s*\{" % re.escape(type_.name.encode())
    for match in re.finditer(pattern, root.text or b""):
        brace = root.start_byte + match.end() - 1
        opening = root.descendant_for_byte_range(brace, brace + 1)
        if opening is not None and opening.parent is not None:
            yield convert_argument(
                Argument.from_operand(scope.evaluate_value(opening.parent)),
                make_library_type("vector", type_),
                scope,
            )
