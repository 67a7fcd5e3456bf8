"""Parse a line of oneDNN's verbose output, stripped of its marker and timings."""

import re

from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.operations.model import Operation, Origin, Primitive, UnmodelledOperation
from kdbcheck.tools.operations.onednn import parse_primitive
from kdbcheck.tools.triage.log.events import Event, PrimitiveStage, PrimitiveStep, VersionEvent

_VERSION = re.compile(r"info,(?:oneDNN|DNNL|Intel\(R\) MKL-DNN|Intel MKL-DNN) v(.+)")
_DEVICE = re.compile(r"info,gpu,engine,0,.*?name:([^,]+),driver_version:([^,]+)")
_ENGINE = re.compile(r"(?:cpu|gpu)(?::[0-9]+)?")


def parse_onednn_line(text: str) -> tuple[Event, ...]:
    if version := _VERSION.match(text):
        return (VersionEvent("oneDNN", version[1]),)
    if device := _DEVICE.match(text):
        return VersionEvent("device", device[1]), VersionEvent("driver", device[2])
    action, *fields = text.split(",")
    stage = _parse_stage(action)
    if stage is PrimitiveStage.DISPATCHED and fields and not _ENGINE.fullmatch(fields[0]):
        fields = fields[1:]  # The primitive kind may also precede the engine.
    if stage is None or len(fields) < 8 or not _ENGINE.fullmatch(fields[0]):
        return ()
    primitive = Primitive(*(field.strip() for field in fields[:8]))
    return (PrimitiveStep(stage, primitive, _parse_operation(primitive)),)


def _parse_stage(action: str) -> PrimitiveStage | None:
    """Parse `action`. Return None for a nested primitive, which runs under its parent's name."""
    verb, _, detail = action.partition(":")
    if detail in ("check", "debuginfo"):
        return None
    if verb == "create":
        return PrimitiveStage.DISPATCHED if detail == "dispatch" else PrimitiveStage.CREATED
    return PrimitiveStage.EXECUTED if verb == "exec" else None


def _parse_operation(primitive: Primitive) -> Operation:
    try:
        return parse_primitive(primitive)
    except KdbcheckError:  # For example, sizes specified only at run time.
        return UnmodelledOperation(str(primitive), Origin(primitive))
