"""Find the MIOpen install on this machine that wrote the log."""

from kdbcheck.check.host.installed import InstalledHosts
from kdbcheck.check.host.model import Host
from kdbcheck.rocm import machine
from kdbcheck.rocm.installs import add_library_versions, find_installs
from kdbcheck.support.cache import Cache


def find_installed_host(logged_version: str, cache: Cache) -> Host | None:
    """Return the installed library with exactly `logged_version`, including the build tag."""
    installs = add_library_versions(find_installs(machine.get_local_machine())[0])
    matching_installs = [
        install
        for install in installs
        if install.library and _split_version(install.miopen) == _split_version(logged_version)
    ]
    host = InstalledHosts(cache).get_shared_host(matching_installs) if matching_installs else None
    return host if host and host.library else None


def _split_version(version: str | None) -> list[str]:
    # Some releases log their minor number with two digits.
    parts = (version or "").rstrip(".").split(".", 3)
    return [part.lstrip("0") for part in parts[:3]] + parts[3:]
