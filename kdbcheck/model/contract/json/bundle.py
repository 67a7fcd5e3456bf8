"""A bundled contract's file, whose parts are decoded on demand.

It contains the objects of the contract's JSON, each encoded separately, as MessagePack in
Zstandard. The layout is private: bundles are written and read by the same version.
"""

from collections.abc import Mapping, Sequence
from compression import zstd
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, msgpack

from kdbcheck.model.contract.json import records
from kdbcheck.model.contract.json.document import dump_contract, parse_contract
from kdbcheck.model.contract.json.kernel_files import (
    Table,
    deserialize_kernel_file,
    deserialize_table,
    serialize_kernel_files,
)
from kdbcheck.model.contract.json.launches import deserialize_launch, serialize_launch
from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile
from kdbcheck.model.contract.launch import Launch, LazyLaunches
from kdbcheck.model.contract.model import Contract, ListedKernelFiles
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.textfile import read_bytes

_COMPRESSION_LEVEL = 16
# Parts that are equal in two releases share one object, and so does everything derived from them.
_intern_results = lru_cache(maxsize=8192)


class _Bundle(Struct):
    head: str  # the contract's JSON, without its launches and kernel files
    parts: list[bytes]  # what many launches or files have in common
    launch_files: list[str]
    launches: list[tuple[bytes, int, int]]  # with the positions of its arguments and options
    files: dict[str, tuple[bytes, int]] | None  # with the position of its table


def encode_bundle(contract: Contract) -> bytes:
    """Return a bundle before compression: the same bytes for equal contracts."""
    parts: dict[bytes, int] = {}

    def intern_part(part: object) -> int:
        return parts.setdefault(msgpack.encode(part), len(parts))

    def encode_with(data: dict[str, Any], **overrides: object) -> bytes:
        return msgpack.encode(data | overrides)

    launches = [
        (
            encode_with(data, args=(), options=None),
            intern_part(data["args"]),
            intern_part(data["options"]),
        )
        for data in map(serialize_launch, contract.launches)
    ]
    files = None
    if contract.kernel_files is not None:
        source = serialize_kernel_files(contract.kernel_files)
        tables = [*map(intern_part, source["tables"])]
        files = {
            name: (encode_with(data, table=0), tables[data["table"]])
            for name, data in source["files"].items()
        }
    head = dump_contract(replace(contract, launches=(), kernel_files=None))
    names = [launch.kernel_file for launch in contract.launches]
    return msgpack.encode(_Bundle(head, [*parts], names, launches, files))


def compress_bundle(encoded: bytes) -> bytes:
    parameter = zstd.CompressionParameter
    return zstd.compress(
        encoded,
        options={parameter.compression_level: _COMPRESSION_LEVEL, parameter.checksum_flag: True},
    )


def load_bundle(path: Path) -> Contract:
    """Open a bundle. The frame's checksum covers the parts that are decoded later."""
    try:
        bundle = msgpack.decode(zstd.decompress(read_bytes(path, "contract")), type=_Bundle)
    except (zstd.ZstdError, msgspec.DecodeError) as error:
        raise KdbcheckError(f"the contract {path} is damaged", "Install kdbcheck again") from error
    return replace(
        parse_contract(bundle.head, str(path)),
        launches=_BundledLaunches(bundle),
        kernel_files=None if bundle.files is None else _BundledFiles(bundle.files, bundle.parts),
    )


class _BundledLaunches(LazyLaunches):
    def __init__(self, bundle: _Bundle) -> None:
        super().__init__(bundle.launch_files)
        self._encoded, self._parts = bundle.launches, bundle.parts

    def decode(self, position: int) -> Launch:
        data, args, options = self._encoded[position]
        return _decode_launch(data, self._parts[args], self._parts[options])


class _BundledFiles(ListedKernelFiles):
    def __init__(self, encoded: Mapping[str, tuple[bytes, int]], parts: Sequence[bytes]) -> None:
        super().__init__(encoded)
        self._encoded, self._parts = encoded, parts
        self._decoded: dict[str, KernelFile] = {}

    def __getitem__(self, name: str) -> KernelFile:
        if name not in self._decoded:
            data, table = self._encoded[name]
            self._decoded[name] = _decode_kernel_file(data, self._parts[table])
        return self._decoded[name]


@_intern_results
def _decode_launch(data: bytes, args: bytes, options: bytes) -> Launch:
    record = msgpack.decode(data, type=records.LaunchRecord)
    record.args = _decode_args(args)
    record.options = msgpack.decode(options, type=records.OptionsRecord)
    return deserialize_launch(record)


@_intern_results
def _decode_args(data: bytes) -> tuple[records.ArgRecord, ...]:
    return msgpack.decode(data, type=tuple[records.ArgRecord, ...])


@_intern_results
def _decode_kernel_file(data: bytes, table: bytes) -> KernelFile:
    return deserialize_kernel_file(msgpack.decode(data), [_decode_table(table)], "a bundled file")


@_intern_results
def _decode_table(data: bytes) -> Table:
    return deserialize_table(msgpack.decode(data), 0)
