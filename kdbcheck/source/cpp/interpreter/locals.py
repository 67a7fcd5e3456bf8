"""Declarations inside a function."""

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.declarations import DeclKind, iter_declarations
from kdbcheck.source.cpp.frontend.syntax import (
    CLASS_KINDS,
    UnsupportedError,
    find_child,
    find_declared_name,
    find_function_declarator,
    get_child,
    get_node_text,
    has_specifier,
    parse_cpp,
    split_name,
)
from kdbcheck.source.cpp.frontend.unit import Declaration
from kdbcheck.source.cpp.interpreter.conversions import Argument
from kdbcheck.source.cpp.interpreter.declarators import evaluate_qualtype
from kdbcheck.source.cpp.interpreter.functions import as_variable, bind_argument
from kdbcheck.source.cpp.interpreter.lvalues import (
    LValue,
    Operand,
    ReferenceView,
    Variable,
    escape_operand,
    read_operand,
    select_element,
)
from kdbcheck.source.cpp.interpreter.names import (
    Namespace,
    evaluate_aliased_type,
    resolve_field,
    resolve_name,
)
from kdbcheck.source.cpp.interpreter.objects import list_all_fields
from kdbcheck.source.cpp.interpreter.scope import AUTO, STATEMENTS, Scope
from kdbcheck.source.cpp.interpreter.variables import (
    evaluate_enumerators,
    evaluate_initialiser,
    find_initialiser,
)
from kdbcheck.source.cpp.symbolic.types import SIZE, Type
from kdbcheck.source.cpp.symbolic.values import Const, Symbolic, make_unknown, may_any_launch


@STATEMENTS("declaration")
def _execute_declaration(node: Node, scope: Scope) -> None:
    if get_child(node, "type").child_by_field_name("body") is not None:
        _declare_local_type(get_child(node, "type"), scope)
    for declarator in node.children_by_field_name("declarator"):
        name = find_declared_name(declarator)
        if name is None:
            raise UnsupportedError("a declaration with no name")
        if node.has_error:
            scope.skip_unsupported(node)
            declare_variable(
                name,
                make_unknown(f"the declaration of `{get_node_text(name)}` does not parse"),
                scope,
            )
        else:
            declare_variable(name, _initialise_local(node, declarator, scope), scope)


def _initialise_local(node: Node, declarator: Node, scope: Scope) -> Operand:
    initialiser = node.child_by_field_name("value") or find_initialiser(declarator)
    signature = find_function_declarator(declarator) if initialiser is None else None
    if signature is not None:
        initialiser = _parse_as_arguments(get_child(signature, "parameters"))
    qualtype = evaluate_qualtype(node, declarator, scope, result=signature is not None)
    if initialiser is not None and initialiser.type not in ("argument_list", "initializer_list"):
        source = scope.evaluate_operand(initialiser)
        if (
            qualtype.is_reference
            and isinstance(source, LValue)
            and qualtype.type in (AUTO, source.type)
        ):
            if (
                get_child(node, "type").text == b"decltype(auto)"
                and initialiser.type == "identifier"
            ):
                return _bind_decltype_auto(source, scope)
            # Even a const reference sees what is written later.
            return ReferenceView(source, source.type) if qualtype.is_const else source
        if qualtype.is_writable and source.type.kind == "unknown":
            for used in list(scope.iter_used_operands(initialiser)):  # It may refer to any of them.
                escape_operand(used)
        operand = bind_argument(qualtype, Argument.from_operand(source, initialiser), scope)
    else:
        operand = as_variable(
            qualtype, evaluate_initialiser(qualtype.type, initialiser, scope), scope
        )
    is_table = operand.type.element.kind == "class" or may_any_launch([read_operand(operand)])
    if has_specifier(node, b"static", b"thread_local") and not (qualtype.is_const or is_table):
        # An earlier call may have changed it.
        return as_variable(qualtype, Symbolic(operand.type), scope)
    return operand


def _bind_decltype_auto(source: LValue, scope: Scope) -> Operand:
    """Bind a `decltype(auto)` variable to `source`.

    It copies `source` unless that is a reference, which is not tracked.
    """
    if may_any_launch([source.load()]):
        return Variable(scope.interpreter, source.load())
    escape_operand(source)
    return source


def _parse_as_arguments(parameters: Node) -> Node:
    """Reparse `parameters` as an argument list.

    `T x(a, b);` parses as a function whose parameters have the types `a` and `b`.
    """
    root = parse_cpp(f"int x = f{get_node_text(parameters)};").root_node
    return get_child(get_child(root.children[0], "declarator").children[-1], "arguments")


def declare_variable(name: Node, operand: Operand, scope: Scope) -> None:
    if name.type != "structured_binding_declarator":
        scope.names[get_node_text(name)] = operand
        return
    fields = list_all_fields(operand.type)
    for index, identifier in enumerate(name.named_children):
        if index < len(fields):
            part = resolve_field(
                operand, fields[index].declaration, fields[index].type, fields[index].enclosing
            )
        else:
            part = select_element(
                operand, Const(SIZE, index), get_element_type(operand.type, index)
            )
        scope.names[get_node_text(identifier)] = part


def get_element_type(type_: Type, index: int) -> Type:
    """Return the type of a tuple's or an array's element."""
    return (
        type_.element_or_unknown
        if type_.kind in ("array", "unknown")
        else type_.get_argument(index)
    )


def declare_loop_variable(node: Node, element: Operand, scope: Scope) -> None:
    declarator = get_child(node, "declarator")
    operand = bind_argument(
        evaluate_qualtype(node, declarator, scope), Argument.from_operand(element), scope
    )
    declare_variable(find_declared_name(declarator) or declarator, operand, scope)


@STATEMENTS(*CLASS_KINDS, "enum_specifier", "alias_declaration", "type_definition")
def _declare_local_type(node: Node, scope: Scope) -> None:
    for parsed in iter_declarations(node, scope.namespace):
        declaration = Declaration.from_parsed(scope.unit, parsed)
        if parsed.kind is DeclKind.ALIAS and node.type == "alias_declaration":
            scope.names[declaration.name] = evaluate_aliased_type(declaration, scope)
        else:
            scope.names[declaration.name] = declaration


@STATEMENTS("using_declaration", "namespace_alias_definition")
def _execute_using(node: Node, scope: Scope) -> None:
    if find_child(node, "enum"):
        enum = resolve_name(node.named_children[-1], scope)
        scope.names.update(evaluate_enumerators(enum) if isinstance(enum, Type) else {})
        return
    for parsed in iter_declarations(node, scope.namespace):
        if parsed.kind is DeclKind.USING_NAMESPACE:
            namespace = resolve_name(parsed.node, scope)
            path = tuple(part.name for part in split_name(parsed.node))
            scope.usings += (namespace.path if isinstance(namespace, Namespace) else path,)
        elif (name := parsed.path[-1]) in scope.names:
            scope.names[name] = make_unknown(f"`{name}` is brought in by more than one `using`")
        else:
            scope.names[name] = Declaration.from_parsed(scope.unit, parsed)
