"""The objects of a contract's JSON, as msgspec types, with their fields in the order written.

To store a new field of a model class, declare it here as `name: TYPE | None = None`: `to_model`
and `to_json` carry it by name. Only `KernelFile` and `Definition` also need it in `kernel_files`,
and `Arg` in `model.json`. Unknown fields are skipped.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from kdbcheck.model.contract.launch import Packing
from kdbcheck.model.signature import ArgKind, ValueClass

Count = Annotated[int, Meta(ge=0, lt=2**32)]


class InvalidContractError(Exception):
    """An invalid value, with its JSON path in the document."""

    def __init__(self, json_path: str, problem: str) -> None:
        super().__init__(f"in {json_path.removeprefix('.') or 'the document'}, {problem}")


class LocationRecord(Struct):
    """A line of source."""

    path: str
    line: Count


class FieldRecord(Struct, frozen=True):
    """A member of a struct."""

    name: str
    offset: Count
    size: Count
    kind: ArgKind
    form: ValueClass | None = None
    count: Count | None = None
    inner_dimensions: tuple[Annotated[int, Meta(ge=1, lt=2**32)], ...] | None = None


class ArgRecord(Struct, frozen=True):
    """An argument. Frozen records can be hashed, so that equal ones are built once."""

    offset: Count
    size: Count
    kind: ArgKind
    name: str | None = None
    form: ValueClass | None = None
    members: tuple[ArgRecord, ...] | None = None
    fields: tuple[FieldRecord, ...] | None = None


class DefineRecord(Struct, frozen=True):
    """A define in a launch's options."""

    name: str
    always: bool
    values: tuple[str, ...] | None = None


class OptionsRecord(Struct, frozen=True):
    """A launch's options."""

    complete: bool
    defines: tuple[DefineRecord, ...]
    flags: tuple[str, ...] | None = None
    order: str = ""


class LaunchRecord(Struct, kw_only=True):
    """A launch, whose arguments must not overlap."""

    kernel_file: str
    kernel: str
    source: LocationRecord
    packing: Packing | None = None
    solvers: tuple[str, ...] | None = None
    data_types: tuple[str, ...] | None = None
    args: tuple[ArgRecord, ...]
    options: OptionsRecord | None = None
    work_group_sizes: tuple[Count, ...] | None = None
    doubt: str | None = None

    def __post_init__(self) -> None:
        for index, (before, arg) in enumerate(pairwise(self.args), 1):
            if arg.offset < before.offset + before.size:
                raise ValueError(f"args[{index}] starts before the end of the argument before it")


class UnresolvedRecord(Struct):
    """An unresolved launch site."""

    source: LocationRecord
    reason: str
    kernel_file: str | None = None
    kernel: str | None = None
    solvers: tuple[str, ...] | None = None
    digest: str | None = None
    function_digest: str | None = None


class CoverageRecord(Struct):
    """The counts of launch sites."""

    sites: Count
    resolved: Count
    solver_sites: Count
    solver_resolved: Count
    unresolved: list[UnresolvedRecord]


class SolverRecord(Struct):
    """A solver class."""

    name: str
    db_id: str
    tunable: bool


class KeyRulesRecord(Struct):
    """The key rules."""

    mcpu_suffix: bool | None = None
    mlir_mcpu_suffix: bool | None = None
    assembly_target_id: bool | None = None
    hashed_names: bool | None = None
    build_constants: dict[str, str] | None = None


class DefinitionRecord(Struct):
    """A kernel. Its numbers, except the line, are positions in its file's table."""

    name: str | Count
    when: Count
    args: Count
    line: Count
    path: str | None = None  # None for the kernel file's own
    workgroup_limit: Count | None = None


class CauseRecord(Struct):
    """Why an `unknown` term has no value."""

    reason: str
    line: Count
    path: str | None = None  # None for the kernel file's own


class KernelFileRecord(Struct, kw_only=True):
    """A kernel file, with the position of its table."""

    path: str
    digest: str
    code_digest: str | None = None
    table: Count
    exhaustive: Count | None = None
    kernels: list[DefinitionRecord]
    causes: list[CauseRecord] | None = None
    blob_digest: str | None = None


class KernelSourceRecord(Struct):
    """The kernel files and the tables that they share."""

    tables: list[list[list[str | int | None]]]  # A term is [op, literal, *operands].
    files: dict[str, Any]  # Each is validated alone, as msgspec's errors leave out keys.


class VersionRecord(Struct):
    """The schema version, read first because it determines how to read the other fields."""

    schema: Annotated[int, Meta(ge=1, lt=2**32)]


class ContractRecord(Struct):
    """A complete document, without its findings, which are never read."""

    launches: list[LaunchRecord]
    miopen_version: str | None = None
    excerpt: str | None = None
    kernels_only: bool | None = None
    kernel_files_complete: bool | None = None
    coverage: CoverageRecord | None = None
    key_rules: KeyRulesRecord | None = None
    solvers: list[SolverRecord] | None = None
    kernel_source: KernelSourceRecord | None = None


def validate_record[T](data: Any, record: type[T], json_path: str = "") -> T:
    """Convert parsed JSON to a `record`. `json_path` is the location of `data` in the document."""
    try:
        return msgspec.convert(data, record)
    except msgspec.ValidationError as error:
        problem, separator, subpath = str(error).rpartition(" - at `$")
        problem, subpath = (problem, subpath[:-1]) if separator else (subpath, "")
        raise InvalidContractError(
            json_path + subpath, problem[0].lower() + problem[1:100]
        ) from None


def to_model[T](model: Callable[..., T], record: Struct, **converted: object) -> T:
    """Build a model object from the fields of the same names. None leaves one at its default."""
    fields = msgspec.structs.asdict(record) | converted
    return model(**{name: value for name, value in fields.items() if value is not None})


def to_json(record: type[Struct], model: object, **converted: object) -> dict[str, Any]:
    """Take a record's fields from `converted`, or else from the attributes of a model object."""
    return {
        name: converted[name] if name in converted else getattr(model, name)
        for name in record.__struct_fields__
    }
