"""Kernel files, to and from JSON. Thousands of generated files share a few tables of terms."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from kdbcheck.model.contract.json import records
from kdbcheck.model.contract.json.records import InvalidContractError, to_json, validate_record
from kdbcheck.model.contract.kernel_source.causes import UnknownCause
from kdbcheck.model.contract.kernel_source.kernel_set import Definition, KernelFile
from kdbcheck.model.contract.kernel_source.terms import Term
from kdbcheck.model.location import Location

Table = tuple[Term, ...]
_OPTIONAL_FIELDS = ("causes", "blob_digest")  # omitted when empty
_INVALID_TERM_MESSAGE = "expected the position of a term"


def serialize_kernel_files(files: Mapping[str, KernelFile]) -> dict[str, Any]:
    tables: dict[Table, int] = {}
    files_json = {
        name: _serialize_kernel_file(file, tables.setdefault(file.terms, len(tables)))
        for name, file in sorted(files.items())
    }
    return {
        "tables": [[[op, literal, *operands] for op, literal, operands in t] for t in tables],
        "files": files_json,
    }


def deserialize_kernel_files(record: records.KernelSourceRecord) -> dict[str, KernelFile]:
    tables = [deserialize_table(table, index) for index, table in enumerate(record.tables)]
    return {
        name: deserialize_kernel_file(data, tables, f"kernel_source.files.{name}")
        for name, data in record.files.items()
    }


def _serialize_kernel_file(file: KernelFile, table: int) -> dict[str, Any]:
    def to_compact_json(
        record: type[Struct], model: Definition | UnknownCause, **converted: object
    ) -> dict[str, Any]:
        """Omit the null fields, and a path that equals the kernel file's."""
        path = None if model.source.path == file.path else model.source.path
        data = to_json(record, model, path=path, line=model.source.line, **converted)
        return {name: value for name, value in data.items() if value is not None}

    kernels = [
        to_compact_json(records.DefinitionRecord, definition, args=definition.parameters)
        for definition in file.definitions
    ]
    causes = [to_compact_json(records.CauseRecord, cause) for cause in file.causes]
    data = to_json(records.KernelFileRecord, file, table=table, kernels=kernels, causes=causes)
    return {name: value for name, value in data.items() if value or name not in _OPTIONAL_FIELDS}


def deserialize_table(table: list[list[Any]], table_index: int) -> Table:
    return tuple(_deserialize_term(term, table_index, index) for index, term in enumerate(table))


def _deserialize_term(data: list[Any], table_index: int, index: int) -> Term:
    if len(data) < 2 or not isinstance(data[0], str):
        problem = "expected a list of an operation, a literal and operands"
    elif all(isinstance(operand, int) and 0 <= operand < index for operand in data[2:]):
        return Term(data[0], data[1], tuple(data[2:]))
    else:
        problem = "expected operands that are the positions of earlier terms"
    raise InvalidContractError(f"kernel_source.tables[{table_index}][{index}]", problem)


def deserialize_kernel_file(data: Any, tables: Sequence[Table], json_path: str) -> KernelFile:
    file = validate_record(data, records.KernelFileRecord, json_path)
    if file.table >= len(tables):
        raise InvalidContractError(f"{json_path}.table", "expected the position of a table")
    terms = tables[file.table]
    if file.exhaustive is not None and file.exhaustive >= len(terms):
        raise InvalidContractError(f"{json_path}.exhaustive", _INVALID_TERM_MESSAGE)
    definitions = []
    for index, kernel in enumerate(file.kernels):
        for field in ("name", "when", "args", "workgroup_limit"):
            if isinstance(term := getattr(kernel, field), int) and term >= len(terms):
                raise InvalidContractError(
                    f"{json_path}.kernels[{index}].{field}", _INVALID_TERM_MESSAGE
                )
        source = Location(file.path if kernel.path is None else kernel.path, kernel.line)
        # These two are built by position, which is faster, as there are thousands of them.
        definitions.append(
            Definition(kernel.name, kernel.when, kernel.args, source, kernel.workgroup_limit)
        )
    causes = tuple(
        UnknownCause(cause.reason, Location(cause.path or file.path, cause.line))
        for cause in file.causes or ()
    )
    return KernelFile(
        file.path,
        file.digest,
        terms,
        tuple(definitions),
        file.exhaustive,
        file.code_digest or "",
        causes,
        file.blob_digest or "",
    )
