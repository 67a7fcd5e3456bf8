"""Kernels from metadata with the key names of code object v3 and later."""

import functools
from collections.abc import Mapping
from typing import Any

from kdbcheck.kdb.codeobject.model import CodeObjectError, Kernel, Resources
from kdbcheck.model.signature import Arg, ArgKind, Signature

_KINDS = {
    "by_value": ArgKind.VALUE,
    "dynamic_shared_pointer": ArgKind.VALUE,  # The host passes a size, and gets no address.
    "global_buffer": ArgKind.POINTER,
    "image": ArgKind.POINTER,
    "pipe": ArgKind.POINTER,
    "queue": ArgKind.POINTER,
    "sampler": ArgKind.POINTER,
}
# In the order of the fields of Resources.
_COUNT_FIELDS = (
    ".wavefront_size",
    ".group_segment_fixed_size",
    ".private_segment_fixed_size",
    ".sgpr_count",
    ".vgpr_count",
    ".agpr_count",
    ".max_flat_workgroup_size",
    ".kernarg_segment_size",
)
# The fields that `parse_kernel` reads, each with the type that compilers emit.
FIELD_TYPES: dict[str, object] = {
    ".name": str,
    ".uses_dynamic_stack": bool,
    ".reqd_workgroup_size": list[int],
    **dict.fromkeys(_COUNT_FIELDS, int),
}
_NO_ARGUMENTS = Signature(())


def make_metadata_error(reason: str) -> CodeObjectError:
    return CodeObjectError(f"its metadata is damaged: {reason}")


def parse_signature(args: object) -> Signature | None:
    """Parse `.args`; None if an argument lacks an offset, size or kind, or its kind is unknown."""
    if not isinstance(args, list) or not all(isinstance(arg, dict) for arg in args):
        raise make_metadata_error("a kernel's arguments are not a list of maps")
    explicit_args = []
    for arg in args:
        kind, name = arg.get(".value_kind"), arg.get(".name")
        if not isinstance(kind, str):
            return None
        if kind.startswith("hidden_"):
            continue
        offset, size = _parse_count(arg.get(".offset")), _parse_count(arg.get(".size"))
        if offset is None or size is None or kind not in _KINDS:
            return None
        explicit_args.append(
            Arg(offset, size, _KINDS[kind], name if isinstance(name, str) and name else None)
        )
    return Signature(tuple(sorted(explicit_args, key=lambda arg: arg.offset)))


def parse_kernel(fields: Mapping[Any, Any], signature: Signature | None) -> Kernel:
    """Parse a kernel's entry. Missing `.args` means no arguments only if the kernarg size is 0."""
    name = fields.get(".name")
    if not isinstance(name, str):
        raise make_metadata_error("a kernel has no name")
    resources = _parse_resources(fields)
    if ".args" not in fields and resources.kernarg_bytes == 0:
        signature = _NO_ARGUMENTS
    return Kernel(name, signature, resources)


def _parse_resources(fields: Mapping[Any, Any]) -> Resources:
    values: list[Any] = list(map(_parse_count, map(fields.get, _COUNT_FIELDS)))
    stack = fields.get(".uses_dynamic_stack")
    values.append(bool(stack) if isinstance(stack, int) else None)
    values.append(_parse_dimensions(fields.get(".reqd_workgroup_size")))
    return _intern_resources(*values)


_intern_resources = functools.lru_cache(maxsize=4096)(Resources)


def _parse_dimensions(value: object) -> tuple[int, ...] | None:
    if not isinstance(value, list) or len(value) != 3:
        return None
    # In LLVM's AMDGPU usage guide, all zeros means that no size is required.
    return tuple(value) if all(_parse_count(size) for size in value) else None


def _parse_count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**63 else None
