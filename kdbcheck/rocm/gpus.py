"""Detect the GPUs from the kernel driver's topology, and apply environment overrides."""

import re
from collections.abc import Iterator
from dataclasses import replace

from kdbcheck.model.kdb_name import KdbName, parse_kdb_name
from kdbcheck.model.processors import PROCESSORS
from kdbcheck.rocm.machine import Machine, glob_sorted
from kdbcheck.rocm.model import Gpu, SearchedPath, may_be_same_device
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.textfile import read_small_text

OVERRIDE_VARIABLE = "HSA_OVERRIDE_GFX_VERSION"
_TOPOLOGY_DIRECTORIES = (
    "sys/class/kfd/kfd/topology/nodes",
    "sys/devices/virtual/kfd/kfd/topology/nodes",
)
_FIRST_WITH_WORKGROUP_PROCESSORS = 10


def find_gpus(machine: Machine, arch: str | None) -> tuple[tuple[Gpu, ...], SearchedPath]:
    """List the distinct GPUs. `arch` replaces the detected hardware, and overrides still apply."""
    directories = [machine.root / topology for topology in _TOPOLOGY_DIRECTORIES]
    directory = next(
        (directory for directory in directories if glob_sorted(directory, "*")), directories[0]
    )
    nodes = {
        path.parent.name: hardware
        for path in glob_sorted(directory, "*/properties")
        if (hardware := _parse_topology_node(machine, read_small_text(path)))
    }
    gpus = [
        _apply_overrides(machine, gpu, "the kernel driver", node) for node, gpu in nodes.items()
    ]
    if arch is not None:
        requested = parse_arch(arch)
        present = [
            gpu for gpu in gpus if gpu.hardware and may_be_same_device(gpu.hardware, requested)
        ]
        gpus = present or [_apply_overrides(machine, requested, "--arch")]
    elif not gpus and (
        override_arch := parse_gfx_override(machine.get_variable(OVERRIDE_VARIABLE))
    ):
        effective = _apply_overrides(machine, KdbName(override_arch), OVERRIDE_VARIABLE).effective
        gpus = [Gpu(None, effective, OVERRIDE_VARIABLE, (OVERRIDE_VARIABLE,))]
    return tuple(dict.fromkeys(gpus)), SearchedPath("GPU topology", directory, bool(nodes))


def parse_arch(text: str) -> KdbName:
    """Parse a processor, a target id, or a KDB's own name for a device."""
    processor, *features = text.strip().lower().split(":")
    name = parse_kdb_name(f"{processor}.kdb")
    if name is None or not all(re.fullmatch("(xnack|sramecc)[+-]", part) for part in features):
        raise KdbcheckError(
            f"{text!r} is not a GPU architecture",
            "Give one such as gfx942, gfx90a:xnack+ or gfx906_60, as `rocminfo` shows it",
        )
    return replace(name, xnack=name.xnack or "xnack+" in features)


def parse_gfx_override(value: str) -> str | None:
    """Return the processor for a `value` of HSA_OVERRIDE_GFX_VERSION, or None if it is invalid."""
    match = re.fullmatch(r"\s*(\d{1,3})\.(\d{1,3})\.(\d{1,3})", value, re.ASCII)
    return _format_arch(*map(int, match.groups())) if match else None


def _format_arch(major: int, minor: int, stepping: int) -> str:
    return f"gfx{major}{minor:x}{stepping:x}"


def _parse_topology_node(machine: Machine, text: str) -> KdbName | None:
    """Parse the properties of a topology node. Return None for a CPU."""
    values = {key: int(value) for key, value in re.findall(r"(\w+) +(\d{1,20})\b", text)}
    version, simd_count = values.get("gfx_target_version"), values.get("simd_count")
    if not version or not simd_count:
        return None
    major = version // 10000
    unit_count = simd_count // values["simd_per_cu"] if values.get("simd_per_cu") else None
    # HIP counts workgroup processors, of two compute units each, and MIOpen's file names use that
    # count.
    is_wgp_mode = machine.get_variable("GPU_ENABLE_WGP_MODE") not in ("0", "false")
    if unit_count and is_wgp_mode and major >= _FIRST_WITH_WORKGROUP_PROCESSORS:
        unit_count //= 2
    return KdbName(_format_arch(major, version // 100 % 100, version % 100), unit_count)


def _apply_overrides(machine: Machine, hardware: KdbName, origin: str, node: str = "") -> Gpu:
    effective, overrides = hardware, []
    for variable, changed in _iterate_overrides(machine, hardware, node):
        if changed != effective:
            effective = changed
            overrides.append(variable)
    return Gpu(hardware, effective, origin, tuple(overrides))


def _iterate_overrides(machine: Machine, name: KdbName, node: str) -> Iterator[tuple[str, KdbName]]:
    """Yield each override variable with the resulting device, in the order in which they apply."""
    variable = (
        f"{OVERRIDE_VARIABLE}_{node}"
        if machine.get_variable(f"{OVERRIDE_VARIABLE}_{node}")
        else OVERRIDE_VARIABLE
    )
    name = replace(name, arch=parse_gfx_override(machine.get_variable(variable)) or name.arch)
    yield variable, name
    processor = PROCESSORS.get(name.arch)
    if machine.get_variable("HSA_XNACK") == "1" and processor and processor.xnack:
        name = replace(name, xnack=True)
        yield "HSA_XNACK", name
    for variable in ("MIOPEN_DEVICE_ARCH", "MIOPEN_DEBUG_ENFORCE_DEVICE"):
        name = replace(name, arch=machine.get_variable(variable).split(":")[0] or name.arch)
        yield variable, name
    if re.fullmatch("[1-9][0-9]{0,3}", units := machine.get_variable("MIOPEN_DEVICE_CU")):
        yield "MIOPEN_DEVICE_CU", replace(name, compute_units=int(units))
