"""Solver, kernel and library names that triage recognises. No other triage module has any."""

from typing import NamedTuple

from kdbcheck.tools.operations.model import Direction

# A regex for the names of MIOpen's slow reference solvers.
REFERENCE_SOLVER = "Naive"

# Cached kernels are looked up by unmangled, unqualified names, so kernels that match these prefixes
# are not from the cache.
FOREIGN_KERNELS = {
    "rocBLAS or hipBLASLt": "(?:Custom_)?Cijk_",
    "Triton": "triton_",
    "RCCL": "[nr]ccl",
    "the HIP runtime": "__amd_rocclr_",
    "a C++ library such as PyTorch or Composable Kernel": "_Z|.*(?:::|[<(])",
}

# Libraries that are on the stack of every crash, and so do not indicate its location.
SYSTEM_LIBRARIES = r"(?i)(?:libc|libpthread|libstdc\+\+|ucrtbase|kernel32|kernelbase|ntdll)[.-]"


class PlaneGrid(NamedTuple):
    """The grid of a solver that launches one workgroup for each plane that it writes."""

    solver: str
    channels: str  # the convolution's field that counts the planes of one sample
    flag: str  # the driver's letter for that field
    work_group: int


PLANE_GRIDS = {
    Direction.FORWARD: PlaneGrid("ConvDirectNaiveConvFwd", "out_channels", "k", 256),
    Direction.BACKWARD_DATA: PlaneGrid("ConvDirectNaiveConvBwd", "in_channels", "c", 256),
}
