"""The AMD packages that provide system KDBs, according to MIOpen's packaging rules."""

import os

from kdbcheck.model.contract.bundled import FIRST_OF_THEROCK
from kdbcheck.model.kdb_name import KdbName
from kdbcheck.rocm.machine import Machine, glob_sorted
from kdbcheck.rocm.model import Install, Packaging
from kdbcheck.rocm.versions import is_older_than, parse_rocm_series
from kdbcheck.support.escape import format_shell_command
from kdbcheck.tools.doctor import commands

_ALWAYS_PUBLISHED = ("gfx900", "gfx906", "gfx908", "gfx90a", "gfx1030")
_WHEEL_SCRIPT = "install_kdb_files_for_pytorch_wheels.sh"
_WHEEL_SCRIPT_URL = f"https://raw.githubusercontent.com/wiki/ROCm/pytorch/files/{_WHEEL_SCRIPT}"
# A file that identifies the distribution, its install command and its reinstall command.
_PACKAGE_MANAGERS = (
    ("etc/redhat-release", "yum install", "yum reinstall"),
    ("etc/zypp", "zypper install", "zypper install --force"),
)
_APT = ("apt install", "apt install --reinstall")
_OTHER_DISTRIBUTIONS = ("etc/arch-release", "etc/gentoo-release", "etc/NIXOS", "etc/alpine-release")
_NO_PACKAGE_REASONS = {
    Packaging.THEROCK_PACKAGES: "Those that ship come with amdrocm-dnn, and no package adds more",
    Packaging.THEROCK_WHEELS: "Those that ship come with the ROCm wheels, and none adds more",
    Packaging.WINDOWS: "Those that ship for Windows come with the library",
    Packaging.DISTRIBUTION: "AMD's packages of KDBs are not for a distribution's own build",
    Packaging.NIX: "Those of a Nix package are chosen when it is built",
    Packaging.OTHER: "No package is known to add one to this install",
}


def is_published(device: KdbName, rocm: str | None) -> bool:
    if device.xnack:
        return False
    if device.arch == "gfx942":
        return not is_older_than(rocm, (6, 1)) and parse_rocm_series(rocm) != (6, 2)
    return device.arch in _ALWAYS_PUBLISHED


def explain_missing_package(machine: Machine, install: Install) -> str | None:
    """Return why no package adds a KDB to `install`, or None if AMD's KDB packages do."""
    packaging = install.packaging
    if packaging not in (Packaging.ROCM_PACKAGES, Packaging.PYTORCH_WHEEL):
        return _NO_PACKAGE_REASONS[packaging]
    if (parse_rocm_series(install.rocm) or (0, 0)) >= FIRST_OF_THEROCK:
        return "From ROCm 7.9 on, no package holds KDBs alone"
    is_other_distribution = any(
        os.path.exists(machine.root / marker) for marker in _OTHER_DISTRIBUTIONS
    )
    if packaging is Packaging.ROCM_PACKAGES and is_other_distribution:
        return "AMD's packages of KDBs are not made for this distribution"
    return None


def format_install_command(
    machine: Machine, install: Install, arch: str, reinstall: bool = False
) -> str:
    if install.packaging is Packaging.PYTORCH_WHEEL:
        version = [f"ROCM_VERSION={install.rocm}"] if parse_rocm_series(install.rocm) else []
        return commands.join_commands(
            format_shell_command(["wget", "-O", _WHEEL_SCRIPT, _WHEEL_SCRIPT_URL]),
            format_shell_command(["env", f"GFX_ARCH={arch}", *version, "bash", _WHEEL_SCRIPT]),
        )
    manager_commands = (
        manager for marker, *manager in _PACKAGE_MANAGERS if os.path.exists(machine.root / marker)
    )
    # Releases that are installed side by side come from packages with the version in the name.
    side_by_side = len(glob_sorted(machine.root / "opt", "rocm-*/.info")) > 1
    package = _get_package_name(arch, install.rocm) + ((install.rocm or "") if side_by_side else "")
    return f"sudo {next(manager_commands, _APT)[reinstall]} {format_shell_command([package])}"


def _get_package_name(arch: str, rocm: str | None) -> str:
    """Return the package name. Older releases have one per GPU size, which the wildcard covers."""
    if is_older_than(rocm, (5, 3)):
        return f"miopenkernels-{arch}-*"
    return f"miopen-hip-{arch}-*kdb" if is_older_than(rocm, (5, 7)) else f"miopen-hip-{arch}kdb"
