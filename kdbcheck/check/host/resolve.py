"""Resolve each kind of host specification to a `Host`."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from kdbcheck.check.host.model import Host
from kdbcheck.check.host.request import HostRequest
from kdbcheck.model.contract import bundled
from kdbcheck.model.contract.json.document import load_contract
from kdbcheck.model.contract.model import Contract
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError

_COMPARISON_NOTE = "Rows were compared with the kernel source that the library embeds"
_KERNELS_ONLY_NOTE = f"{_COMPARISON_NOTE}. The invoker was not read."
_WITH_RELEASE_NOTE = (
    f"{_COMPARISON_NOTE}, and with the launches of its release. The library's own invoker "
    f"was not read."
)


def resolve_host(request: HostRequest, cache: Cache) -> Host | None:
    """Load the host that `request` specifies, or return None if it specifies none."""
    if request.source is not None:
        return load_source_host(request.source, request.rev, cache)
    if request.contract is not None:
        return _load_contract_host(request.contract)
    if request.rocm is not None:
        return load_rocm_host(request.rocm)
    if request.library is not None:
        return load_library_host(request.library, cache)
    return None


def require_contract(request: HostRequest, cache: Cache) -> tuple[Contract, str]:
    """Return the host's contract and description, for a command that needs a contract."""
    host = resolve_host(request, cache)
    if host is None:
        raise KdbcheckError(
            "no host was given",
            "Add --source DIR, --library PATH, --contract FILE or --rocm VERSION",
        )
    if host.contract is None:
        raise KdbcheckError(f"no contract is bundled for {host.description}", host.next_step)
    return host.contract, host.description


def resolve_built_from(request: HostRequest, revision: str | None, cache: Cache) -> Host | None:
    """Load the source at `revision`, the value of `--built-from`; None if it is not set."""
    if revision is None:
        return None
    if request.source is None:
        raise KdbcheckError(
            "--built-from names a revision of --source, which is missing",
            "Add --source with a git checkout or git directory of MIOpen",
        )
    return load_source_host(request.source, revision, cache)


def load_source_host(directory: Path, revision: str | None, cache: Cache) -> Host:
    from kdbcheck.source.repository.tree import open_tree

    tree = open_tree(directory, revision)
    # The C++ parser is slow to import, and the other kinds of host do not need it.
    from kdbcheck.source.extract import extract_contract

    revision_suffix = "" if revision is None else f" at {revision}"
    contract = extract_contract(tree, cache)
    return Host(
        contract, f"the source {directory}{revision_suffix}", source=directory, revision=revision
    )


def _load_contract_host(path: Path) -> Host:
    contract = load_contract(path)
    if contract.excerpt is not None:
        # A row's other kernels would appear never to be launched, and would pass unchecked.
        raise KdbcheckError(
            f"the contract {path} is an excerpt, with only the launches of {contract.excerpt}",
            "Make it again without --kernel",
        )
    if contract.kernels_only:
        return Host(
            contract, f"the contract {path}", notes=(_KERNELS_ONLY_NOTE,), embedded=contract
        )
    return Host(contract, f"the contract {path}")


def load_library_host(path: Path, cache: Cache) -> Host:
    """Load the library at `path`, or the only one in that directory.

    No kernel file is parsed yet.
    """
    from kdbcheck.rocm.library.read import open_library
    from kdbcheck.source.kernels.embedded import EmbeddedKernelFiles, EmbeddedTree

    library = open_library(find_single_library(path) if os.path.isdir(path) else path, cache)
    version = library.version and ".".join(library.version.split(".")[:3])
    contract = Contract(
        kernel_files=EmbeddedKernelFiles(EmbeddedTree(library.names, library.read), cache),
        miopen_version=version,
        kernels_only=True,
        kernel_files_complete=library.complete,
    )
    description = f"the library {library.path}" + (f" (MIOpen {version})" if version else "")
    return Host(
        contract, description, notes=(_KERNELS_ONLY_NOTE,), embedded=contract, library=library
    )


def combine_with_release(library: Host, release: Host) -> Host:
    """Return a host that checks rows against `library` and any bundled contract of `release`."""
    if release.contract is None:
        return replace(library, rocm=release.rocm)
    return replace(
        release,
        description=f"{library.description} and {release.description}",
        notes=(_WITH_RELEASE_NOTE, *release.notes),
        embedded=library.embedded,
        library=library.library,
    )


def find_single_library(directory: Path) -> Path:
    from kdbcheck.rocm.installs import find_libraries_in_directory

    libraries = find_libraries_in_directory(directory)
    if not libraries:
        raise KdbcheckError(
            f"no libMIOpen.so or MIOpen.dll was found in {directory}",
            "Give --library the file itself, a ROCm prefix or a Python environment",
        )
    if len(libraries) > 1:
        raise KdbcheckError(
            f"{directory} holds {len(libraries)} MIOpen libraries: "
            f"{', '.join(map(str, libraries))}",
            "Give --library one of them",
        )
    return libraries[0]


def load_release_host(release: bundled.Release) -> Host:
    return Host(bundled.load_release(release), f"ROCm {release.rocm}", rocm=release.rocm)


def load_rocm_host(version: str) -> Host:
    """Load the host of ROCm `version`.

    A version that is not bundled gets no contract, rather than that of the nearest release.
    """
    if release := bundled.find_release(version):
        return load_release_host(release)
    rocm = ".".join(map(str, bundled.parse_rocm_version(version))) + bundled.get_prerelease(version)
    return Host(None, f"ROCm {rocm}", rocm=rocm, next_step=bundled.suggest_contract_source(version))


def load_miopen_host(version: str, installed: Collection[str] = ()) -> Host:
    """Load the host of MIOpen `version`, which several ROCm releases may share.

    `installed` are the ROCm versions on the machine, which break a tie. If several contracts
    remain, the host has none.
    """
    candidates = bundled.find_releases_by_miopen_version(version)
    if not candidates:
        next_step = (
            "Give --library that version's libMIOpen, or the ROCm prefix or Python environment "
            "that holds it; or give --source its source"
        )
        return Host(None, f"MIOpen {version}", next_step=next_step)
    installed_releases = {bundled.find_release(rocm) for rocm in installed}
    candidates = (
        tuple(release for release in candidates if release in installed_releases) or candidates
    )
    if len({release.file for release in candidates}) == 1:
        return load_release_host(candidates[-1])
    next_step = (
        f"It is part of ROCm {', '.join(release.rocm for release in candidates)}, whose contracts "
        "differ. Pass one of them as --rocm, or its libMIOpen as --library"
    )
    return Host(None, f"MIOpen {version}", next_step=next_step)
