"""Start an evaluation at a function, with symbolic arguments."""

import re
from collections.abc import Iterator

from kdbcheck.source.cpp.frontend.declarations import DeclKind, make_subclass_key
from kdbcheck.source.cpp.frontend.syntax import UnsupportedError
from kdbcheck.source.cpp.frontend.unit import Declaration
from kdbcheck.source.cpp.interpreter.functions import as_variable, run_function
from kdbcheck.source.cpp.interpreter.instances import find_class_scope, find_instances
from kdbcheck.source.cpp.interpreter.lookup import (
    LookupResult,
    get_base_types,
    lookup_in_namespace,
    lookup_member,
)
from kdbcheck.source.cpp.interpreter.overloads import Function, make_function
from kdbcheck.source.cpp.interpreter.scope import make_lookup_scope
from kdbcheck.source.cpp.interpreter.state import Interpreter
from kdbcheck.source.cpp.interpreter.templates import instantiate_class
from kdbcheck.source.cpp.limits import MAX_CALL_DEPTH
from kdbcheck.source.cpp.symbolic.types import Type
from kdbcheck.source.cpp.symbolic.values import Input, Record, Value
from kdbcheck.source.miopen.api.tuning import make_symbolic_argument

_PURE_VIRTUAL = re.compile(rb"\bvirtual\b[^;{]*\)[\w\s]*=\s*0\s*;")


class EntryPoint:
    """A function prepared to run on symbolic arguments."""

    def __init__(
        self, declaration: Declaration, interpreter: Interpreter, subclass: Type | None = None
    ) -> None:
        """Initialize. `subclass` is the object's class, if a subclass or a template instance."""
        if declaration.whole.has_error and declaration.whole.child_by_field_name("body") is None:
            raise UnsupportedError(f"`{declaration.name}` does not parse")
        enclosing = find_class_scope(declaration, interpreter)
        inherited = subclass and lookup_member(subclass, declaration.name)
        enclosing = inherited.enclosing if isinstance(inherited, LookupResult) else enclosing
        self.function: Function = make_function(declaration, enclosing, interpreter)
        self.scope = self.function.scope
        # A Record, since its class is exactly this one: its virtual functions can be read.
        class_ = subclass or (enclosing.owner if enclosing else None)
        self.this = Record(class_, {}, Input(class_)) if class_ else None
        qualtypes = [parameter.qualtype for parameter in self.function.parameters]
        self.arguments = [
            make_symbolic_argument(qualtype.type, self.scope) for qualtype in qualtypes
        ]

    def run(self) -> Value:
        pairs = zip(self.function.parameters, self.arguments, strict=True)
        operands = [
            as_variable(parameter.qualtype, value, self.scope) for parameter, value in pairs
        ]
        return run_function(self.function, self.this, operands)


def find_template_instances(method: Declaration, interpreter: Interpreter) -> list[Type]:
    """Return every instance of a class template that has `method`; none if some are not known."""
    declared = lookup_in_namespace(interpreter, method.unit, method.path[:-1])
    templates = [
        declaration
        for declaration in declared
        if declaration.kind is DeclKind.CLASS and declaration.template_lists
    ]
    try:
        instances = find_instances(templates[0], interpreter) if templates else []
    except UnsupportedError:
        return []
    return [instance for instance in instances if _has_method(instance, method)]


def _has_method(class_: Type, method: Declaration) -> bool:
    """Return whether `method` is a member of `class_`. A specialization has its own members."""
    match = lookup_member(class_, method.name)
    return isinstance(match, LookupResult) and any(
        declaration.unit is method.unit and declaration.node == method.node
        for declaration in match.declarations
    )


def find_relevant_subclasses(
    method: Declaration, interpreter: Interpreter, is_resolved: bool
) -> tuple[list[Type], bool]:
    """Return the subclasses that may change what `method` does, and if its class is abstract."""
    scope = find_class_scope(method, interpreter)
    owner = scope.declaration if scope else None
    code = (owner and owner.node.text) or b""
    if owner is None or (is_resolved and b"virtual" not in code):
        return [], False
    subclasses = list(_iter_subclasses(owner, method, interpreter, MAX_CALL_DEPTH))
    is_crtp = any(
        subclass in base.arguments for subclass in subclasses for base in get_base_types(subclass)
    )
    return subclasses, is_crtp or bool(subclasses and _PURE_VIRTUAL.search(code))


def _iter_subclasses(
    base: Declaration, method: Declaration, interpreter: Interpreter, depth: int
) -> Iterator[Type]:
    for subclass in interpreter.get_declarations(make_subclass_key(base.name)) if depth else ():
        if method.name in subclass.members or subclass.name == base.name:
            continue
        declared = lookup_in_namespace(interpreter, subclass.unit, subclass.path)
        classes = [declaration for declaration in declared if declaration.kind is DeclKind.CLASS]
        class_ = instantiate_class(
            classes or [subclass], None, (), make_lookup_scope(subclass, interpreter, None)
        )
        match = lookup_member(class_, method.name)
        if isinstance(match, LookupResult) and match.declarations[0].path == method.path:
            if not subclass.template_lists and not _PURE_VIRTUAL.search(subclass.node.text or b""):
                yield class_
            yield from _iter_subclasses(subclass, method, interpreter, depth - 1)
