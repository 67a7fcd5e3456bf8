"""Read the versions of an install, and match user cache version directories to installs."""

import re
from pathlib import Path

from kdbcheck.model.contract.bundled import list_releases
from kdbcheck.rocm.machine import glob_sorted, resolve_path
from kdbcheck.rocm.model import Install
from kdbcheck.support.textfile import read_small_text

VERSION_DIRECTORY = re.compile(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})(?:\.(.*))?", re.ASCII | re.DOTALL)
_ROCM_VERSION = re.compile(r"\s*(\d{1,4}\.\d{1,4}\.\d{1,4})")
# /opt/rocm-6.2.0, /opt/rocm/core-7.13, and Nix's and Spack's directories.
_ROCM_DIRECTORY = re.compile(
    r"(?:rocm|\w{32}-miopen(?:-hip)?|miopen-hip|core(?=-\d+\.\d+$))"
    r"-(\d{1,4}\.\d{1,4}\.\d{1,4}|(?<=core-)\d{1,4}\.\d{1,4})"
)
_PRERELEASE = r"(?:(?:a|rc|\.dev)\d+)?"
_WHEEL_RECORD = re.compile(rf"[^-]+-(\d{{1,4}}\.\d{{1,4}}\.\d{{1,4}}{_PRERELEASE})")
_DEBIAN_PACKAGE = re.compile(
    r"(?m)^Package: libmiopen\d+\nStatus: \w+ ok installed\n(?:.+\n)*?"
    r"Version: (?:\d+:)?(\d{1,4}\.\d{1,4}\.\d{1,4})"
)
_VERSION_MACRO = re.compile(r"(?m)^#define +MIOPEN_VERSION_(\w+)[ \t]+(\S+)")
_ASSIGNMENT = re.compile(r"""(?m)^(\w+)[^=\n]*= *['"]([^'"\n]+)['"]""")


def read_rocm_version(root: Path) -> str | None:
    """Return the ROCm release that is installed in `root`, such as /opt/rocm."""
    if recorded := _ROCM_VERSION.match(read_small_text(root / ".info" / "version")):
        return recorded[1]
    name_match = _ROCM_DIRECTORY.match(resolve_path(root).name)
    return name_match[1] if name_match else None


def read_wheel_version(package: Path) -> str | None:
    """Return the release of the TheRock wheel `package`, from the name of its dist-info."""
    name = package.name.lstrip("_").lower()
    records = (path.name.lower() for path in glob_sorted(package.parent, "rocm_sdk_*.dist-info"))
    matches = (_WHEEL_RECORD.match(record) for record in records if record.startswith(f"{name}-"))
    return next((match[1] for match in matches if match), None)


def read_debian_version(root: Path) -> str | None:
    """Return the ROCm release of the MIOpen package in `root`, a Debian or Ubuntu file system."""
    package = _DEBIAN_PACKAGE.search(read_small_text(root / "var/lib/dpkg/status"))
    return package[1] if package else None


def read_miopen_version(prefix: Path) -> str | None:
    """Read the installed header's version, formatted as a user cache's name: 3.2.0.<tweak>."""
    parts = dict(
        _VERSION_MACRO.findall(read_small_text(prefix / "include" / "miopen" / "version.h"))
    )
    numbers = [parts.get(name, "") for name in ("MAJOR", "MINOR", "PATCH")]
    if not all(re.fullmatch("[0-9]{1,9}", number) for number in numbers):
        return None
    version = ".".join(str(int(number)) for number in numbers)
    return f"{version}.{parts['TWEAK']}" if "TWEAK" in parts else version


def read_torch_versions(package: Path) -> tuple[str | None, str | None]:
    """Return the versions of the PyTorch in `package` and of its ROCm, without importing it."""
    values = dict(_ASSIGNMENT.findall(read_small_text(package / "version.py")))
    torch = values.get("__version__")
    rocm = (
        re.match(r"(\d{1,4}\.\d{1,4}(?:\.\d{1,4})?)", values.get("rocm", ""))
        or re.search(r"\+rocm(\d{1,4}\.\d{1,4}(?:\.\d{1,4})?)", torch or "")
        # Its third component is a build number.
        or re.match(r"(\d{1,4}\.\d{1,4})", values.get("hip", ""))
    )
    return torch, rocm[1] if rocm else None


def parse_rocm_series(rocm: str | None) -> tuple[int, int] | None:
    match = re.match(r"(\d{1,9})\.(\d{1,9})", rocm or "")
    return (int(match[1]), int(match[2])) if match else None


def is_older_than(rocm: str | None, series: tuple[int, int]) -> bool:
    """Return whether release `rocm` is known to be older than `series`, such as (5, 7)."""
    return (parse_rocm_series(rocm) or series) < series


def may_own_directory(install: Install, directory_name: str) -> bool:
    """Return whether a version directory may belong to `install`.

    The result is true unless `directory_name` is known to belong to another version.
    """
    directory_version = _split_version(directory_name)
    if directory_version is None:
        return True
    numbers, build = directory_version
    if install_version := _split_version(install.miopen):
        return install_version[0] == numbers and (
            None in (install_version[1], build) or install_version[1] == build
        )
    series = parse_rocm_series(install.rocm)
    if series is None:
        return True
    # MIOpen's version is constant within a ROCm series, and never decreases.
    release_versions = [
        (release_series, version[0])
        for release in list_releases()
        if (release_series := parse_rocm_series(release.rocm))
        and (version := _split_version(release.miopen))
    ]
    return not any(
        (release_series <= series and numbers < release_numbers)
        or (release_series >= series and numbers > release_numbers)
        for release_series, release_numbers in release_versions
    )


def _split_version(version: str | None) -> tuple[tuple[int, ...], str | None] | None:
    """Return the numbers of `version` and its fourth part, which may be empty or None (unknown)."""
    match = VERSION_DIRECTORY.fullmatch(version or "")
    return (tuple(map(int, match.group(1, 2, 3))), match[4]) if match else None
