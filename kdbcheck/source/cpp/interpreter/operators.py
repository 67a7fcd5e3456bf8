"""Unary, binary, conditional and assignment operators."""

from functools import partial
from typing import NamedTuple

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.syntax import (
    ALTERNATIVE_TOKENS,
    NamePart,
    UnsupportedError,
    find_child,
    get_child,
)
from kdbcheck.source.cpp.interpreter.calls import (
    Call,
    FunctionName,
    call_overloads,
    dereference,
)
from kdbcheck.source.cpp.interpreter.conversions import Argument, assign_argument, convert_argument
from kdbcheck.source.cpp.interpreter.declarators import decay_type
from kdbcheck.source.cpp.interpreter.function_lookup import extend_overloads
from kdbcheck.source.cpp.interpreter.lookup import LookupResult, is_derived_from, lookup_member
from kdbcheck.source.cpp.interpreter.lvalues import (
    Address,
    ConditionalLValue,
    IteratorValue,
    LValue,
    Operand,
    as_pointer,
    escape_operand,
    havoc_operand,
    read_operand,
)
from kdbcheck.source.cpp.interpreter.names import Overloads, resolve_parts
from kdbcheck.source.cpp.interpreter.overloads import resolve_overload
from kdbcheck.source.cpp.interpreter.packs import expand_pack
from kdbcheck.source.cpp.interpreter.scope import EXPRESSIONS, Scope
from kdbcheck.source.cpp.interpreter.state import VOID_VALUE
from kdbcheck.source.cpp.symbolic.choices import (
    choose_value,
    concatenate,
    format_value,
    read_member,
)
from kdbcheck.source.cpp.symbolic.logic import (
    cast_value,
    make_and,
    make_arithmetic,
    make_equal,
    make_less,
    negate,
    to_condition,
)
from kdbcheck.source.cpp.symbolic.types import (
    BOOL,
    CHAR,
    LONG,
    SIZE,
    TEXT,
    Type,
    compute_arithmetic_type,
    make_unknown_type,
    promote_type,
    wrap_integer,
)
from kdbcheck.source.cpp.symbolic.values import (
    ABSENT,
    FALSE,
    NO_VALUE,
    ONE,
    TRUE,
    Const,
    Symbolic,
    Value,
    as_integer,
)
from kdbcheck.support.c_integers import fold_unary

_COMPARISONS = frozenset(("==", "!=", "<", ">", "<=", ">="))
_COMPARED_FAMILIES = ("class", "enum")
_OVERLOADED_FAMILIES = (*_COMPARED_FAMILIES, "vector")


def _call_overloaded_operator(
    operator: str, sides: list[Argument], node: Node, scope: Scope
) -> Operand | None:
    """Call the tree's overload of `operator`; return None if there is none."""
    is_comparison = operator in _COMPARISONS or operator == "!"
    if not any(
        side.type.family in (_COMPARED_FAMILIES if is_comparison else _OVERLOADED_FAMILIES)
        for side in sides
    ):
        return None
    if not is_comparison:
        resolved = _resolve_operator_call(operator, sides, node, scope)
        return resolved and call_overloads(*resolved)
    # Most comparisons are of enums without overloaded operators, so the lookup is cached.
    context = (scope.unit, scope.namespace, scope.usings, scope.lookup_local(f"operator{operator}"))
    key = (operator, context, *(side.type for side in sides))
    if not scope.interpreter.cache_per_program(
        key, lambda: bool(_find_comparison_calls(operator, sides, node, scope))
    ):
        return None
    candidates = _find_comparison_calls(operator, sides, node, scope)
    if len(candidates) > 1 or (candidates and candidates[0].call.name == "operator<=>"):
        return Symbolic(BOOL)
    for candidate in candidates:
        result = call_overloads(*candidate)
        return (
            result
            if candidate.call.name == f"operator{operator}"
            else negate(to_condition(read_operand(result)))
        )
    return None


class _OperatorCall(NamedTuple):
    overloads: Overloads
    this: Operand | None
    call: Call


