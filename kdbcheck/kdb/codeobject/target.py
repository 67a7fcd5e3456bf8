"""The processor and features in an ELF header, by LLVM's AMDGPU usage guide."""

import functools
import struct

from kdbcheck.kdb.codeobject.model import CodeObjectError, Feature, Target

# EF_AMDGPU_MACH. A number that is missing here is reported as unknown, never guessed.
PROCESSORS = {
    0x20: "gfx600", 0x21: "gfx601", 0x22: "gfx700", 0x23: "gfx701", 0x24: "gfx702",
    0x25: "gfx703", 0x26: "gfx704", 0x28: "gfx801", 0x29: "gfx802", 0x2A: "gfx803",
    0x2B: "gfx810", 0x2C: "gfx900", 0x2D: "gfx902", 0x2E: "gfx904", 0x2F: "gfx906",
    0x30: "gfx908", 0x31: "gfx909", 0x32: "gfx90c", 0x33: "gfx1010", 0x34: "gfx1011",
    0x35: "gfx1012", 0x36: "gfx1030", 0x37: "gfx1031", 0x38: "gfx1032", 0x39: "gfx1033",
    0x3A: "gfx602", 0x3B: "gfx705", 0x3C: "gfx805", 0x3D: "gfx1035", 0x3E: "gfx1034",
    0x3F: "gfx90a", 0x40: "gfx940", 0x41: "gfx1100", 0x42: "gfx1013", 0x43: "gfx1150",
    0x44: "gfx1103", 0x45: "gfx1036", 0x46: "gfx1101", 0x47: "gfx1102", 0x48: "gfx1200",
    0x49: "gfx1250", 0x4A: "gfx1151", 0x4B: "gfx941", 0x4C: "gfx942", 0x4E: "gfx1201",
    0x4F: "gfx950", 0x50: "gfx1310", 0x55: "gfx1152", 0x57: "gfx1154", 0x58: "gfx1153",
    0x5A: "gfx1251", 0x5C: "gfx1172", 0x5D: "gfx1170", 0x5E: "gfx1171",
    0x51: "gfx9-generic", 0x52: "gfx10-1-generic", 0x53: "gfx10-3-generic",
    0x54: "gfx11-generic", 0x59: "gfx12-generic", 0x5B: "gfx12-5-generic",
    0x5F: "gfx9-4-generic", 0x62: "gfx11-7-generic", 0x63: "gfx13-generic",
    0xEB: "gfx1250-strict",
}  # fmt: skip

_MACHINES = {name: machine for machine, name in PROCESSORS.items()}
_FIRST_MACHINE = min(PROCESSORS)
_ALIASES_V2 = {"gfx800": "gfx802", "gfx804": "gfx803"}
_XNACK_V2 = 0x1
_XNACK_V3 = 0x100
_SRAMECC_V3 = 0x200
_SETTINGS_V4 = (Feature.UNSUPPORTED, Feature.ANY, Feature.OFF, Feature.ON)
_ISA_VERSION = struct.Struct("<4xIII")


@functools.lru_cache(maxsize=256)
def read_target(version: int, flags: int, isa_note: bytes | None) -> Target:
    machine = flags & 0xFF
    if version == 2:
        # Early compilers stored the processor in a note, and used these bits for features.
        if machine < _FIRST_MACHINE:
            return _parse_isa_note(isa_note, xnack=bool(flags & _XNACK_V2))
        return Target(PROCESSORS.get(machine), _to_feature(flags & _XNACK_V3), Feature.ANY, machine)
    if version == 3:
        xnack, sramecc = _to_feature(flags & _XNACK_V3), _to_feature(flags & _SRAMECC_V3)
    else:
        xnack, sramecc = _SETTINGS_V4[flags >> 8 & 3], _SETTINGS_V4[flags >> 10 & 3]
    generic_version = flags >> 24 if version >= 6 else 0
    return Target(PROCESSORS.get(machine), xnack, sramecc, machine, generic_version)


def _parse_isa_note(note: bytes | None, xnack: bool) -> Target:
    if note is None or len(note) < _ISA_VERSION.size:
        raise CodeObjectError("it names no processor, in its header or in a note")
    major, minor, stepping = _ISA_VERSION.unpack_from(note)
    # Up to 9.0.7, an odd stepping of GFX9 is the even one below it with xnack on.
    if (major, minor) == (9, 0) and stepping in (1, 3, 5, 7):
        stepping, xnack = stepping - 1, True
    name = f"gfx{major}{minor}{stepping:x}"
    machine = _MACHINES.get(_ALIASES_V2.get(name, name), 0)
    return Target(PROCESSORS.get(machine), _to_feature(xnack), Feature.ANY, machine)


def _to_feature(bit: int) -> Feature:
    return Feature.ON if bit else Feature.OFF
