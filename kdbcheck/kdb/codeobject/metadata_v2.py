"""The YAML metadata of code object v2, converted to the key names of later versions."""

import re
from typing import Any

import yaml

from kdbcheck.kdb.codeobject.kernels import make_metadata_error, parse_kernel, parse_signature
from kdbcheck.kdb.codeobject.limits import (
    MAX_KERNELS,
    MAX_YAML_BYTES,
    MAX_YAML_DEPTH,
    require_within_limit,
)
from kdbcheck.kdb.codeobject.model import Kernel
from kdbcheck.model.signature import Signature, align_up

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_PROPERTIES = {
    "WavefrontSize": ".wavefront_size",
    "GroupSegmentFixedSize": ".group_segment_fixed_size",
    "PrivateSegmentFixedSize": ".private_segment_fixed_size",
    "NumSGPRs": ".sgpr_count",
    "NumVGPRs": ".vgpr_count",
    "MaxFlatWorkGroupSize": ".max_flat_workgroup_size",
    "KernargSegmentSize": ".kernarg_segment_size",
}
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")


def read_kernels(note: bytes) -> list[Kernel] | None:
    """Return the kernels that a metadata note lists; None when it has no such list."""
    require_within_limit(MAX_YAML_BYTES, len(note), "bytes of YAML metadata")
    try:
        document = _load_yaml(note.rstrip(b"\0").decode(errors="backslashreplace"))
    except yaml.YAMLError as error:
        raise make_metadata_error("it is not YAML") from error
    kernels = _require_map(document).get("Kernels")
    if kernels is None:
        return None
    require_within_limit(MAX_KERNELS, len(_require_list(kernels)), "kernels")
    return [_convert_kernel(_require_map(kernel)) for kernel in kernels]


def _load_yaml(text: str) -> object:
    """Parse YAML without recursion. Scalars stay strings, since `on` and `null` are valid names."""
    stack: list[list[Any]] = [[]]
    for event in yaml.parse(text, Loader=_LOADER):
        if isinstance(event, yaml.ScalarEvent):
            stack[-1].append(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            require_within_limit(MAX_YAML_DEPTH, len(stack), "levels of YAML or more")
            stack.append([])
        elif isinstance(event, yaml.CollectionEndEvent):
            items = stack.pop()
            is_map = isinstance(event, yaml.MappingEndEvent)
            stack[-1].append(_build_map(items) if is_map else items)
        elif isinstance(event, yaml.AliasEvent):
            raise make_metadata_error("it uses a YAML alias")
    return next(iter(stack[0]), None)


def _build_map(items: list[Any]) -> dict[str, Any]:
    pairs = zip(items[::2], items[1::2], strict=True)
    return {key: value for key, value in pairs if isinstance(key, str)}


def _convert_kernel(kernel: dict[str, Any]) -> Kernel:
    properties = _require_map(kernel.get("CodeProps", {}))
    fields: dict[str, Any] = {
        new: _parse_number(properties.get(old)) for old, new in _PROPERTIES.items()
    }
    fields[".name"] = kernel.get("Name")
    if properties:
        fields[".uses_dynamic_stack"] = properties.get("IsDynamicCallStack") == "true"
    required = _require_list(_require_map(kernel.get("Attrs", {})).get("ReqdWorkGroupSize", []))
    fields[".reqd_workgroup_size"] = [_parse_number(size) for size in required]
    if not kernel.get("Args"):
        return parse_kernel(fields, None)
    fields[".args"] = _require_list(kernel["Args"])
    return parse_kernel(fields, _compute_signature(fields[".args"]))


def _compute_signature(args: list[Any]) -> Signature | None:
    """Lay out the arguments in sequence at their alignments, since version 2 has no offsets."""
    converted_args = []
    end = 0
    for arg in map(_require_map, args):
        size, alignment = _parse_number(arg.get("Size")), _parse_number(arg.get("Align"))
        kind = arg.get("ValueKind")
        if size is None or not alignment or not isinstance(kind, str):
            return None
        offset = align_up(end, alignment)
        end = offset + size
        kind = _WORD_BOUNDARY.sub("_", kind).lower()
        converted_args.append(
            {".offset": offset, ".size": size, ".value_kind": kind, ".name": arg.get("Name")}
        )
    return parse_signature(converted_args)


def _parse_number(text: object) -> int | None:
    return int(text) if isinstance(text, str) and re.fullmatch(r"[0-9]{1,18}", text) else None


def _require_map(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise make_metadata_error("something else stands where a map belongs")
    return value


def _require_list(value: object) -> list[Any]:
    if not isinstance(value, list):
        raise make_metadata_error("something else stands where a list belongs")
    return value
