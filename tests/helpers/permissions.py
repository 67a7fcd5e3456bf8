"""File permissions that also apply to root, the user in most CI containers."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

_CAPABILITY_VERSION_3 = 0x20080522
_DAC_OVERRIDE_AND_READ_SEARCH = 0b110


@contextlib.contextmanager
def restrict_permissions(path: Path, mode: int = 0) -> Iterator[None]:
    """Set the mode of `path`, and enforce it for the calling thread even if it is root."""
    if sys.platform == "win32" or (os.geteuid() == 0 and sys.platform != "linux"):
        pytest.skip("permissions cannot be denied here")
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(path.chmod, path.stat().st_mode)
        path.chmod(mode)
        if os.geteuid() == 0:
            libc = ctypes.CDLL(None)
            header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
            capabilities = (ctypes.c_uint32 * 6)()
            assert libc.capget(header, capabilities) == 0
            reduced_capabilities = (ctypes.c_uint32 * 6)(
                capabilities[0] & ~_DAC_OVERRIDE_AND_READ_SEARCH, *capabilities[1:]
            )
            assert libc.capset(header, reduced_capabilities) == 0
            cleanup.callback(libc.capset, header, capabilities)
        yield
