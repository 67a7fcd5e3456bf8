"""Types that the tree does not declare: the language's, the libraries', and modelled ones."""

import re
from collections.abc import Sequence

from kdbcheck.source.cpp.interpreter.templates import TemplateArgument
from kdbcheck.source.cpp.symbolic.types import (
    BFLOAT16,
    BOOL,
    CHAR,
    DOUBLE,
    FLOAT,
    HALF,
    LONG,
    LONG_LONG,
    POINTER,
    SIZE,
    STREAM,
    TEXT,
    VOID,
    Type,
    compute_arithmetic_type,
    make_integer_type,
    make_library_type,
    make_unknown_type,
)
from kdbcheck.source.cpp.symbolic.values import Const

# Types by name, which override the tree's declarations. The launch forms register theirs here.
MODELLED_TYPES: dict[str, Type] = {}

BIT_VECTOR = make_library_type("vector<bool>")  # Its elements are proxies, so it is not modelled.
_STRING_TYPE_NAMES = "string string_view path ostream"
_TYPES_BY_NAME = {
    **{f"int{8 * size}_t": make_integer_type(size) for size in (1, 2, 4, 8)},
    **{f"uint{8 * size}_t": make_integer_type(size, signed=False) for size in (1, 2, 4, 8)},
    **dict.fromkeys(("size_t", "uintptr_t", "ulong"), SIZE),
    **dict.fromkeys(("ssize_t", "ptrdiff_t", "intptr_t"), LONG),
    **dict.fromkeys(("half", "_Float16", "__half"), HALF),
    **dict.fromkeys(("byte", "uchar"), make_integer_type(1, signed=False)),
    **dict.fromkeys(_STRING_TYPE_NAMES.split(), TEXT),
    **dict.fromkeys(("ostringstream", "stringstream"), STREAM),
    "uint": make_integer_type(4, signed=False),
    "ushort": make_integer_type(2, signed=False),
    "bool": BOOL,
    "char": CHAR,
    "float": FLOAT,
    "double": DOUBLE,
    "void": VOID,
    "nullptr_t": POINTER,
    "hip_bfloat16": BFLOAT16,
}
_INTEGER_SPECIFIERS = re.compile(r"(?:(?:unsigned|signed|long|short|int|char)\b\s*)+")
_FAMILIES = {
    **dict.fromkeys(("small_vector", "initializer_list", "deque"), "vector"),
    **dict.fromkeys(("move_only_function", "function_ref", "packaged_task"), "function"),
}
_QUALIFIER_TRAITS = frozenset(
    ("remove_cv", "remove_cvref", "remove_const", "remove_reference", "decay", "add_const")
)
_TRANSFORMS = ("remove_pointer", "underlying_type")


def find_builtin_type(name: str) -> Type | None:
    if name in _TYPES_BY_NAME or not _INTEGER_SPECIFIERS.fullmatch(name):
        return _TYPES_BY_NAME.get(name)
    specifiers = name.split()
    sizes = (
        size
        for specifier, size in (("char", 1), ("short", 2), ("long", 8))
        if specifier in specifiers
    )
    type_ = make_integer_type(next(sizes, 4), signed="unsigned" not in specifiers)
    return type_._replace(name=LONG_LONG) if specifiers.count("long") > 1 else type_


def resolve_external_type(name: str, arguments: Sequence[TemplateArgument]) -> Type:
    resolved = find_builtin_type(name) or (
        name.endswith("_t") and evaluate_type_trait(name[:-2], arguments)
    )
    if resolved:
        return resolved
    if name == "vector" and BOOL in arguments[:1]:
        return BIT_VECTOR
    if name == "array":
        return Type("array", name, 0, tuple(arguments))
    return make_library_type(_FAMILIES.get(name, name), *arguments)


def evaluate_type_trait(name: str, arguments: Sequence[TemplateArgument]) -> Type | None:
    """Evaluate `std::name<arguments>::type`."""
    first = arguments[0] if arguments else None
    if name == "conditional" and len(arguments) == 3:
        chosen = arguments[1 if first.value else 2] if isinstance(first, Const) else None
        return (
            chosen if isinstance(chosen, Type) else make_unknown_type("its condition is not known")
        )
    if name == "enable_if":
        return arguments[1] if len(arguments) > 1 and isinstance(arguments[1], Type) else VOID
    if not isinstance(first, Type):
        return None
    if first.kind == "library" and not first.arguments and name in _TRANSFORMS:
        return make_unknown_type(f"`{first.name}` is not declared in the tree")
    if name in _TRANSFORMS:
        return first.element if first.kind in ("pointer", "enum") else first
    if name == "common_type" and isinstance(second := arguments[-1], Type) and len(arguments) < 3:
        return first if first == second else compute_arithmetic_type(first, second)
    if name in ("make_signed", "make_unsigned") and first.is_integer:
        type_ = make_integer_type(first.size, signed=name == "make_signed")
        return type_._replace(name=LONG_LONG) if first.name == LONG_LONG else type_
    return first if name in _QUALIFIER_TRAITS else None
