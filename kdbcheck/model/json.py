"""The JSON of arguments, signatures and locations, which every document shares."""

from typing import Any

from kdbcheck.model.location import Location
from kdbcheck.model.signature import Arg, Signature, StructField


def serialize_arg(arg: Arg) -> dict[str, Any]:
    data: dict[str, Any] = {
        "offset": arg.offset,
        "size": arg.size,
        "kind": arg.kind.value,
        "name": arg.name,
    }
    if arg.form:
        data["form"] = arg.form.value
    if arg.members:
        data["members"] = [serialize_arg(member) for member in arg.members]
    if arg.fields:
        data["fields"] = [_serialize_field(field) for field in arg.fields]
    return data


def _serialize_field(field: StructField) -> dict[str, Any]:
    data = serialize_arg(Arg(field.offset, field.size, field.kind, field.name, field.form))
    if field.inner_dimensions:
        data["inner_dimensions"] = list(field.inner_dimensions)
    return data if field.count == 1 else {**data, "count": field.count}


def serialize_signature(signature: Signature) -> dict[str, Any]:
    return {"bytes": signature.bytes, "args": [serialize_arg(arg) for arg in signature.args]}


def serialize_location(location: Location) -> dict[str, Any]:
    return {"path": location.path, "line": location.line}
