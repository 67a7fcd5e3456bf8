"""Report environment variables that override the GPU architecture or disable MIOpen's caches."""

from collections.abc import Iterator

from kdbcheck.model.kdb_name import KdbName, parse_kdb_name
from kdbcheck.model.processors import PROCESSORS
from kdbcheck.model.results.finding import Severity
from kdbcheck.rocm.cache_directories import find_system_kdbs
from kdbcheck.rocm.gpus import OVERRIDE_VARIABLE, parse_gfx_override
from kdbcheck.rocm.model import CacheKind, Gpu, may_be_same_device
from kdbcheck.tools.doctor import commands
from kdbcheck.tools.doctor.model import DoctorFinding, Inventory

ID = "architecture-override"
_OFFLINE_VARIABLE = "MIOPEN_DEVICE_ARCH"


def check(inventory: Inventory) -> Iterator[DoctorFinding]:
    machine = inventory.machine
    for name, value in machine.list_relevant_variables():
        if name.startswith(OVERRIDE_VARIABLE) and parse_gfx_override(value) is None:
            message = f"{name}={value} is not major.minor.stepping, so the runtime finds no GPU."
            yield DoctorFinding(ID, Severity.ERROR, message, commands.format_unset_command([name]))
    if machine.get_variable(_OFFLINE_VARIABLE):
        message = f"{_OFFLINE_VARIABLE} is for compiling with no GPU: every launch fails under it."
        yield DoctorFinding(
            ID, Severity.ERROR, message, commands.format_unset_command([_OFFLINE_VARIABLE])
        )
    if machine.is_enabled("MIOPEN_DISABLE_CACHE"):
        yield DoctorFinding(
            "cache-disabled",
            Severity.WARNING,
            "MIOPEN_DISABLE_CACHE is set, so every run compiles its kernels and reads no cache.",
            commands.format_unset_command(["MIOPEN_DISABLE_CACHE"]),
        )
    for gpu in inventory.gpus:
        if gpu.overrides not in ((), (_OFFLINE_VARIABLE,)) and (
            conflict := describe_override_conflict(inventory, gpu)
        ):
            settings = " and ".join(
                f"{name}={machine.get_variable(name)}" for name in gpu.overrides
            )
            actual = gpu.hardware.stem if gpu.hardware else "the GPU"
            message = (
                f"Under {settings}, MIOpen takes {actual} for {gpu.effective.stem}, {conflict}."
            )
            yield DoctorFinding(
                ID, Severity.WARNING, message, commands.format_unset_command(gpu.overrides)
            )


def describe_override_conflict(inventory: Inventory, gpu: Gpu) -> str | None:
    """Return the harm that an override causes, or None if it works, as gfx1030 for gfx1031 does."""
    if not gpu.overrides:
        return None
    hardware, effective = gpu.hardware, gpu.effective
    if (
        hardware
        and _has_system_kdb(inventory, hardware)
        and not _has_system_kdb(inventory, effective)
    ):
        return f"so it misses the system KDB that is installed for {hardware.arch}"
    names = [
        name for database in inventory.databases if (name := parse_kdb_name(database.path.name))
    ]
    if names and not any(name.arch == effective.arch for name in names):
        other_archs = {
            name.arch for name in names if hardware is None or may_be_same_device(name, hardware)
        }
        if other_archs:
            return f"while the caches here are for {', '.join(sorted(other_archs))}"
    if hardware and not _is_same_family(hardware.arch, effective.arch):
        return "a processor of another family, whose code may not run on it"
    return None


def _has_system_kdb(inventory: Inventory, device: KdbName) -> bool:
    system_directories = (
        directory for directory in inventory.folders if directory.kind is CacheKind.SYSTEM
    )
    return any(find_system_kdbs(device, directory) for directory in system_directories)


def _is_same_family(first: str, second: str) -> bool:
    """Return whether two processors run the same generic code. An unknown processor matches any."""
    if first == second or first not in PROCESSORS or second not in PROCESSORS:
        return True
    family = PROCESSORS[first].generic
    return family is not None and family == PROCESSORS[second].generic
