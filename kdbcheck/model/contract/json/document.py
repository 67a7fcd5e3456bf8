"""A contract as a JSON document: schemas/contract.schema.json."""

import json
import lzma
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from kdbcheck.model.contract.json import records
from kdbcheck.model.contract.json.kernel_files import (
    deserialize_kernel_files,
    serialize_kernel_files,
)
from kdbcheck.model.contract.json.launches import (
    deserialize_coverage,
    deserialize_launch,
    serialize_coverage,
    serialize_launch,
)
from kdbcheck.model.contract.json.records import (
    InvalidContractError,
    to_json,
    to_model,
    validate_record,
)
from kdbcheck.model.contract.keys import KeyRules
from kdbcheck.model.contract.model import Contract
from kdbcheck.model.contract.solver import SolverClass
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.garbage_collection import pause_garbage_collection
from kdbcheck.support.textfile import decode_text, read_bytes

SCHEMA = 1
# A library's contract. A reader of schema 1 would conclude that it has no launches, and pass.
KERNELS_ONLY_SCHEMA = 2
MAX_DECOMPRESSED_BYTES = 256 * 2**20
_REGENERATE_HINT = "Make one with `kdbcheck contract --source DIR -o contract.json`"
_XZ_MAGIC = b"\xfd7zXZ\0"
_OTHER_FORMATS_BY_MAGIC = {
    b"SQLite format 3": "a SQLite database",
    b"BZh": "a bzip2 file",
    b"version https://git-lfs": "a Git LFS pointer",
}
# The fields whose items get a line each, so that two contracts compare well line by line.
_MULTILINE_FIELDS = frozenset(
    {
        "launches",
        "coverage",
        "unresolved",
        "solvers",
        "findings",
        "kernel_source",
        "tables",
        "files",
    }
)


def dump_contract(contract: Contract, findings: Sequence[Mapping[str, Any]] = ()) -> str:
    """Return a contract's JSON: the same text for equal contracts, in ASCII."""
    files, rules = contract.kernel_files, contract.key_rules
    solvers = [to_json(records.SolverRecord, solver) for solver in contract.solvers or ()]
    document = {
        "schema": KERNELS_ONLY_SCHEMA if contract.kernels_only else SCHEMA,
        **({"kernels_only": True} if contract.kernels_only else {}),
        **({} if contract.kernel_files_complete else {"kernel_files_complete": False}),
        "miopen_version": contract.miopen_version,
        **({} if contract.excerpt is None else {"excerpt": contract.excerpt}),
        "launches": [serialize_launch(launch) for launch in contract.launches],
        "coverage": serialize_coverage(contract.coverage),
        **({"solvers": solvers} if solvers else {}),
        "findings": list(findings),
        "key_rules": to_json(
            records.KeyRulesRecord, rules, build_constants=dict(rules.build_constants)
        ),
        "kernel_source": None if files is None else serialize_kernel_files(files),
    }
    return _format_multiline_json(document, "\n") + "\n"


def load_contract(path: Path) -> Contract:
    """Read a contract file, uncompressed or xz-compressed."""
    data = read_bytes(path, "contract")
    for magic, description in _OTHER_FORMATS_BY_MAGIC.items():
        if data.startswith(magic):
            raise KdbcheckError(f"{path} is {description}, not a contract", _REGENERATE_HINT)
    if data.startswith(_XZ_MAGIC):
        data = _decompress_xz(data, path)
    return parse_contract(decode_text(data), str(path))


def parse_contract(document: str, origin: str) -> Contract:
    """Parse and validate a contract's JSON. `origin` names the document in messages."""
    if not document.strip():
        raise KdbcheckError(f"the contract {origin} is empty", _REGENERATE_HINT)
    try:
        with pause_garbage_collection():  # Collection would take a fifth of the time.
            return _build_contract(_parse_json(document), origin)
    except json.JSONDecodeError as error:
        cause = f"it is not JSON at line {error.lineno}, column {error.colno} ({error.msg})"
    except RecursionError:
        cause = "it is nested too deeply"
    except ValueError:
        cause = "it holds a number that is too long, or is nested too deeply"
    except InvalidContractError as error:
        cause = str(error)
    raise KdbcheckError(f"{origin} is not a valid contract: {cause}", _REGENERATE_HINT)


def _parse_json(document: str) -> Any:
    try:
        return msgspec.json.decode(document)
    except msgspec.DecodeError, UnicodeError:
        # The slower parser reports an error's line, and reads the escapes of non-UTF-8 paths.
        return json.loads(document)


def _build_contract(data: Any, origin: str) -> Contract:
    schema = validate_record(data, records.VersionRecord).schema
    max_schema = KERNELS_ONLY_SCHEMA if data.get("kernels_only") else SCHEMA
    if schema > max_schema:
        raise KdbcheckError(
            f"the contract {origin} has schema {schema}, and this kdbcheck reads up to "
            f"{max_schema}",
            "Upgrade kdbcheck, or make the contract again with this version",
        )
    record = validate_record(data, records.ContractRecord)
    return to_model(
        Contract,
        record,
        launches=tuple(map(deserialize_launch, record.launches)),
        coverage=record.coverage and deserialize_coverage(record.coverage),
        key_rules=record.key_rules and _build_key_rules(record.key_rules),
        solvers=tuple(to_model(SolverClass, solver) for solver in record.solvers or ()) or None,
        kernel_source=None,
        kernel_files=record.kernel_source and deserialize_kernel_files(record.kernel_source),
    )


def _build_key_rules(record: records.KeyRulesRecord) -> KeyRules:
    return to_model(KeyRules, record, build_constants=tuple((record.build_constants or {}).items()))


def _decompress_xz(data: bytes, path: Path) -> bytes:
    decompressor = lzma.LZMADecompressor(memlimit=MAX_DECOMPRESSED_BYTES)
    try:
        decompressed = decompressor.decompress(data, MAX_DECOMPRESSED_BYTES)
    except lzma.LZMAError as error:
        raise KdbcheckError(
            f"the contract {path} is a damaged xz file", _REGENERATE_HINT
        ) from error
    if not decompressor.eof:
        limit = MAX_DECOMPRESSED_BYTES // 2**20
        problem = "is cut short" if decompressor.needs_input else f"unpacks to over {limit} MiB"
        raise KdbcheckError(f"the contract {path} {problem}", _REGENERATE_HINT)
    return decompressed


def _format_multiline_json(value: Any, indent: str) -> str:
    """Format JSON with one item per line, recursing only into `_MULTILINE_FIELDS`."""
    if not value:
        return json.dumps(value)
    inner_indent = indent + "  "
    if isinstance(value, list):
        return "[" + ",".join(inner_indent + json.dumps(item) for item in value) + indent + "]"
    lines = (
        f"{inner_indent}{json.dumps(key)}: "
        + (
            _format_multiline_json(item, inner_indent)
            if key in _MULTILINE_FIELDS
            else json.dumps(item)
        )
        for key, item in value.items()
    )
    return "{" + ",".join(lines) + indent + "}"
