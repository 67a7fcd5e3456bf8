"""Render a workload in the requested format, with notes on what that format cannot express."""

import json
from dataclasses import replace

from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.escape import quote_shell_argument
from kdbcheck.tools.operations.benchdnn import render_benchdnn_command
from kdbcheck.tools.operations.driver_command import render_driver_command
from kdbcheck.tools.operations.json import serialize_workload
from kdbcheck.tools.operations.model import (
    EnvironmentSetting,
    InexpressibleError,
    Rendering,
    Workload,
)
from kdbcheck.tools.operations.pytorch import generate_pytorch_script, render_pytorch_step
from kdbcheck.tools.operations.text import describe_operation

_WRITERS = {
    "torch": render_pytorch_step,
    "driver": render_driver_command,
    "benchdnn": render_benchdnn_command,
}
_ONEDNN_VARIABLES = ("ONEDNN_", "DNNL_", "OMP_", "KMP_", "ZE_", "SYCL_", "ONEAPI_")


def render_workload(workload: Workload, output_format: str) -> Rendering:
    notes = [
        *workload.notes,
        *(note for operation in workload.operations for note in operation.origin.notes),
    ]
    if output_format == "json":
        notes = list(dict.fromkeys(notes))
        document = serialize_workload(replace(workload, notes=tuple(notes)))
        return Rendering(json.dumps(document, indent=2) + "\n", tuple(notes))
    kept, lines, reason = [], [], ""
    for number, operation in enumerate(workload.operations, 1):
        try:
            rendering = _WRITERS[output_format](operation)
        except InexpressibleError as error:
            reason = f"{describe_operation(operation)}: {error}"
            is_failing = workload.ends_in_fault and number == len(workload.operations)
            notes.append(
                f"{'The failing operation is left' if is_failing else 'Left'} out: {reason}."
            )
        else:
            kept.append(operation)
            lines.append(rendering.text)
            notes += rendering.notes
    if not kept:
        raise KdbcheckError(
            f"cannot write as {output_format}: {reason}",
            "Choose another format with --as, such as json",
        )
    notes += _describe_omitted_settings(workload, output_format)
    if output_format == "torch":
        text = generate_pytorch_script(replace(workload, operations=tuple(kept)))
    else:
        prefix = _format_environment(workload, output_format)
        text = "".join(f"{prefix}{line}\n" for line in lines)
    return Rendering(text, tuple(dict.fromkeys(notes)))


def _can_express_setting(output_format: str, setting: EnvironmentSetting) -> bool:
    """Return whether `output_format` can express `setting`.

    A command accepts only the environment variables of its own library.
    """
    is_onednn = setting.name.startswith(_ONEDNN_VARIABLES)
    is_own = isinstance(setting.value, str) and is_onednn == (output_format == "benchdnn")
    return output_format == "torch" or is_own


def _describe_omitted_settings(workload: Workload, output_format: str) -> list[str]:
    omitted = [
        f"{'torch.backends.' * isinstance(setting.value, bool)}{setting.name}={setting.value}"
        for setting in workload.settings
        if not _can_express_setting(output_format, setting)
    ]
    return [f"The commands leave out {', '.join(omitted)}."] if omitted else []


def _format_environment(workload: Workload, output_format: str) -> str:
    return "".join(
        f"{setting.name}={quote_shell_argument(str(setting.value))} "
        for setting in workload.settings
        if _can_express_setting(output_format, setting)
    )
