"""Compare the processor table with the limits and features that clang reports."""

import re
import subprocess

import pytest

from kdbcheck.kdb.codeobject.target import read_target
from kdbcheck.kdb.targets.device import infer_device
from kdbcheck.kdb.targets.loading import is_isa_compatible
from kdbcheck.model.kdb_name import KdbName, parse_kdb_name
from kdbcheck.model.processors import PROCESSORS
from tests.helpers.tools import require_tool

NEWER_THAN_LLVM_19 = re.compile(r"gfx(950|115[34]|117|125|13)")
OVERSIZED_KERNEL = """
__kernel void k(__global int* p, int i) {
    __local volatile int shared[100000];
    volatile int own[3000000];
    shared[i] = own[i] = 1;
    *p = shared[i + 1] + own[i + 1];
}
"""


def run_clang(target, source, *flags):
    command = [require_tool("clang-19"), "-x", "cl", "--target=amdgcn-amd-amdhsa", "-nogpulib"]
    command += ["-cl-no-stdinc", f"-mcpu={target}", *flags, "-", "-o", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True)


@pytest.mark.parametrize("name", [n for n in PROCESSORS if not NEWER_THAN_LLVM_19.match(n)])
def test_processor_limits_match_clang(name):
    processor = PROCESSORS[name]
    errors = run_clang(name, OVERSIZED_KERNEL, "-S", "-O1").stderr
    limits = dict(
        re.findall(r"(local memory|stack frame size) \(\d+\) exceeds limit \((\d+)", errors)
    )
    lanes = min(processor.wavefront_sizes)
    assert int(limits["local memory"]) == processor.lds_bytes
    assert int(limits["stack frame size"]) == processor.scratch_bytes_per_wave // lanes
    assert f"WAVEFRONT_SIZE {lanes}\n" in run_clang(name, "", "-E", "-dM").stdout
    for feature in ("xnack", "sramecc"):
        accepted = "invalid target ID" not in run_clang(f"{name}:{feature}+", "", "-###").stderr
        assert accepted == getattr(processor, feature)


@pytest.mark.parametrize(
    ("options", "name", "expected"),
    [
        (" -mcpu=gfx942", None, "gfx942"),
        ("-mcpu=gfx900 -DA=1 -mcpu=gfx90a:sramecc+", None, "gfx90a:sramecc+"),
        ("-mcpu=gfx90a -DA=1", None, "gfx90a"),
        ("-mcpu=gfx90a\n", None, "gfx90a"),
        ("-DA=-mcpu=gfx90a", None, "None"),
        ("", KdbName("gfx90a", xnack=True), "gfx90a:xnack+"),
        (" -mcpu=gfx1030", KdbName("gfx1030"), "gfx1030"),
        (" -mcpu=gfx908", KdbName("gfx90a", xnack=True), "gfx908"),
        (" -mcpu=::+", None, "None"),
    ],
)
def test_device_is_derived_from_options_and_kdb_name(options, name, expected):
    assert str(infer_device(options, name)) == expected


@pytest.mark.parametrize(
    ("machine", "device", "fits"),
    [
        (0x54, "gfx1154", True),
        (0x54, "gfx1170", False),
        (0x62, "gfx1172", True),
        (0x5B, "gfx1251", True),
        (0x59, "gfx1250", False),
        (0x63, "gfx1310", True),
        (0xEB, "gfx1250-strict", True),
        (0x5B, "gfx1250-strict", None),
    ],
)
def test_isa_compatibility_of_newest_processors_is_correct(machine, device, fits):
    name = parse_kdb_name(f"{device}100.ukdb")
    assert name == KdbName(device, 256)
    assert is_isa_compatible(read_target(6, machine, None), infer_device("", name)) is fits
