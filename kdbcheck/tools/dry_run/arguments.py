"""Check the argument buffer of a launch against the arguments that its kernel reads."""

import math
import struct
from collections.abc import Iterator, Sequence

from kdbcheck.model.signature import ArgKind, Signature, align_up, format_arg_label
from kdbcheck.model.signature.fields import list_scalars, qualify_member
from kdbcheck.rocm.device.memory import AddressSpace

_POINTER_BYTES = 8
_ZERO_PADDING = bytes(48)  # MIOpen appends this to arguments that are passed individually.
_MAX_OVERRUN_BYTES = 4096
MAX_VALUE_BYTES = 512  # the most that device.c records of an argument passed by address
MAX_VALUES = 128


def pack_arguments(values: Sequence[bytes], signature: Signature) -> bytes:
    """Pack `values`, passed by address, as the runtime does. Stop at the first incomplete one."""
    buffer = b""
    for arg, value in zip(signature.args, values, strict=False):
        if len(value) < min(arg.size, MAX_VALUE_BYTES):
            break
        buffer = buffer.ljust(arg.offset, b"\0") + value[: arg.size].ljust(arg.size, b"\0")
    return buffer


def infer_passed_size(buffer: bytes, kernel_bytes: int) -> int:
    """Return the size of the arguments in `buffer`, to within 8 bytes.

    `kernel_bytes` is the size of the arguments that the kernel reads.
    """
    if len(buffer) <= align_up(kernel_bytes, _POINTER_BYTES):
        return len(buffer)
    has_padding = len(buffer) % _POINTER_BYTES == 0 and buffer.endswith(_ZERO_PADDING)
    return len(buffer) - len(_ZERO_PADDING) * has_padding


class PointerChecker:
    """Checks the offsets in a kernel's arguments that contain, or may contain, pointers."""

    def __init__(self, signature: Signature) -> None:
        parts = (
            part
            for arg in signature.args
            for part in [qualify_member(member, arg) for member in list_scalars(arg)] or [arg]
        )
        self._pointer_args = [
            p for p in parts if p.kind is ArgKind.POINTER and p.size == _POINTER_BYTES
        ]
        # Structs whose members are not known.
        self.opaque = [
            arg
            for arg in signature.args
            if arg.kind is ArgKind.VALUE and arg.size > _POINTER_BYTES and not list_scalars(arg)
        ]

    def describe_invalid_pointers(self, buffer: bytes, memory: AddressSpace) -> Iterator[str]:
        """Describe each pointer in `buffer` that is neither null nor in a live allocation."""
        for arg in self._pointer_args:
            address = _read_pointer(buffer, arg.offset)
            if address and not memory.is_allocated(address):
                yield (
                    f"{format_arg_label(arg)} receives 0x{address:016X}, "
                    f"{_describe_address(address, memory)}"
                )
        for arg in self.opaque:
            # A number or padding does not equal the exact start of an allocation by chance.
            for offset in range(align_up(arg.offset, _POINTER_BYTES), arg.end - 7, _POINTER_BYTES):
                address = _read_pointer(buffer, offset)
                freed = memory.find_freed_allocation(address)
                if freed and freed[0] == address and not memory.is_allocated(address):
                    location = f"{format_arg_label(arg)}, at its byte {offset - arg.offset},"
                    yield (
                        f"{location} receives 0x{address:016X}, "
                        f"{_describe_address(address, memory)}"
                    )


def _read_pointer(buffer: bytes, offset: int) -> int:
    data = buffer[offset : offset + _POINTER_BYTES]
    return int.from_bytes(data, "little") if len(data) == _POINTER_BYTES else 0


def _describe_address(address: int, memory: AddressSpace) -> str:
    if freed := memory.find_freed_allocation(address):
        return f"which is in an allocation of {freed[1]:,} bytes that was freed"
    if (preceding := memory.find_preceding_allocation(address)) and (
        overrun := address - sum(preceding)
    ) < _MAX_OVERRUN_BYTES:
        return f"which is {overrun:,} bytes past the end of an allocation of {preceding[1]:,}"
    return (
        f"which is no "
        f"allocation{_describe_likely_value(address.to_bytes(_POINTER_BYTES, 'little'))}"
    )


def _describe_likely_value(data: bytes) -> str:
    """Describe the most likely intended type and value of the 8 bytes in `data`."""
    (integer,), (double,) = struct.unpack("<q", data), struct.unpack("<d", data)
    integers, floats = struct.unpack("<2i", data), struct.unpack("<2f", data)
    if _is_plausible_float(double) and float(f"{double:.12g}") == double:
        return f" (as a double, {double})"
    if all(value == 0 or _is_plausible_float(value) for value in floats) and any(floats):
        return f" (as two floats, {floats[0]:g} and {floats[1]:g})"
    if abs(integer) < 2**32:
        return f" (as an integer, {integer})"
    if 0x5500_0000_0000 <= integer < 2**47:
        return " (it looks like an address of the host)"
    return f" (as two integers, {integers[0]} and {integers[1]})"


def _is_plausible_float(value: float) -> bool:
    return math.isfinite(value) and 1e-12 <= abs(value) <= 1e12
