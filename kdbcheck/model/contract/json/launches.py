"""Launches and their coverage, to and from JSON."""

from functools import lru_cache
from typing import Any

from kdbcheck.model.contract.json import records
from kdbcheck.model.contract.json.records import to_json, to_model
from kdbcheck.model.contract.launch import Coverage, Define, Launch, Options, UnresolvedSite
from kdbcheck.model.json import serialize_arg, serialize_location
from kdbcheck.model.location import Location
from kdbcheck.model.signature import Arg, Signature, StructField

# Equal values become one object, which saves memory and lets a scan compare each only once.
_intern_results = lru_cache(maxsize=4096)
_OPTIONAL_FIELDS = ("work_group_sizes", "doubt")  # left out when empty


def serialize_launch(launch: Launch) -> dict[str, Any]:
    defines = [to_json(records.DefineRecord, define) for define in launch.options.defines]
    data = to_json(
        records.LaunchRecord,
        launch,
        source=serialize_location(launch.source),
        args=[serialize_arg(arg) for arg in launch.signature.args],
        options=to_json(records.OptionsRecord, launch.options, defines=defines),
    )
    return {name: value for name, value in data.items() if value or name not in _OPTIONAL_FIELDS}


def deserialize_launch(record: records.LaunchRecord) -> Launch:
    return to_model(
        Launch,
        record,
        source=to_model(Location, record.source),
        args=None,
        signature=_deserialize_signature(record.args),
        options=record.options and _deserialize_options(record.options),
    )


def serialize_coverage(coverage: Coverage) -> dict[str, Any]:
    unresolved = [
        to_json(records.UnresolvedRecord, site, source=serialize_location(site.source))
        for site in coverage.unresolved
    ]
    return to_json(records.CoverageRecord, coverage, unresolved=unresolved)


def deserialize_coverage(record: records.CoverageRecord) -> Coverage:
    unresolved = (
        to_model(UnresolvedSite, site, source=to_model(Location, site.source))
        for site in record.unresolved
    )
    return to_model(Coverage, record, unresolved=tuple(unresolved))


@_intern_results
def _deserialize_signature(args: tuple[records.ArgRecord, ...]) -> Signature:
    return Signature(tuple(map(_deserialize_arg, args)))


@_intern_results
def _deserialize_arg(record: records.ArgRecord) -> Arg:
    fields = tuple(to_model(StructField, field) for field in record.fields or ())
    return to_model(
        Arg, record, members=tuple(map(_deserialize_arg, record.members or ())), fields=fields
    )


@_intern_results
def _deserialize_options(record: records.OptionsRecord) -> Options:
    return to_model(Options, record, defines=tuple(map(_deserialize_define, record.defines)))


@_intern_results
def _deserialize_define(record: records.DefineRecord) -> Define:
    return Define(record.name, record.always, record.values)
