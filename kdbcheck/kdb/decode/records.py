"""Serialize a decoded row compactly, for a worker's reply and for the decode cache.

`from_record` interns equal parts, so that checks can cache their results by identity.
"""

import functools
import operator
import zlib
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import msgpack

from kdbcheck.kdb.codeobject.model import Binary, CodeObject, Feature, Kernel, Resources, Target
from kdbcheck.model.results.decode_error import DecodeError, DecodeErrorKind
from kdbcheck.model.signature import Arg, ArgKind, Signature
from kdbcheck.support.bounded_dict import BoundedDict

_CACHE_SIZE = 4096
# In bytes, since a row may contain one kernel or hundreds. The decoded objects use four times this.
_MAX_CACHED_RECORD_BYTES = 24 * 2**20
_OVERHEAD_BYTES = 128
_resource_values = operator.attrgetter(*(field.name for field in fields(Resources)))
_target_values = operator.attrgetter(*(field.name for field in fields(Target)))
# Keyed by `id`, since hashing a signature costs as much as encoding it. The stored reference keeps
# the id valid.
_encoded_signatures: BoundedDict[int, tuple[Signature, bytes]] = BoundedDict(_CACHE_SIZE)
_encode: Callable[[object], bytes] = msgpack.Packer().pack


def to_record(content: Binary | DecodeError) -> bytes:
    if isinstance(content, DecodeError):
        return _encode((content.kind.value, content.message))
    signatures: dict[bytes, int] = {}
    objects = [_flatten_code_object(code_object, signatures) for code_object in content.objects]
    return _encode((content.bundled, content.has_spirv, objects, list(signatures)))


def _flatten_code_object(
    code_object: CodeObject, signatures: dict[bytes, int]
) -> tuple[object, ...]:
    kernels = None
    if code_object.kernels is not None:
        kernels = [
            (
                kernel.name,
                signatures.setdefault(_encode_signature(kernel.signature), len(signatures)),
                _resource_values(kernel.resources),
            )
            for kernel in code_object.kernels
        ]
    return (
        code_object.version,
        _target_values(code_object.target),
        kernels,
        code_object.bundle_id,
        code_object.linked,
    )


def _encode_signature(signature: Signature | None) -> bytes:
    if signature is None:
        return b""
    cache_entry = _encoded_signatures.get(id(signature))
    if cache_entry is None:
        args = [(arg.offset, arg.size, arg.kind.value, arg.name) for arg in signature.args]
        encoded = zlib.compress(msgpack.packb(args))
        cache_entry = _encoded_signatures.put(id(signature), (signature, encoded))
    return cache_entry[1]


class RecordCache(dict[bytes, Binary | DecodeError]):
    """A memo of `from_record`, which is cleared when it exceeds its size limit."""

    def __init__(self) -> None:
        super().__init__()
        self._cached_bytes = 0

    def __missing__(self, record: bytes) -> Binary | DecodeError:
        if self._cached_bytes > _MAX_CACHED_RECORD_BYTES:
            self.clear()
            self._cached_bytes = 0
        self._cached_bytes += len(record) + _OVERHEAD_BYTES
        content = self[record] = from_record(record)
        return content


def from_record(record: bytes) -> Binary | DecodeError:
    values = msgpack.unpackb(record, use_list=False)
    if isinstance(values[0], str):
        return DecodeError(DecodeErrorKind(values[0]), values[1])
    bundled, has_spirv, encoded_objects, encoded_signatures = values
    signatures = list(map(_decode_signature, encoded_signatures))
    objects = []
    for version, target, kernels, bundle_id, linked in encoded_objects:
        if kernels is not None:
            kernels = tuple(
                [
                    Kernel(name, signatures[index], _decode_resources(usage))
                    for name, index, usage in kernels
                ]
            )
        objects.append(CodeObject(version, _decode_target(target), kernels, bundle_id, linked))
    return Binary(tuple(objects), bundled, has_spirv)


@functools.lru_cache(maxsize=_CACHE_SIZE)
def _decode_signature(encoded: bytes) -> Signature | None:
    if not encoded:
        return None
    args = msgpack.unpackb(zlib.decompress(encoded))
    return Signature(
        tuple(Arg(offset, size, ArgKind(kind), name) for offset, size, kind, name in args)
    )


@functools.lru_cache(maxsize=_CACHE_SIZE)
def _decode_resources(values: tuple[Any, ...]) -> Resources:
    return Resources(*values)


@functools.lru_cache(maxsize=_CACHE_SIZE)
def _decode_target(values: tuple[Any, ...]) -> Target:
    processor, xnack, sramecc, machine, generic_version = values
    return Target(processor, Feature(xnack), Feature(sramecc), machine, generic_version)
