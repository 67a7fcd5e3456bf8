"""Provide a host's kernel sources to the compiler."""

from pathlib import Path

from kdbcheck.check.host.model import Host
from kdbcheck.rocm.compiler.staging import BuildSources
from kdbcheck.rocm.install_layouts import identify_install
from kdbcheck.rocm.library.linkage import uses_comgr
from kdbcheck.rocm.library.model import Library
from kdbcheck.source.kernels.files import KernelSources
from kdbcheck.source.repository.tree import open_tree
from kdbcheck.source.repository.vendored import read_vendored_hip_headers
from kdbcheck.support.errors import KdbcheckError


def require_sources(host: Host | None) -> Host:
    """Return `host`, or raise `KdbcheckError` if it has no kernel sources to compile."""
    if host and host.has_sources:
        return host
    cause = f"{host.description} holds no kernel source" if host else "no host was given or found"
    raise KdbcheckError(
        f"there is nothing to compile: {cause}",
        "Give --source with a checkout of that MIOpen, or --library with its libMIOpen.so",
    )


def open_host_sources(host: Host) -> BuildSources:
    if host.library:
        return _open_library_sources(host.library)
    assert host.source is not None
    return _open_tree_sources(host.source, host.revision)


def _open_library_sources(library: Library) -> BuildSources:
    return BuildSources(
        locate=lambda name, _includer: name if name in library.names else None,
        read=lambda names: ((name, library.read(name)) for name in names),
        rocm=identify_install(library.path).core,
        library=library.path,
        uses_comgr=uses_comgr(library.path),
    )


def _open_tree_sources(directory: Path, revision: str | None) -> BuildSources:
    tree = open_tree(directory, revision)
    files = KernelSources(tree)
    kernels = files.group_kernel_paths()

    def locate_file(name: str, includer: str) -> str | None:
        if includer:
            return files.resolve_include(name, includer)
        # If two files have the same name, it is unknown which one a build embeds.
        return kernels[name][0] if len(kernels.get(name, ())) == 1 else None

    headers = read_vendored_hip_headers(directory, revision, tree.prefix)
    return BuildSources(locate_file, tree.read_bytes, hip_headers=headers)
