"""A job for fin, the program that compiles kernels for MIOpen's databases with no GPU."""

from typing import Any

from kdbcheck.model.kdb_name import KdbName
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.operations.driver_command import get_command_name, get_geometry
from kdbcheck.tools.operations.model import InexpressibleError
from kdbcheck.tools.regen.candidates import Candidate

_COMMANDS = ("conv", "convfp16", "convbfp16", "convint8")
_DEFAULT_DEPTH_FIELDS = {"in_d": 1, "fil_d": 1, "pad_d": 0, "conv_stride_d": 1, "dilation_d": 1}


def build_fin_job(candidate: Candidate, kdb_device: KdbName | None) -> dict[str, Any]:
    problem = candidate.problem
    command = get_command_name("conv", problem)
    if command not in _COMMANDS or any(problem.casts) or problem.tf32:
        raise InexpressibleError("fin takes no 8-bit floats, no casts and no math type")
    devices = [
        device for device in (kdb_device, candidate.device) if device and device.compute_units
    ]
    if not devices:
        raise KdbcheckError(
            "fin needs the GPU's number of compute units, which neither file's name gives",
            "Name the find-db as MIOpen does, such as gfx942130.HIP.fdb.txt for 304 units",
        )
    return {
        "steps": ["miopen_find_compile"],
        "arch": devices[0].arch,
        "num_cu": devices[0].compute_units,
        "solvers": list(candidate.solvers),
        "config": {
            "cmd": command,
            "direction": problem.direction.letter,
            "spatial_dim": len(problem.axes),
            **_DEFAULT_DEPTH_FIELDS,
            **get_geometry(problem),
            "group_count": problem.groups,
            # The current fin reads `mode`, and its sample inputs have `conv_mode`.
            "mode": "conv",
            "conv_mode": "conv",
            "pad_mode": "default",
            **dict(zip(("in_layout", "wei_layout", "out_layout"), problem.layouts, strict=True)),
        },
    }
