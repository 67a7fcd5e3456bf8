"""Whether a device loads a code object, by the rules of the ROCm runtime."""

import re

from kdbcheck.kdb.codeobject.model import Binary, CodeObject, Feature, Target
from kdbcheck.kdb.targets.device import Device, FeatureSetting
from kdbcheck.model.processors import GENERIC_TARGETS, PROCESSORS

_LABELLED_PROCESSOR = re.compile(r"gfx[0-9a-z-]+")


def is_generic(target: Target) -> bool:
    return target.processor is not None and target.processor.endswith("-generic")


def is_isa_compatible(target: Target, device: Device) -> bool | None:
    """Return whether `device` runs code for `target`; None if the processor tables are too old."""
    if target.processor == device.processor:
        return True
    if target.processor is None:
        return None
    if not is_generic(target):
        return False
    capabilities = PROCESSORS.get(device.processor)
    if target.processor not in GENERIC_TARGETS or not (
        capabilities and capabilities.generic_is_known
    ):
        return None
    return capabilities.generic == target.processor


def has_strict_features(code: CodeObject) -> bool:
    """Return whether features marked on or off are required. Before v4 the mark is ambiguous."""
    return code.version >= 4


def find_feature_conflicts(target: Target, device: Device) -> list[tuple[str, FeatureSetting]]:
    """Return each feature for which `target` requires the opposite of the setting of `device`."""
    pairs = (("sramecc", target.sramecc, device.sramecc), ("xnack", target.xnack, device.xnack))
    return [
        (feature, setting)
        for feature, built, setting in pairs
        if setting and built is (Feature.OFF if setting.on else Feature.ON)
    ]


def is_mislabelled(entry: CodeObject) -> bool:
    """Return whether an entry's id, which selects it, and its ELF header differ in processor."""
    label = _LABELLED_PROCESSOR.search(entry.bundle_id or "")
    return label is not None and entry.target.processor not in (None, label[0])


def select_loaded_objects(binary: Binary, device: Device | None) -> tuple[CodeObject, ...]:
    """Return the objects that reach the loader: an unbundled one, or entries that may match."""
    if not binary.bundled or device is None:
        return binary.objects
    compatible = [
        entry
        for entry in binary.objects
        if is_isa_compatible(entry.target, device) is not False
        and not (has_strict_features(entry) and find_feature_conflicts(entry.target, device))
        and not is_mislabelled(entry)
    ]
    # The runtime selects a generic entry only if none is built for the exact processor.
    exact = [entry for entry in compatible if entry.target.processor == device.processor]
    return tuple(exact or compatible)
