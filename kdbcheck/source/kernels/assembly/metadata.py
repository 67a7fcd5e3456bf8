"""The kernels that a block of code object metadata declares."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from kdbcheck.model.contract.kernel_source.terms import parse_integer
from kdbcheck.model.location import Location
from kdbcheck.model.signature import align_up
from kdbcheck.source.kernels.term_builder import TermBuilder, UnsupportedSyntaxError

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_VALUE_CLASSES = {"i": "integer", "u": "integer", "f": "float", "s": "struct"}
_V2_KERNEL = re.compile(r"\bName:\s*'?([^,\s']+)'?\s*,?\s*SymbolName")
_V2_ARG = re.compile(r"\{(?=[^{}]*ValueKind)[^{}]*\}")
_V2_FIELD = re.compile(r"(\w+)\s*:\s*'?([^,\s'}]*)")
_V2_LIMIT = re.compile(r"\b(MaxFlatWorkGroupSize)\s*:\s*([^,\s}]+)")
MAX_NESTING = 500


def read_metadata(block: str, builder: TermBuilder) -> list[tuple[str, int, int]]:
    """Return each kernel's name, parameters and workgroup limit. `block` has no comments."""
    parse = _parse_v2_metadata if "SymbolName" in block else _parse_yaml_metadata
    source = builder.source
    return [
        _parse_kernel(_normalize_keys(kernel, source), builder) for kernel in parse(block, source)
    ]


def _parse_yaml_metadata(block: str, source: Location) -> list[Any]:
    block = block.replace("\t", " ")
    try:
        if sum(map(block.count, "[{-?:")) > MAX_NESTING:
            _check_nesting(block, source)
        kernels = _normalize_keys(yaml.load(block, _LOADER), source).get("amdhsa.kernels")
    except yaml.YAMLError as error:
        raise UnsupportedSyntaxError("the metadata is not valid YAML", source) from error
    if not isinstance(kernels, list):
        raise UnsupportedSyntaxError("the metadata has no `amdhsa.kernels` list", source)
    return kernels


def _parse_v2_metadata(block: str, source: Location) -> list[Any]:
    """Parse version 2 metadata by regex: LLVM accepted it without the commas that YAML needs."""
    _, *parts = _V2_KERNEL.split(block)
    kernels = [
        {
            **dict(_V2_LIMIT.findall(rest)),
            "name": name,
            "args": [dict(_V2_FIELD.findall(arg)) for arg in _V2_ARG.findall(rest)],
        }
        for name, rest in zip(parts[::2], parts[1::2], strict=True)
    ]
    argument_count = sum(len(kernel["args"]) for kernel in kernels)
    if len(kernels) != block.count("SymbolName") or not 0 < argument_count == block.count(
        "ValueKind"
    ):
        raise UnsupportedSyntaxError(
            "the version 2 metadata lacks a kernel's name or arguments", source
        )
    return kernels


def _check_nesting(block: str, source: Location) -> None:
    """Reject deep nesting, since the C loader recurses without a limit."""
    depth = 0
    for event in yaml.parse(block, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise UnsupportedSyntaxError(
                f"the metadata is nested over {MAX_NESTING} levels deep", source
            )


def _normalize_keys(mapping: Any, source: Location) -> dict[str, Any]:
    """Normalise the keys: version 2's `ValueKind` and `.value_kind` become `valuekind`."""
    if not isinstance(mapping, dict):
        raise UnsupportedSyntaxError(
            "the metadata has a scalar or a list where a mapping belongs", source
        )
    return {_normalize_name(key): value for key, value in mapping.items()}


def _normalize_name(name: Any) -> str:
    return name.lstrip(".").replace("_", "").lower() if isinstance(name, str) else ""


def _parse_kernel(kernel: dict[str, Any], builder: TermBuilder) -> tuple[str, int, int]:
    name, args = kernel.get("name"), kernel.get("args")
    if not isinstance(name, str) or not name or "\\" in name:
        raise UnsupportedSyntaxError(
            "a kernel in the metadata has no resolvable `.name`", builder.source
        )
    limit_text = kernel.get("maxflatworkgroupsize")
    if isinstance(limit_text, str):
        limit = builder.convert_to_integer(builder.add_text(limit_text), unset_is_zero=False)
    else:
        limit = builder.add_unknown("the metadata has no `.max_flat_workgroup_size`")
    try:
        return name, builder.add_argument_list(_parse_arguments(args, builder)), limit
    except UnsupportedSyntaxError as error:
        return name, builder.add_error(error), limit


def _parse_arguments(args: Any, builder: TermBuilder) -> Iterator[int]:
    source = builder.source
    if not isinstance(args, list):
        # A missing `.args` list does not imply that the kernel has no arguments.
        raise UnsupportedSyntaxError("the metadata has no `.args` list", source)
    end = 0
    for arg in (_normalize_keys(entry, source) for entry in args):
        size, kind = (
            _parse_integer_field(arg, "size", source),
            _normalize_name(arg.get("valuekind")),
        )
        if "offset" in arg:
            offset = _parse_integer_field(arg, "offset", source)
        else:
            offset = align_up(end, max(_parse_integer_field(arg, "align", source), 1))
        end = offset + size
        if kind == "globalbuffer":
            layout = builder.add_pointer(size)
        elif kind == "dynamicsharedpointer":
            layout = builder.add_scalar(size, "integer")
        elif kind == "byvalue":
            layout = builder.add_scalar(
                size, _VALUE_CLASSES.get(_normalize_name(arg.get("valuetype"))[:1])
            )
        elif kind.startswith("hidden"):
            continue
        else:
            raise UnsupportedSyntaxError(f"the argument kind `{kind}` is not supported", source)
        name = arg.get("name")
        literal_name = name if isinstance(name, str) and "$" not in name else None
        yield builder.add("arg", literal_name, layout, builder.add_constant(offset))


def _parse_integer_field(arg: dict[str, Any], key: str, source: Location) -> int:
    text = arg.get(key)
    number = parse_integer(text) if isinstance(text, str) else None
    if number is None or number < 0:
        raise UnsupportedSyntaxError(
            f"an argument's `.{key}` is not a non-negative integer", source
        )
    return number
