"""Generate a standalone PyTorch script.

The only log text that enters the script is settings, as string literals.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kdbcheck.support.grouping import group_by
from kdbcheck.tools.operations.model import (
    Convolution,
    Direction,
    EnvironmentSetting,
    InexpressibleError,
    Matmul,
    Operation,
    Rendering,
    UnmodelledOperation,
    Workload,
)
from kdbcheck.tools.operations.pytorch_layers import (
    LayerCode,
    ModelledOperation,
    describe_torch_differences,
    generate_layer_code,
    validate_torch_support,
)
from kdbcheck.tools.operations.text import describe_operation

_SCRIPT_TEMPLATE = '''\
"""Runs again what a log or a problem description holds. Written by `kdbcheck repro`."""

import argparse
import os

{environment}import torch
import torch.nn.functional as F

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", default="{device}", help="cuda (on ROCm too), xpu or cpu")
device = torch.device(parser.parse_args().device)
backend = getattr(torch, device.type)
if not backend.is_available():
    parser.error(f"PyTorch has no {{device.type}} device here; choose another with --device")
torch.manual_seed(0)
{flags}

def start(step):
    """Wait for the last step, so that a fault is printed under the step that caused it."""
    backend.synchronize(device)
    print(step, flush=True)

{steps}

start(f"finished on {{device}} without a fault")
'''


def render_pytorch_step(operation: Operation) -> Rendering:
    """Return the description that the script prints for `operation`.

    Raise `InexpressibleError` if PyTorch cannot run it.
    """
    if isinstance(operation, UnmodelledOperation):
        raise InexpressibleError("it has no PyTorch form here")
    validate_torch_support(operation)
    return Rendering(describe_operation(operation), tuple(describe_torch_differences(operation)))


def generate_pytorch_script(workload: Workload) -> str:
    operations = [
        operation
        for operation in workload.operations
        if not isinstance(operation, UnmodelledOperation)
    ]
    settings = dict.fromkeys([*workload.settings, *_infer_settings(operations)])
    environment = [
        f"os.environ.setdefault({setting.name!a}, {setting.value!a})\n"
        for setting in settings
        if isinstance(setting.value, str)
    ]
    flags = [
        f"torch.backends.{setting.name} = {setting.value}\n"
        for setting in settings
        if isinstance(setting.value, bool)
    ]
    script = _SCRIPT_TEMPLATE.format(
        environment="".join(environment) + "\n" * bool(environment),
        device=_select_device(operations[-1]),
        flags="".join(flags),
        steps="\n".join(_generate_steps(operations)),
    )
    if not environment:
        script = script.replace("import os\n", "", 1)
    return script


def _select_device(operation: Operation) -> str:
    primitive = operation.origin.primitive
    if primitive is None:
        return "cuda"
    return "xpu" if primitive.engine.startswith("gpu") else "cpu"


def _infer_settings(operations: Sequence[ModelledOperation]) -> Iterator[EnvironmentSetting]:
    for operation in operations:
        primitive = operation.origin.primitive
        attributes = primitive.attributes if primitive else ""
        if re.search("attr-deterministic:(?:true|1)", attributes):
            yield EnvironmentSetting("mkldnn.deterministic", True)
        if isinstance(operation, Convolution) and operation.deterministic:
            yield EnvironmentSetting("cudnn.deterministic", True)
        if isinstance(operation, Convolution) and operation.tf32:
            yield EnvironmentSetting("MIOPEN_TF32_OVERRIDE", "1")
        if "attr-fpmath:tf32" in attributes:
            yield EnvironmentSetting("mkldnn.allow_tf32", True)
        argv = operation.origin.driver_flags
        flags = dict(zip(argv[::2], argv[1::2], strict=True))
        if not flags.get("-S", flags.get("--solution", "-1")).startswith("-"):
            yield EnvironmentSetting("miopen.immediate", True)
        if flags.get("-s", flags.get("--search")) == "1" and isinstance(operation, Convolution):
            yield EnvironmentSetting("cudnn.benchmark", True)


def _generate_steps(operations: Sequence[ModelledOperation]) -> Iterator[str]:
    """Yield the statements. A layer's passes share its tensors, as in the logged program."""
    operations_by_layer = group_by(operations, _get_layer_key)
    layers = {
        key: generate_layer_code(number, group)
        for number, (key, group) in enumerate(operations_by_layer.items(), 1)
    }
    started_layers = set()
    for number, operation in enumerate(operations, 1):
        key = _get_layer_key(operation)
        layer = layers[key]
        yield ""
        yield from _generate_start_call(f"step {number}: {describe_operation(operation)}")
        yield from _generate_step(layer, operation.direction, is_first=key not in started_layers)
        started_layers.add(key)


def _generate_step(layer: LayerCode, direction: Direction, is_first: bool) -> Iterator[str]:
    if is_first:
        yield from layer.setup
    if is_first or direction is Direction.FORWARD:
        yield from layer.forward
    if direction is not Direction.FORWARD:
        yield layer.backward[direction]


def _generate_start_call(message: str) -> Iterator[str]:
    lines = textwrap.wrap(message, 85, drop_whitespace=False, break_on_hyphens=False)
    if len(lines) == 1:
        yield f'start("{message}")'
    else:
        yield from ("start(", *(f'    "{line}"' for line in lines), ")")


def _get_layer_key(operation: ModelledOperation) -> ModelledOperation:
    # A backward-data operation never specifies the bias.
    if isinstance(operation, Convolution | Matmul):
        operation = replace(operation, bias=False)
    return replace(operation, direction=Direction.FORWARD)
