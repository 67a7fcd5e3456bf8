"""The contracts of ROCm releases that ship with kdbcheck."""

import functools
import json
import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from kdbcheck.model.contract.json.bundle import load_bundle
from kdbcheck.model.contract.model import Contract
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.resources import get_schemas_directory
from kdbcheck.support.textfile import read_text

INDEX = "index.json"
OFFICIAL, MONOREPO = "ROCm/MIOpen", "ROCm/rocm-libraries"
FIRST_OF_THEROCK = (7, 9)
_FIRST_IN_MONOREPO = (7, 1)
# Text after the third number identifies a build: 6.2.0-66, 6.2.0.60200, 7.13.0a20260401.
_VERSION = re.compile(
    r"(?:(?:rocm|therock)[-_ ]?|v)?(\d{1,4})\.(\d{1,4})"
    r"(?:\.(\d{1,4})(?:[-.+]\d[\w.~+-]*|(?P<prerelease>(?:a|rc|\.dev)\d[\w.~+-]*))?)?",
    re.IGNORECASE,
)
_MIOPEN_VERSION = re.compile(r"(\d+\.\d+\.\d+)(?:\.(.*))?")
_COMMIT = re.compile(r"(?<![0-9a-f])[0-9a-f]{7,40}(?![0-9a-f])")


@dataclass(frozen=True)
class Release:
    """A ROCm release whose contract is bundled."""

    rocm: str
    miopen: str | None
    file: str  # shared by the releases whose contracts are equal
    commit: str = ""
    origin: str = OFFICIAL  # the GitHub repository whose tag it was derived from


def get_bundle_directory() -> Path:
    return get_schemas_directory() / "contracts"


def list_releases(directory: Path | None = None) -> tuple[Release, ...]:
    """List the bundled releases, oldest first."""
    index_path = (directory or get_bundle_directory()) / INDEX
    if not index_path.exists():
        return ()
    try:
        entries = json.loads(read_text(index_path, "index of bundled contracts"))["releases"]
        return msgspec.convert(entries, tuple[Release, ...])
    except (ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
        raise KdbcheckError(
            f"the index {index_path} is damaged", "Install kdbcheck again"
        ) from error


def parse_rocm_version(version: str) -> tuple[int, int, int]:
    """Parse a ROCm version. 6.2 is 6.2.0, as in the names of ROCm's own packages."""
    match = _VERSION.fullmatch(version.strip())
    if match is None:
        raise KdbcheckError(
            f"{version!r} is not a ROCm version",
            "Give one such as 6.2, 6.2.1, rocm-6.2.1 or therock-7.13",
        )
    return int(match[1]), int(match[2]), int(match[3] or 0)


def get_prerelease(version: str) -> str:
    """Return the suffix that marks a nightly build or a release candidate, such as `a20260401`."""
    match = _VERSION.fullmatch(version.strip())
    return (match and match["prerelease"]) or ""


def find_release(version: str, directory: Path | None = None) -> Release | None:
    """Find the exact release, never an adjacent one: one patch can change an argument list."""
    requested = parse_rocm_version(version)
    if get_prerelease(version):  # It was built from another commit than the release's tag.
        return None
    return next(
        (
            release
            for release in list_releases(directory)
            if parse_rocm_version(release.rocm) == requested
        ),
        None,
    )


def find_releases_by_miopen_version(
    version: str, directory: Path | None = None
) -> tuple[Release, ...]:
    """Return the releases of a MIOpen `version`. A commit in its fourth part selects one."""
    numbers, commits = _split_miopen_version(version)
    all_releases = list_releases(directory)
    matching = tuple(release for release in all_releases if numbers and release.miopen == numbers)
    # Releases after the last bundled one share its version, and an unknown commit may belong to one
    # of them.
    may_be_later = commits and all_releases[-1:] == matching[-1:]
    return find_releases_by_commit(version, directory) or (() if may_be_later else matching)


def find_releases_by_commit(version: str, directory: Path | None = None) -> tuple[Release, ...]:
    """Return the releases whose commit is in the fourth part of the MIOpen `version`."""
    numbers, commits = _split_miopen_version(version)
    return tuple(
        release
        for release in list_releases(directory)
        if release.miopen == numbers and release.commit.startswith(commits)
    )


def _split_miopen_version(version: str) -> tuple[str, tuple[str, ...]]:
    match = _MIOPEN_VERSION.fullmatch(version.strip())
    return (match[1], tuple(_COMMIT.findall(match[2] or ""))) if match else ("", ())


def load_release(release: Release, directory: Path | None = None) -> Contract:
    return _load_bundle_cached((directory or get_bundle_directory()) / release.file)


def suggest_contract_source(version: str) -> str:
    """Return the next step for a ROCm `version` that has no bundled contract."""
    numbers = parse_rocm_version(version)
    tag = "rocm-{}.{}.{}".format(*numbers)
    if numbers >= FIRST_OF_THEROCK:
        tag = "therock-" + ".".join(map(str, numbers if numbers[2] else numbers[:2]))
    if get_prerelease(version):
        tag = "ITS_COMMIT"
    return (
        "Give --library its libMIOpen, or the folder of its install. Or clone "
        f"{MONOREPO if numbers >= _FIRST_IN_MONOREPO else OFFICIAL}, and give "
        f"`--source CLONE --rev {tag}`"
    )


# A scan against every release loads them in sequence, so few need to stay in memory.
_load_bundle_cached = functools.lru_cache(maxsize=4)(load_bundle)
