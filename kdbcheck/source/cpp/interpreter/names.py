"""Name resolution: to a value, a type, a namespace, an overload set, or an external entity."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.attributes import find_attributes
from kdbcheck.source.cpp.frontend.declarations import DeclKind, ParsedDeclaration, QualifiedName
from kdbcheck.source.cpp.frontend.program import PRELUDE
from kdbcheck.source.cpp.frontend.syntax import (
    NamePart,
    UnsupportedError,
    find_child,
    get_child,
    has_specifier,
    split_name,
)
from kdbcheck.source.cpp.frontend.unit import Declaration
from kdbcheck.source.cpp.interpreter.builtin_types import MODELLED_TYPES, evaluate_type_trait
from kdbcheck.source.cpp.interpreter.declarators import (
    evaluate_marked_declarator,
    evaluate_qualtype,
)
from kdbcheck.source.cpp.interpreter.escapes import DestructedField
from kdbcheck.source.cpp.interpreter.lookup import (
    LookupResult,
    find_redeclarations,
    has_destructor,
    lookup_in_namespace,
    lookup_member,
    lookup_unqualified,
    sort_by_visibility,
)
from kdbcheck.source.cpp.interpreter.lvalues import LValue, Operand, read_operand, select_field
from kdbcheck.source.cpp.interpreter.scope import Binding, Scope, make_lookup_scope
from kdbcheck.source.cpp.interpreter.templates import (
    TemplateArgument,
    bind_template_parameters,
    evaluate_template_arguments,
    instantiate_class,
    parse_template_parameters,
    strip_marks,
)
from kdbcheck.source.cpp.interpreter.variables import (
    evaluate_enum_type,
    evaluate_enumerators,
    evaluate_static_variable,
)
from kdbcheck.source.cpp.symbolic.types import (
    MUTABLE_REFERENCE,
    Type,
    make_unknown_type,
    mark_qualified,
    strip_qualifiers,
)
from kdbcheck.source.cpp.symbolic.values import Record, Symbolic

TemplateArguments = tuple[TemplateArgument, ...]

_DEFAULTED = re.compile(rb"=\s*(?:default|delete)\s*;$")


@dataclass(frozen=True)
class Namespace:
    """A name that refers to a namespace."""

    path: QualifiedName


class Overloads(NamedTuple):
    """An overload set, with any explicit template arguments."""

    declarations: tuple[Declaration, ...]
    enclosing: Scope | None
    template: TemplateArguments = ()
    inherited: LookupResult | None = None
    doubtful: frozenset[Declaration] = frozenset()  # those that may not be visible at the call


@dataclass(frozen=True)
class External:
    """A name that the tree does not declare, such as `std::min`."""

    name: str
    template: TemplateArguments = ()
    outer: External | Type | None = None
    has_qualifiers: bool = False  # Some template argument may have qualifiers.

    @classmethod
    def from_name(
        cls, name: str, arguments: TemplateArguments, outer: External | Type | None = None
    ) -> External:
        if name in ("tuple", "pair") and any(
            isinstance(x, Type) and x.name == MUTABLE_REFERENCE for x in arguments
        ):
            name = f"{name} of references"  # which is not modelled
        template = arguments if name.startswith("is_same") else strip_marks(arguments)
        return cls(name, template, outer, template != arguments or name.startswith("add_"))

    def mark_result(self, result: Type) -> Type:
        """Return the type `result`, marked unless it definitely has no qualifiers."""
        strips = self.name.removesuffix("_t") in ("decay", "remove_cvref")
        strips &= result.kind != "pointer"  # The pointee keeps its qualifiers.
        return mark_qualified(result) if self.has_qualifiers and not strips else result


Entity = Operand | Type | Namespace | Overloads | External


def resolve_name(node: Node, scope: Scope) -> Entity:
    return resolve_parts(split_name(node), scope, node)


def resolve_parts(parts: tuple[NamePart, ...], scope: Scope, use: Node | None = None) -> Entity:
    """Resolve the name `parts`. Declarations after its node `use` do not hide earlier ones."""
    return _strip_mark(resolve_marked(parts, scope, use))


def _strip_mark(entity: Entity) -> Entity:
    return strip_qualifiers(entity) if isinstance(entity, Type) else entity


def resolve_marked(parts: tuple[NamePart, ...], scope: Scope, use: Node | None) -> Entity:
    """Resolve the name `parts`, keeping the mark on a type that may have qualifiers."""
    first, rest = parts[0], parts[1:]
    modelled = MODELLED_TYPES.get(parts[-1].name)
    if modelled is not None:
        return modelled
    if first.decltype is not None:
        return _resolve_nested(scope.evaluate_type(first.decltype), rest, scope)
    if not first.name:
        return _resolve_nested(Namespace(()), rest, scope)
    nearest = None
    for result in sort_by_visibility(use, lookup_unqualified(first.name, scope), scope):
        start = _apply_template_arguments(result, first, scope)
        entity = _resolve_nested(start, rest, scope)
        if not isinstance(entity, External):
            return entity
        nearest = nearest or entity
    if rest and first.name != "std":  # The prelude's stubs are visible in every namespace.
        declared = scope.interpreter.get_declarations((parts[-1].name,))
        if declared and declared[0].unit.path == PRELUDE:
            return resolve_parts(parts[-1:], scope)
    return nearest or _resolve_nested(
        External.from_name(first.name, evaluate_part_arguments(first, scope)), rest, scope
    )


def evaluate_part_arguments(part: NamePart, scope: Scope) -> TemplateArguments:
    return evaluate_template_arguments(part.arguments, scope) if part.arguments else ()


def _apply_template_arguments(
    result: Binding | LookupResult, part: NamePart, scope: Scope
) -> Entity:
    """Return the entity for the lookup `result`, with the template arguments of `part`."""
    if part.arguments is None and isinstance(result, LookupResult) and _has_defaults(result):
        return make_unknown_type(f"the deduced arguments of `{part.name}` are not known")
    return to_entity(result, evaluate_part_arguments(part, scope), scope, scope.this)


def _has_defaults(result: LookupResult) -> bool:
    """Return whether `result` is a class template whose defaults deduction would override."""
    return result.declarations[0].kind is DeclKind.CLASS and any(
        parameter.default
        for declaration in result.declarations
        for parameter_list in declaration.template_lists[-1:]
        for parameter in parse_template_parameters(parameter_list)[:1]
    )


def _resolve_nested(outer: Entity, parts: tuple[NamePart, ...], scope: Scope) -> Entity:
    for part in parts:
        outer = _strip_mark(outer)
        result = _lookup_qualified(outer, part.name, scope)
        if result is not None:
            outer = _apply_template_arguments(result, part, scope)
        else:
            owner = outer if isinstance(outer, External | Type) else None
            outer = External.from_name(part.name, evaluate_part_arguments(part, scope), owner)
    return outer


def _lookup_qualified(outer: Entity, name: str, scope: Scope) -> Binding | LookupResult | None:
    if isinstance(outer, Namespace):
        declarations = lookup_in_namespace(scope.interpreter, scope.unit, (*outer.path, name))
        return LookupResult.from_declarations(declarations) if declarations else None
    if isinstance(outer, External):
        result = evaluate_type_trait(outer.name, outer.template) if name == "type" else None
        return result and outer.mark_result(result)
    if not isinstance(outer, Type):
        return None
    if outer.kind == "enum":
        return evaluate_enumerators(outer).get(name)
    if name == "value_type" and outer.family in ("vector", "array"):
        return outer.element
    return lookup_member(outer, name)


def to_entity(
    result: Binding | LookupResult, template: TemplateArguments, scope: Scope, this: Operand | None
) -> Entity:
    """Return the entity for the lookup `result`. `this` is the object whose field it may be."""
    if isinstance(result, Declaration):
        result = LookupResult((result,))
    if not isinstance(result, LookupResult):
        return (
            _instantiate_injected_name(result, template, scope)
            if isinstance(result, Type)
            else result
        )
    first, enclosing = result.declarations[0], result.enclosing
    if first.kind is DeclKind.NAMESPACE:
        return Namespace(first.path)
    if first.kind is DeclKind.CONCEPT:
        return External(first.name, template)
    same_name = result.declarations
    if first.kind is DeclKind.FUNCTION:
        return Overloads(same_name, enclosing, template, result.inherited)
    if first.kind is DeclKind.CLASS:
        return instantiate_class(same_name, enclosing, template, scope)
    if first.kind is DeclKind.ENUM:
        return evaluate_enum_type(
            next((entry for entry in same_name if entry.defined), first), enclosing, scope
        )
    if first.kind is DeclKind.ENUMERATOR:
        return _resolve_enumerator(first, enclosing, scope)
    if first.kind is DeclKind.VARIABLE:
        if enclosing is None or enclosing.owner is None or first.is_static:
            return evaluate_static_variable(same_name, enclosing, template, scope)
        return resolve_field(this, first, evaluate_field_type(same_name, enclosing), enclosing)
    entities = [
        _resolve_alias(entry, enclosing, template, scope)
        for entry in same_name
        if entry.unit is first.unit
    ]
    return _unify_entities(entities, first.name)


def _instantiate_injected_name(type_: Type, template: TemplateArguments, scope: Scope) -> Type:
    """Instantiate a class template again if arguments follow its own name."""
    class_scope = type_.origin
    if not template or not isinstance(class_scope, Scope) or class_scope.declaration is None:
        return type_
    declared = find_redeclarations(class_scope.declaration, scope) or [class_scope.declaration]
    return instantiate_class(
        [d for d in declared if d.kind is DeclKind.CLASS], class_scope.parent, template, scope
    )


def _unify_entities(entities: list[Entity], name: str) -> Entity:
    same = all(entity == entities[0] for entity in entities)
    return entities[0] if same else make_unknown_type(f"`{name}` has no single definition")


def _resolve_enumerator(declaration: Declaration, enclosing: Scope | None, scope: Scope) -> Entity:
    node: Node | None = declaration.node
    while node is not None and node.type != "enum_specifier":
        node = node.parent
    if node is None:
        raise UnsupportedError("an enumerator outside an enum")
    enum = Declaration.from_parsed(
        declaration.unit, ParsedDeclaration(DeclKind.ENUM, declaration.path, node)
    )
    type_ = evaluate_enum_type(enum, enclosing, scope)
    return evaluate_enumerators(type_).get(declaration.name) or Symbolic(type_)


def resolve_field(
    instance: Operand | None, field: Declaration, type_: Type, class_: Scope
) -> Operand:
    """Return `field` of `instance`. Its value is unknown if it may change untracked."""
    key = ("tracked", field, class_)
    is_tracked = class_.interpreter.cache_per_program(key, lambda: _is_tracked(field, class_))
    if instance is None or is_tracked:
        part = select_field(instance, field.name, type_) if instance else Symbolic(type_)
        if (
            instance
            and not type_.size
            and isinstance(part, LValue)
            and has_destructor(instance.type)
        ):
            return DestructedField(part, type_, part.is_plain)
        return part
    if isinstance(value := read_operand(instance), Record):
        return Symbolic(type_)
    return class_.interpreter.make_opaque(type_, field, value)  # such as an input's cached value


def _is_tracked(field: Declaration, class_: Scope) -> bool:
    class_declaration = class_.declaration
    if (
        class_declaration is None
        or class_declaration.node.type == "union_specifier"
        or has_specifier(field.whole, b"mutable")
    ):
        return False
    if find_child(field.whole, "bitfield_clause"):
        return False
    if class_declaration.name in class_.interpreter.profile.stateless_classes:
        return True
    copy_signature = re.compile(
        rb"[^(]*\(\s*(?:const\s+)?%s\b[^,:]*?\)" % re.escape(class_declaration.name.encode())
    )
    copiers = [
        *class_declaration.members.get("operator=", ()),
        *(
            x
            for x in class_declaration.members.get(class_declaration.name, ())
            if copy_signature.match(x.node.text or b"")
        ),
    ]
    return all(_DEFAULTED.search(copier.whole.text or b"") for copier in copiers)


def evaluate_field_type(declarations: Sequence[Declaration], enclosing: Scope) -> Type:
    def compute() -> Type:
        if find_child(declarations[0].whole, "bitfield_clause"):
            return make_unknown_type(f"the bit-field `{declarations[0].name}` is not modelled")
        types = {
            evaluate_qualtype(field.whole, field.node, enclosing).type for field in declarations
        }
        name = declarations[0].name
        return types.pop() if len(types) == 1 else make_unknown_type(f"`{name}` has no single type")

    return enclosing.interpreter.cache_per_program(("field", declarations[0], enclosing), compute)


def _resolve_alias(
    declaration: Declaration, enclosing: Scope | None, template: TemplateArguments, use_scope: Scope
) -> Entity:
    interpreter = use_scope.interpreter

    def compute() -> Entity:
        scope = make_lookup_scope(declaration, interpreter, enclosing)
        if declaration.kind is DeclKind.IMPORT:
            return _replace_template_arguments(
                resolve_marked(split_name(declaration.node), scope, declaration.node),
                template,
                scope,
            )
        for parameter_list in declaration.template_lists[-1:]:
            bind_template_parameters(parse_template_parameters(parameter_list), template, scope)
        return evaluate_aliased_type(declaration, scope)

    key = ("alias", declaration, enclosing, template)
    circular: Entity = External(declaration.name, template)
    return interpreter.cache_per_program(key, compute, on_cycle=circular)


def evaluate_aliased_type(alias: Declaration, scope: Scope) -> Type:
    declaration, declarator = alias.whole, alias.node
    if declaration.type != "alias_declaration":
        type_ = evaluate_marked_declarator(declaration, declarator, scope)
    elif declaration.has_error or find_attributes(declaration):
        return make_unknown_type(f"the declaration of `{alias.name}` is not understood")
    else:
        type_ = scope.evaluate_marked_type(get_child(declaration, "type"))
    if type_.name == MUTABLE_REFERENCE:
        return make_unknown_type(f"the reference type `{alias.name}` is not modelled")
    return type_


def _replace_template_arguments(
    entity: Entity, template: TemplateArguments, scope: Scope
) -> Entity:
    if isinstance(entity, Overloads):
        return entity._replace(template=template)
    if isinstance(entity, External):
        return External.from_name(entity.name, template, entity.outer)
    return (
        _instantiate_injected_name(entity, template, scope) if isinstance(entity, Type) else entity
    )