def _find_comparison_calls(
    operator: str, sides: list[Argument], node: Node, scope: Scope
) -> list[_OperatorCall]:
    """Return the candidate calls for a comparison, or else its C++20 rewritten candidates."""
    has_member = isinstance(lookup_member(sides[0].type, f"operator{operator}"), LookupResult)
    kinds = (False, True) if has_member else (False,)
    direct = [
        x
        for free_only in kinds
        if (x := _resolve_operator_call(operator, sides, node, scope, free_only))
    ]
    if direct or operator == "!" or _is_built_in(operator, sides):
        return direct
    rewritten = "==" if operator in ("==", "!=") else "<=>"
    orders = [sides] if sides[0].type == sides[1].type else [sides, sides[::-1]]
    return [x for order in orders if (x := _resolve_operator_call(rewritten, order, node, scope))]


def _is_built_in(operator: str, sides: list[Argument]) -> bool:
    """Whether the language has a comparison of its own for exactly these types."""
    first = sides[0].type
    return operator in _COMPARISONS and first.kind == "enum" and first == sides[1].type


def _resolve_operator_call(
    operator: str, sides: list[Argument], node: Node, scope: Scope, free_only: bool = False
) -> _OperatorCall | None:
    name, types = f"operator{operator}", [side.type for side in sides]
    user_types = [type_ for type_ in types if type_.family in _OVERLOADED_FAMILIES]
    call = Call(scope, node, name, sides)
    if not free_only and isinstance(member := lookup_member(types[0], name), LookupResult):
        this, call = sides[0].operand, call._replace(arguments=sides[1:])
        overloads = Overloads(member.declarations, member.enclosing, (), member.inherited)
    elif types[0].kind == "text" and user_types[0].kind != "enum":
        return None  # It is unknown text either way.
    else:
        named = resolve_parts((NamePart(name),), scope)
        is_free = isinstance(named, Overloads) and named.enclosing is None
        overloads = named if isinstance(named, Overloads) and is_free else Overloads((), None)
        this, overloads = None, extend_overloads(overloads, name, types, node, scope)
    function = resolve_overload(overloads, call.arguments, scope.interpreter, this)
    if function is None or find_child(function.declaration.whole, "default_method_clause"):
        return None
    parameter_types = [parameter.qualtype.type for parameter in function.parameters]
    if this is None and not any(
        is_derived_from(type_, expected) for type_ in user_types for expected in parameter_types
    ):
        return None
    if _is_built_in(operator, sides) and (
        function.declaration.template_lists or parameter_types != types
    ):
        return None  # The built-in operator is a better match.
    return _OperatorCall(overloads, this, call)


def _get_operator(node: Node) -> str:
    spelling = get_child(node, "operator").type
    return ALTERNATIVE_TOKENS.get(spelling, spelling)


@EXPRESSIONS("binary_expression")
def _evaluate_binary(node: Node, scope: Scope) -> Operand:
    chain = []  # `a + b + c + ...` may have hundreds of operands, which must not count as nesting.
    while node.type == "binary_expression":
        chain.append(node)
        node = get_child(node, "left")
    result = scope.evaluate_operand(node)
    for link in reversed(chain):
        result = _evaluate_binary_step(result, link, scope)
    return result


def _evaluate_binary_step(left: Operand, node: Node, scope: Scope) -> Operand:
    operator, right = _get_operator(node), get_child(node, "right")
    branch, rest = scope.interpreter.execute_branches, partial(scope.evaluate_condition, right)
    if operator == "&&":
        return branch(to_condition(read_operand(left)), rest, lambda: FALSE)
    if operator == "||":
        return branch(to_condition(read_operand(left)), lambda: TRUE, rest)
    argument = Argument.from_operand(scope.evaluate_operand(right), right)
    if (
        result := _call_overloaded_operator(
            operator, [Argument.from_operand(left), argument], node, scope
        )
    ) is not None:
        return result
    if operator == "<<" and left.type.kind == "text":
        written = concatenate(
            read_operand(left), format_value(_convert_stream_operand(argument.value))
        )
        return assign_argument(left, Argument.from_operand(written), scope)
    if operator == ">>" and not left.type.is_integer:
        havoc_operand(argument.operand)
    if operator not in _COMPARISONS and left.type.family in ("vector", "array", "class"):
        if (pointer := as_pointer(left)) is left:
            escape_operand(left)  # It is a library's operator, such as the `|` of a view.
        left = pointer
    return apply_operator(operator, read_operand(left), argument.value)


