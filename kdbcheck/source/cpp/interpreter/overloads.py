"""Overload resolution.

Candidates are eliminated, never guessed. Each conversion has a range of possible ranks, and a
candidate is removed only if another is certainly better. If several remain, the call is not
followed.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.syntax import (
    UnsupportedError,
    find_child,
    find_declared_name,
    find_function_declarator,
    get_child,
    get_declarator_chain,
    has_specifier,
)
from kdbcheck.source.cpp.frontend.unit import Declaration
from kdbcheck.source.cpp.interpreter.conversions import Argument
from kdbcheck.source.cpp.interpreter.declarators import QualType, decay_type
from kdbcheck.source.cpp.interpreter.lvalues import Operand, is_mutable_lvalue
from kdbcheck.source.cpp.interpreter.names import Overloads
from kdbcheck.source.cpp.interpreter.packs import make_type_pack
from kdbcheck.source.cpp.interpreter.parameters import (
    Parameter,
    evaluate_parameters,
    evaluate_return_type,
    mark_deduced_types,
)
from kdbcheck.source.cpp.interpreter.ranking import (
    ArgumentInfo,
    ConversionRankRange,
    Rank,
    compare_ranks,
    rank_argument,
)
from kdbcheck.source.cpp.interpreter.scope import AUTO, Scope, make_lookup_scope
from kdbcheck.source.cpp.interpreter.state import Interpreter
from kdbcheck.source.cpp.interpreter.templates import (
    Bindings,
    TemplateParameter,
    bind_template_parameters,
    evaluate_template_arguments,
    get_specialisation_arguments,
    is_same_argument,
    make_placeholder,
    parse_template_parameters,
)
from kdbcheck.source.cpp.symbolic.types import make_unknown_type
from kdbcheck.source.cpp.symbolic.values import Symbolic


@dataclass(frozen=True, eq=False)
class Function:
    """A function selected by overload resolution."""

    declaration: Declaration  # its definition, if the tree has one
    scope: Scope  # with its template parameters bound
    parameters: tuple[Parameter, ...]
    result: QualType
    changes_this: bool
    is_overridable: bool  # The object's dynamic type may override it.
    is_ambiguous: bool = False  # Another overload matches the call equally well.

    @cached_property
    def body(self) -> Node | None:
        return self.declaration.whole.child_by_field_name("body")

    @cached_property
    def is_readable(self) -> bool:
        return self.body is not None and not (self.is_overridable or self.is_ambiguous)


@dataclass(frozen=True, eq=False)
class _Candidate:
    """One function, with all its declarations."""

    declaration: Declaration  # its definition, if there is one
    overloads: Overloads
    parameters: tuple[Parameter, ...] = ()
    deduced: Bindings | None = None
    suits: tuple[ConversionRankRange, ...] = ()  # for each argument
    generality: int = 0  # 1 for a template's specialisation, and 2 for a template
    is_sure: bool = True  # It is definitely viable if its parameters match.
    others: tuple[_Candidate, ...] = ()  # its further declarations

    @cached_property
    def is_const(self) -> bool:
        return has_specifier(_get_signature_node(self.declaration), b"const")


def resolve_overload(
    overloads: Overloads,
    arguments: Sequence[Argument],
    interpreter: Interpreter,
    this: Operand | None = None,
) -> Function | None:
    """Return the function that a call selects, marked as ambiguous if several remain."""
    infos, is_mutable = tuple(map(ArgumentInfo.from_argument, arguments)), is_mutable_lvalue(this)
    key = ("overload", overloads, infos, is_mutable)
    return interpreter.cache_per_program(
        key, lambda: _select_best_function(overloads, infos, is_mutable, interpreter)
    )


def _select_best_function(
    overloads: Overloads, infos: Sequence[ArgumentInfo], is_mutable: bool, interpreter: Interpreter
) -> Function | None:
    """Discard each candidate that another is definitely better than, and merge the rest.

    The program compiles, so exactly one candidate is best.
    """
    candidates = _collect_candidates(overloads, infos, interpreter)
    remaining = [
        candidate
        for candidate in candidates
        if not any(
            _is_better_candidate(other, candidate, infos, is_mutable)
            for other in candidates
            if other != candidate
        )
    ]
    functions = [_build_function(candidate, interpreter) for candidate in remaining]
    if len(functions) <= 1:
        return functions[0] if functions else None
    if (
        len(functions) == 2
        and remaining[0].is_const != remaining[1].is_const
        and _are_equivalent(*functions)
    ):
        return min(functions, key=lambda function: function.changes_this)
    most_mutating = max(
        functions,
        key=lambda function: (
            sum(p.qualtype.is_writable for p in function.parameters),
            function.changes_this,
        ),
    )
    result = most_mutating.result
    if any(function.result.type != result.type for function in functions):
        name = most_mutating.declaration.name
        result = QualType(make_unknown_type(f"which overload of `{name}` is called is not known"))
    return replace(most_mutating, result=result, is_ambiguous=True)


def _are_equivalent(one: Function, other: Function) -> bool:
    first, second = (
        (function.result.type, function.body and function.body.text) for function in (one, other)
    )
    return first == second


def _is_better_candidate(
    one: _Candidate, other: _Candidate, infos: Sequence[ArgumentInfo], is_mutable: bool
) -> bool:
    if one.overloads.template and (one.generality, other.generality) == (1, 2):
        return one.is_sure  # It is the explicitly named specialisation.
    orders = list(map(compare_ranks, one.suits, other.suits, infos, strict=False))
    if one.is_const != other.is_const:
        orders.append(True if is_mutable and other.is_const else None)
    if not one.is_sure or None in orders:
        return False
    if True in orders or one.generality != other.generality:
        return True in orders or one.generality < other.generality
    if one.overloads is not other.overloads:  # A class's own function hides an inherited one.
        return one.overloads.inherited is not None and _make_signature_key(
            one
        ) == _make_signature_key(other)
    return one.generality == 2 and _is_catch_all(other) and not _is_catch_all(one, other)


def _is_catch_all(candidate: _Candidate, other: _Candidate | None = None) -> bool:
    """Return whether each parameter of `candidate` accepts any type.

    If `other` is specified, either both or neither must have a parameter pack.
    """
    types = [parameter.qualtype.type for parameter in candidate.parameters]
    counts = {
        any(parameter.is_pack for parameter in x.parameters)
        for x in (candidate, other or candidate)
    }
    is_generic = all(isinstance(type_.origin, str) for type_ in types) and len(set(types)) == len(
        types
    )
    return is_generic and len(counts) == 1 and not candidate.declaration.is_constrained


def _collect_candidates(
    overloads: Overloads, infos: Sequence[ArgumentInfo], interpreter: Interpreter
) -> list[_Candidate]:
    by_signature: dict[Hashable, list[_Candidate]] = defaultdict(list)
    for declaration in overloads.declarations:
        if (candidate := _make_candidate(declaration, overloads, infos, interpreter)) is not None:
            by_signature[_make_signature_key(candidate)].append(candidate)
    viable = [
        merged
        for group in by_signature.values()
        if any(_has_enough_arguments(member, len(infos)) for member in group)
        for merged in _merge_redeclarations(group)
    ]
    if (base := overloads.inherited) is not None:
        inherited = Overloads(base.declarations, base.enclosing, overloads.template, base.inherited)
        viable += _collect_candidates(inherited, infos, interpreter)
    return viable


def _make_signature_key(candidate: _Candidate) -> Hashable:
    types = (
        (qualtype.type.kind == "unknown" or qualtype.type, qualtype.is_reference)
        for qualtype in (parameter.qualtype for parameter in candidate.parameters)
    )
    return *types, candidate.is_const, candidate.generality


def _merge_redeclarations(group: list[_Candidate]) -> list[_Candidate]:
    """Merge the declarations of one function. Two visible definitions are two functions."""
    chosen = [entry for entry in group if entry.declaration.defined] or group
    first = chosen[0].declaration.unit
    chosen = [
        entry
        for entry in chosen
        if entry.declaration.unit is first
        or (first.is_header and entry.declaration.unit.is_header)
        or entry.declaration.specialises_a_member
    ]
    others = tuple(entry for entry in group if entry not in chosen)
    is_visible = any(entry.declaration not in entry.overloads.doubtful for entry in group)
    return [replace(entry, others=others, is_sure=entry.is_sure and is_visible) for entry in chosen]


def make_function(
    declaration: Declaration, enclosing: Scope | None, interpreter: Interpreter
) -> Function:
    """Return `declaration` as a function whose template parameters are unknown."""
    return _build_function(
        _Candidate(declaration, Overloads((declaration,), enclosing)), interpreter
    )


def _has_enough_arguments(candidate: _Candidate, argument_count: int) -> bool:
    return all(
        parameter.default or parameter.is_pack
        for parameter in candidate.parameters[argument_count:]
    )


def _get_signature_node(declaration: Declaration) -> Node:
    node = find_function_declarator(declaration.node)
    if node is None:
        raise UnsupportedError(f"the declaration of `{declaration.name}`")
    return node


def _make_template_scope(
    declaration: Declaration, overloads: Overloads, interpreter: Interpreter
) -> tuple[Scope, list[TemplateParameter]]:
    """Return a scope with the class's arguments bound, and the function's template parameters."""
    enclosing = overloads.enclosing
    scope, lists = (
        make_lookup_scope(declaration, interpreter, enclosing),
        list(declaration.template_lists),
    )
    name = find_declared_name(declaration.node)
    is_out_of_line = name is not None and name.type == "qualified_identifier"
    if (
        is_out_of_line
        and lists
        and enclosing is not None
        and enclosing.owner is not None
        and enclosing.owner.arguments
    ):
        class_parameters = parse_template_parameters(lists.pop(0))
        bind_template_parameters(class_parameters, enclosing.owner.arguments, scope)  # type: ignore[arg-type]
    return scope, parse_template_parameters(lists[-1]) if lists else []


def _make_candidate(
    declaration: Declaration,
    overloads: Overloads,
    infos: Sequence[ArgumentInfo],
    interpreter: Interpreter,
) -> _Candidate | None:
    """Return `declaration` as a candidate; None if it is definitely not viable."""

    def read_parameters() -> tuple[tuple[Parameter, ...], list[TemplateParameter]]:
        scope, template_parameters = _make_template_scope(declaration, overloads, interpreter)
        scope.names.update(
            {parameter.name: make_placeholder(parameter.name) for parameter in template_parameters}
        )
        bind_template_parameters(
            template_parameters[: len(overloads.template)], overloads.template, scope
        )
        return evaluate_parameters(
            get_child(_get_signature_node(declaration), "parameters"), scope
        ), template_parameters

    key = ("parameters", declaration, overloads.enclosing, overloads.template)
    parameters, template_parameters = interpreter.cache_per_program(key, read_parameters)
    pack = next((parameter for parameter in parameters if parameter.is_pack), None)
    if (len(infos) > len(parameters) and pack is None) or _is_deleted(declaration):
        return None
    deduced: Bindings = {}
    receiving = [*parameters, *[pack] * len(infos)] if pack else parameters
    ranks = tuple(map(rank_argument, filter(None, receiving), infos, repeat(deduced)))
    if pack and isinstance(pack.qualtype.type.origin, str):
        types = (info.type for info in infos[parameters.index(pack) :])
        is_kept = pack.qualtype.is_reference
        deduced[pack.qualtype.type.origin] = make_type_pack(
            types if is_kept else map(decay_type, types)
        )
    is_special = (
        bool(declaration.template_lists)
        and not template_parameters
        and _is_full_specialisation(declaration)
    )
    is_special &= not declaration.specialises_a_member
    matches = (
        _is_specialised_for(declaration, ranks, overloads, interpreter) if is_special else True
    )
    if matches is False:
        return None
    if any(rank.best is Rank.NONE for rank in ranks):
        return None
    if overloads.template and not declaration.template_lists:
        return None
    is_generic = bool(template_parameters) or any(
        p.qualtype.type == AUTO and not p.is_ellipsis for p in parameters
    )
    is_certain = not (declaration.is_constrained or _is_ref_qualified(declaration)) and all(
        parameter.name in deduced or parameter.default or parameter.is_pack
        for parameter in template_parameters[len(overloads.template) :]
    )
    is_certain &= matches is not None
    generality = 2 if is_generic else int(is_special)
    return _Candidate(declaration, overloads, parameters, deduced, ranks, generality, is_certain)


def _is_deleted(declaration: Declaration) -> bool:
    return find_child(declaration.whole, "delete_method_clause") is not None


def _is_ref_qualified(declaration: Declaration) -> bool:
    return find_child(_get_signature_node(declaration), "ref_qualifier") is not None


def _is_full_specialisation(declaration: Declaration) -> bool:
    return not declaration.template_lists[-1].named_child_count


def _is_specialised_for(
    declaration: Declaration,
    ranks: Sequence[ConversionRankRange],
    overloads: Overloads,
    interpreter: Interpreter,
) -> bool | None:
    """Return whether a `template <>` function is the instance that is called; None if unknown."""
    named = get_specialisation_arguments(find_declared_name(declaration.node))
    if not overloads.template:
        return all(rank.best is Rank.EXACT for rank in ranks)
    scope = make_lookup_scope(declaration, interpreter, overloads.enclosing)
    expected = evaluate_template_arguments(named, scope) if named else ()
    results = (
        {None}
        if not named
        else set(map(is_same_argument, expected, overloads.template, strict=False))
    )
    return False if False in results else None if None in results else True


def _build_function(chosen: _Candidate, interpreter: Interpreter) -> Function:
    """Merge redeclarations: one has the defaults and specifiers, another the body."""
    declaration, overloads = chosen.declaration, chosen.overloads
    redeclarations = [chosen, *chosen.others]
    scope, template_parameters = _make_template_scope(declaration, overloads, interpreter)
    bind_template_parameters(
        template_parameters,
        overloads.template,
        scope,
        chosen.deduced and mark_deduced_types(chosen.deduced, chosen.parameters),
    )
    signature = _get_signature_node(declaration)
    lists = [entry.parameters for entry in redeclarations if entry.parameters]
    parameters = tuple(
        parameter._replace(
            default=next(filter(None, (declared[index].default for declared in lists)), None)
        )
        for index, parameter in enumerate(
            evaluate_parameters(get_child(signature, "parameters"), scope)
        )
    )
    nodes = [entry.declaration.whole for entry in redeclarations]
    chains = (
        node for entry in redeclarations for node in get_declarator_chain(entry.declaration.node)
    )
    is_method = overloads.enclosing is not None and not any(
        has_specifier(w, b"static") for w in nodes
    )
    overrides = any(has_specifier(node, b"override") for node in chains)
    is_virtual = overrides or any(
        has_specifier(declaration_node, b"virtual") for declaration_node in nodes
    )
    changes_this = is_method and not chosen.is_const
    parameter_scope = scope.create_child(
        {parameter.name: Symbolic(parameter.qualtype.type) for parameter in parameters}
    )
    result = evaluate_return_type(declaration.whole, declaration.node, signature, parameter_scope)
    return Function(declaration, scope, parameters, result, changes_this, is_virtual)
