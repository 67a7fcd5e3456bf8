"""The features and resource limits of each GPU processor."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

KIB = 1024
MAX_WORKGROUP_SIZE = 1024


@dataclass(frozen=True)
class Processor:
    """The features and limits of one GPU processor."""

    generic: str | None  # the generic target whose code it also runs
    wavefront_sizes: tuple[int, ...] = (64,)
    xnack: bool = False  # whether it has the feature, whatever its setting
    sramecc: bool = False
    lds_bytes: int = 64 * KIB
    vgprs: int = 256
    scratch_bytes_per_wave: int = KIB * (2**13 - 1)
    generic_is_known: bool = True


_GFX8 = Processor(None)
_GFX9 = Processor("gfx9-generic", xnack=True)
_CDNA = Processor(None, xnack=True, sramecc=True, vgprs=512)
_GFX11_SCRATCH = 256 * (2**15 - 1)
_GFX12_SCRATCH = 256 * (2**18 - 1)
_GFX11 = Processor("gfx11-generic", (32, 64), scratch_bytes_per_wave=_GFX11_SCRATCH)
_GFX12 = Processor("gfx12-generic", (32, 64), scratch_bytes_per_wave=_GFX12_SCRATCH)
# Its xnack is always on, and so no part of a target id or a file's name.
_GFX125 = replace(
    _GFX12, generic="gfx12-5-generic", wavefront_sizes=(32,), lds_bytes=320 * KIB, vgprs=1024
)

_FAMILIES = (
    ("gfx801 gfx810", replace(_GFX8, xnack=True)),
    ("gfx802 gfx803 gfx805", _GFX8),
    ("gfx900 gfx902 gfx904 gfx909 gfx90c", _GFX9),
    ("gfx906", replace(_GFX9, sramecc=True)),
    ("gfx908", replace(_CDNA, vgprs=256)),
    ("gfx90a gfx940 gfx941", _CDNA),
    ("gfx942", replace(_CDNA, generic="gfx9-4-generic")),
    ("gfx950", replace(_CDNA, generic="gfx9-4-generic", lds_bytes=160 * KIB)),
    ("gfx1010 gfx1011 gfx1012 gfx1013", Processor("gfx10-1-generic", (32, 64), xnack=True)),
    (
        "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036",
        Processor("gfx10-3-generic", (32, 64)),
    ),
    ("gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx1154", _GFX11),
    ("gfx1170 gfx1171 gfx1172", replace(_GFX11, generic="gfx11-7-generic")),
    ("gfx1200 gfx1201", _GFX12),
    ("gfx1250 gfx1251", _GFX125),
    ("gfx1250-strict", replace(_GFX125, generic=None, generic_is_known=False)),
    ("gfx1310", replace(_GFX12, generic="gfx13-generic", lds_bytes=192 * KIB)),
)

PROCESSORS: Mapping[str, Processor] = {
    name: processor for names, processor in _FAMILIES for name in names.split()
}
GENERIC_TARGETS = frozenset(
    processor.generic for processor in PROCESSORS.values() if processor.generic
)