def _convert_stream_operand(value: Value) -> Value:
    """Convert a one-byte integer to `char`, since a stream writes it as a character."""
    is_byte = value.type.kind in ("signed", "unsigned") and value.type.size == 1
    return cast_value(value, CHAR) if is_byte else value


def apply_operator(operator: str, left: Value, right: Value) -> Value:
    if operator == "<=>":
        raise UnsupportedError("the `<=>`")
    if isinstance(left, IteratorValue):
        if isinstance(right, IteratorValue):
            return apply_operator(
                operator, cast_value(left.index, LONG), cast_value(right.index, LONG)
            )
        if operator in ("+", "-"):
            return IteratorValue(left.sequence, make_arithmetic(SIZE, operator, left.index, right))
    if operator in _COMPARISONS:
        return _compare_values(operator, left, right)
    first, second = decay_type(left.type), decay_type(right.type)
    if operator == "+" and "text" in (first.kind, second.kind):
        # A number is an offset to a C string's address, or is converted to a character.
        is_joined = all(type_ == CHAR or not type_.is_number for type_ in (first, second))
        return concatenate(format_value(left), format_value(right)) if is_joined else Symbolic(TEXT)
    pointers = [type_ for type_ in (first, second) if type_.kind == "pointer"]
    if pointers:
        return make_arithmetic(LONG if len(pointers) == 2 else pointers[0], operator, left, right)
    is_shift = operator in ("<<", ">>") and first.is_integer
    return make_arithmetic(
        promote_type(first) if is_shift else compute_arithmetic_type(first, second),
        operator,
        left,
        right,
    )


def _compare_values(operator: str, left: Value, right: Value) -> Value:
    if left.type.is_integer and right.type.is_integer:
        common = compute_arithmetic_type(left.type, right.type)
        left, right = (cast_value(v, common) if isinstance(v, Const) else v for v in (left, right))
    if operator in ("==", "!="):
        return (
            _compare_equal(left, right) if operator == "==" else negate(_compare_equal(left, right))
        )
    is_less = make_less(left, right) if operator in ("<", ">=") else make_less(right, left)
    return is_less if operator in ("<", ">") else negate(is_less)


def _compare_equal(left: Value, right: Value) -> Value:
    for one, other in ((left, right), (right, left)):
        if isinstance(one, Address) and isinstance(other, Const):
            return FALSE
        if one.type.name == "optional" and other == NO_VALUE:
            return negate(to_condition(one))
        if one.type.name == "optional" and (other.type.size or other.type.kind == "text"):
            return make_and(
                to_condition(one), make_equal(read_member(one, "value", one.type.element), other)
            )
    return make_equal(left, right)


@EXPRESSIONS("unary_expression")
def _evaluate_unary(node: Node, scope: Scope) -> Operand:
    operator, argument = (
        _get_operator(node),
        Argument.from_operand(scope.evaluate_operand(get_child(node, "argument"))),
    )
    if (result := _call_overloaded_operator(operator, [argument], node, scope)) is not None:
        return result
    value = argument.value
    if operator == "!":
        return negate(to_condition(value))
    if value.type.kind == "class":
        raise UnsupportedError(f"the `{operator}` of an object")
    type_, number = promote_type(value.type), as_integer(value)
    if number is not None:
        return Const(type_, wrap_integer(fold_unary(operator, number), type_))
    unchanged = type_ == value.type and operator == "+"
    return value if unchanged else scope.interpreter.make_opaque(type_, operator, value)


@EXPRESSIONS("pointer_expression")
def _evaluate_pointer_expression(node: Node, scope: Scope) -> Operand:
    operand = scope.evaluate_operand(get_child(node, "argument"))
    if _get_operator(node) == "*":
        return dereference(operand, node, scope)
    return operand if isinstance(operand, FunctionName) else Address(operand)


