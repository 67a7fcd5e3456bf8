"""The device on which MIOpen would load a row."""

import functools
import re
from dataclasses import dataclass

from kdbcheck.model.kdb_name import KdbName
from kdbcheck.model.processors import PROCESSORS

_MCPU = "-mcpu="
_LAST_MCPU = re.compile(r".*(?:^|\s)-mcpu=(\S*)", re.DOTALL)


@dataclass(frozen=True)
class FeatureSetting:
    """Whether a device has xnack or sramecc on."""

    on: bool
    origin: str  # the source of the setting, such as "the file's name"


@dataclass(frozen=True)
class Device:
    """A processor, with the feature settings that are known of it."""

    processor: str
    origin: str
    xnack: FeatureSetting | None = None  # None if devices with either setting look up the row
    sramecc: FeatureSetting | None = None

    def __str__(self) -> str:
        """Return the target id, such as gfx942:xnack-."""
        settings = (("sramecc", self.sramecc), ("xnack", self.xnack))
        signed = (f":{name}{'+' if setting.on else '-'}" for name, setting in settings if setting)
        return self.processor + "".join(signed)


def infer_device(options: str, kdb_name: KdbName | None) -> Device | None:
    """Return the device that the row's -mcpu or the file's name specifies, or else None."""
    # Option strings are long and all differ, but share their last token, so only that is cached.
    last_token = options[options.rfind(" ") + 1 :]
    if last_token.startswith(_MCPU) and last_token.isprintable():
        return _resolve_device(last_token[len(_MCPU) :], kdb_name)
    match = _LAST_MCPU.match(options)
    return _resolve_device(match[1] if match else "", kdb_name)


@functools.lru_cache(maxsize=256)
def _resolve_device(target_id: str, kdb_name: KdbName | None) -> Device | None:
    processor, *features = target_id.split(":")
    origin = "the row's -mcpu"
    settings = {
        feature[:-1]: FeatureSetting(feature[-1] == "+", origin)
        for feature in features
        if feature[-1:] in ("+", "-")
    }
    if not processor:
        if kdb_name is None:
            return None
        processor, origin = kdb_name.arch, "the file's name"
    capabilities = PROCESSORS.get(processor)
    if kdb_name and kdb_name.arch == processor and capabilities and capabilities.xnack:
        # A device that reports xnack+ opens only files with _xnack in their name.
        settings.setdefault("xnack", FeatureSetting(kdb_name.xnack, "the file's name"))
    return Device(processor, origin, settings.get("xnack"), settings.get("sramecc"))
