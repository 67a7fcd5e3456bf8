"""Lay out arguments in a buffer, as MIOpen's call operators do."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kdbcheck.model.signature.fields import collapse_arrays, list_scalars
from kdbcheck.model.signature.model import (
    Arg,
    ArgKind,
    Signature,
    StructField,
    ValueClass,
    align_up,
)
from kdbcheck.source.cpp.frontend.syntax import UnsupportedError
from kdbcheck.source.cpp.interpreter.layout import ObjectLayout, compute_layout
from kdbcheck.source.cpp.symbolic.types import Type
from kdbcheck.source.miopen.api.model import FILLER, PassedArgument


def iter_argument_layouts(arguments: Sequence[PassedArgument]) -> Iterator[ObjectLayout]:
    for number, (type_, name) in enumerate(arguments, start=1):
        try:
            yield compute_layout(type_)
        except UnsupportedError as error:
            description = f"argument {number}" + (f" (`{name}`)" if name else "")
            raise UnsupportedError(f"{description} has no known type: {error}") from error


def pack_arguments(arguments: Sequence[PassedArgument], by_size: bool) -> Signature:
    args, end = [], 0
    for (type_, name), layout in zip(arguments, iter_argument_layouts(arguments), strict=True):
        offset = align_up(end, layout.size if by_size else layout.alignment)
        fields = () if type_.size or type_[:2] == FILLER[:2] else _build_struct_fields(layout)
        arg = Arg(
            offset, layout.size, _get_arg_kind(type_), name, _get_value_class(type_), fields=fields
        )
        # A struct that contains pointers, or is the only argument, may represent several arguments.
        if fields and (len(arguments) == 1 or any(f.kind is ArgKind.POINTER for f in fields)):
            arg = replace(arg, members=list_scalars(arg))
        args.append(arg)
        end = offset + layout.size
    return Signature(tuple(args))


def _build_struct_fields(layout: ObjectLayout) -> tuple[StructField, ...]:
    """Return the members of a struct. Those of a union overlap."""
    return collapse_arrays(
        StructField(name, offset, type_.size, _get_arg_kind(type_), _get_value_class(type_))
        for offset, type_, name in layout.scalars
    )


def _get_arg_kind(type_: Type) -> ArgKind:
    return ArgKind.POINTER if type_.kind == "pointer" else ArgKind.VALUE


def _get_value_class(type_: Type) -> ValueClass | None:
    if type_.kind == "pointer":
        return None
    if type_.is_integer:
        return ValueClass.INTEGER
    return ValueClass.FLOAT if type_.size else ValueClass.STRUCT