@EXPRESSIONS("update_expression")
def _evaluate_update(node: Node, scope: Scope) -> Operand:
    target = scope.evaluate_operand(get_child(node, "argument"))
    before = read_operand(target)
    if before.type.kind == "class":
        raise UnsupportedError(f"the `{_get_operator(node)}` of an object")
    changed = assign_argument(
        target, Argument.from_operand(apply_operator(_get_operator(node)[0], before, ONE)), scope
    )
    return changed if node.children[0].type in ("++", "--") else before


@EXPRESSIONS("assignment_expression")
def _evaluate_assignment(node: Node, scope: Scope) -> Operand:
    operator, right = _get_operator(node), get_child(node, "right")
    argument = Argument.from_operand(scope.evaluate_operand(right), right)
    target = scope.evaluate_operand(get_child(node, "left"))
    if operator != "=":
        result = _call_overloaded_operator(
            operator, [Argument.from_operand(target), argument], node, scope
        )
        if result is not None:
            return result
        argument = Argument.from_operand(
            apply_operator(operator[:-1], read_operand(target), argument.value)
        )
    return assign_argument(target, argument, scope)


@EXPRESSIONS("conditional_expression")
def _evaluate_conditional(node: Node, scope: Scope) -> Operand:
    condition = scope.evaluate_condition(get_child(node, "condition"))
    run, sides = scope.interpreter.run, []

    def evaluate_branch(field: str) -> Value:
        sides.append(
            Argument.from_operand(
                scope.evaluate_operand(get_child(node, field)), get_child(node, field)
            )
        )
        return TRUE

    if isinstance(condition, Const):  # The other operand still affects the result type.
        before = run.state
        run.state = before.assume_condition(FALSE)
        evaluate_branch("alternative" if condition.value else "consequence")
        run.state = before
    scope.interpreter.execute_branches(
        condition, lambda: evaluate_branch("consequence"), lambda: evaluate_branch("alternative")
    )
    if_true, if_false = reversed(sides) if condition == TRUE else sides
    are_lvalues = isinstance(if_true.operand, LValue) and isinstance(if_false.operand, LValue)
    if are_lvalues and if_true.operand.type == if_false.operand.type:
        return ConditionalLValue(condition, if_true.operand, if_false.operand)
    type_ = _compute_common_type(if_true.value, if_false.value)
    return choose_value(
        condition, convert_argument(if_true, type_, scope), convert_argument(if_false, type_, scope)
    )


def _compute_common_type(if_true: Value, if_false: Value) -> Type:
    first, second = decay_type(if_true.type), decay_type(if_false.type)
    if first == second or if_false == ABSENT or second.kind == "void":
        return first
    if if_true == ABSENT or first.kind == "void":
        return second
    if first.is_number and second.is_number:
        return compute_arithmetic_type(first, second)
    if "text" in (first.kind, second.kind):
        return TEXT

    if "class" in (first.kind, second.kind) and {first.kind, second.kind} <= {"class", "unknown"}:
        base = (
            type_
            for type_, other in ((first, second), (second, first))
            if is_derived_from(other, type_)
        )
        return next(base, make_unknown_type("the two sides of a `?:` differ in type"))

    def rank_type(type_: Type) -> tuple[bool, ...]:
        is_pointer = type_.kind == "pointer"
        typed = is_pointer and type_.element.kind != "void"
        return type_.name == "optional", type_.kind == "unknown", not type_.size, is_pointer, typed

    return max(first, second, key=rank_type)


@EXPRESSIONS("fold_expression")
def _evaluate_fold(node: Node, scope: Scope) -> Operand:
    """Evaluate `(f(pack), ...)`, the only supported fold, which appends a pack to a vector."""
    sides = [child_node for child_node in node.named_children if child_node.type != "..."]
    scopes = (
        expand_pack(sides[0], scope) if len(sides) == 1 and _get_operator(node) == "," else None
    )
    if scopes is None:
        raise UnsupportedError("the fold expression")
    return [VOID_VALUE, *(inner.evaluate_operand(sides[0]) for inner in scopes)][-1]
