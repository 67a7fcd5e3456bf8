"""The GPU that the simulated device reports."""

import difflib
from dataclasses import dataclass

from kdbcheck.model.kdb_name import KdbName
from kdbcheck.model.processors import PROCESSORS
from kdbcheck.support.errors import KdbcheckError

# The count that HIP reports for the largest common card. From gfx10 on, HIP counts pairs.
_DEFAULT_COMPUTE_UNITS = {
    "gfx900": 64, "gfx906": 60, "gfx908": 120, "gfx90a": 110, "gfx942": 304, "gfx950": 256,
    "gfx1030": 36, "gfx1100": 48, "gfx1101": 30, "gfx1102": 16, "gfx1151": 20, "gfx1200": 16,
    "gfx1201": 32,
}  # fmt: skip
_FALLBACK_COMPUTE_UNITS = 32
_MAX_COMPUTE_UNITS = 4095


@dataclass(frozen=True)
class SimulatedGpu:
    """A processor, its target features and its number of compute units."""

    processor: str
    compute_units: int
    sramecc: bool | None  # None if the processor does not have the feature
    xnack: bool | None

    @property
    def target(self) -> str:
        """The target id, such as gfx942:sramecc+:xnack-."""
        features = (("sramecc", self.sramecc), ("xnack", self.xnack))
        suffixes = (
            f":{name}{'+' if enabled else '-'}" for name, enabled in features if enabled is not None
        )
        return self.processor + "".join(suffixes)

    @property
    def stem(self) -> str:
        """The file name stem of MIOpen's databases for this GPU."""
        return KdbName(self.processor, self.compute_units, bool(self.xnack)).stem

    @property
    def settings(self) -> dict[str, object]:
        """The settings that are passed to device.c."""
        limits = PROCESSORS[self.processor]
        digits = self.processor.removeprefix("gfx").partition("-")[0]
        return {
            "TARGET": self.target,
            "UNITS": self.compute_units,
            "WAVEFRONT": min(limits.wavefront_sizes),
            "LDS": limits.lds_bytes,
            "MAJOR": digits[:-2],
            "MINOR": int(digits[-2], 16),
        }


def parse_gpu(target: str, compute_units: int | None = None) -> SimulatedGpu:
    """Parse a target id. Omitted features get the factory defaults: sramecc on, xnack off."""
    processor, *features = target.strip().lower().split(":")
    limits = PROCESSORS.get(processor)
    if limits is None:
        suggestions = difflib.get_close_matches(processor, PROCESSORS, n=3) or ["gfx942", "gfx1100"]
        raise KdbcheckError(
            f"{processor!r} is no architecture that kdbcheck knows",
            f"Give --arch one such as {' or '.join(suggestions)}",
        )
    defaults = (("sramecc", limits.sramecc, True), ("xnack", limits.xnack, False))
    settings = {name: enabled for name, supported, enabled in defaults if supported}
    for feature in features:
        if feature[:-1] not in settings or feature[-1] not in "+-":
            valid_settings = " or ".join(f"{name}+ or {name}-" for name in settings)
            raise KdbcheckError(
                f"{processor} has no setting {feature!r}",
                f"Give {valid_settings}" if valid_settings else f"Give --arch {processor}",
            )
        settings[feature[:-1]] = feature[-1] == "+"
    unit_count = (
        _DEFAULT_COMPUTE_UNITS.get(processor, _FALLBACK_COMPUTE_UNITS)
        if compute_units is None
        else compute_units
    )
    if not 1 <= unit_count <= _MAX_COMPUTE_UNITS:
        raise KdbcheckError(
            f"no GPU has {unit_count} compute units", f"Give --cus 1 to {_MAX_COMPUTE_UNITS}"
        )
    return SimulatedGpu(processor, unit_count, settings.get("sramecc"), settings.get("xnack"))
