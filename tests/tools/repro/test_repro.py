"""The `repro` command. Its scripts run in real PyTorch, which records the operations they call."""

import json
import os
import runpy
import shlex
import subprocess
import sys

import jsonschema
import pytest

from kdbcheck.support.resources import get_schemas_directory
from kdbcheck.tools.operations.findkey import parse_find_key
from kdbcheck.tools.repro.workload import read_workload
from tests.helpers import logs
from tests.helpers.tools import require_module

SCHEMA = json.loads((get_schemas_directory() / "repro.schema.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore:Failed to initialize NumPy")


@pytest.fixture
def torch():
    return require_module("torch")


@pytest.fixture
def script(kdbcheck, tmp_path):
    def write_script(*arguments):
        result = kdbcheck("repro", *arguments)
        assert result.exit_code == 0, result.stderr
        path = tmp_path / "repro.py"
        path.write_text(result.stdout)
        return path

    return write_script


@pytest.fixture
def calls(script, torch, monkeypatch):
    """Return the convolutions, products and batch norms that a script runs, with arguments."""
    from torch.utils._python_dispatch import TorchDispatchMode

    recorded_calls = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            name = function.overloadpacket.__name__
            if "convolution" in name or "batch_norm" in name or name in ("mm", "bmm", "addmm"):
                recorded_calls.append((name, arguments))
            return function(*arguments, **(keywords or {}))

    def record_calls(*arguments):
        path = script(*arguments)
        monkeypatch.setattr(sys, "argv", [str(path), "--device", "cpu"])
        with Recorder(), torch.backends.mkldnn.flags(enabled=True, allow_tf32=None):
            runpy.run_path(str(path), run_name="__main__")
        return recorded_calls

    return record_calls


def run_isolated(path, *options, **environment):
    command = [sys.executable, "-I", path, *options]
    return subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, **environment}
    )


def test_repro_script_passes_every_key_field_to_pytorch(calls, torch):
    key = "6-10-10-3x2-4-20-31-5-1x0-2x3-1x2-0-NHWC-NHWC-NHWC-BF16-W_g2"
    (_, forward), (name, backward) = calls(key)
    x, w, *rest = forward
    assert (x.shape, w.shape, x.dtype) == ((5, 4, 20, 31), (6, 2, 3, 2), torch.bfloat16)
    assert x.is_contiguous(memory_format=torch.channels_last)
    assert rest == [None, [2, 3], [1, 0], [1, 2], False, [0, 0], 2]
    assert (name, backward[0].shape) == ("convolution_backward", (5, 6, 10, 10))
    assert backward[-1] == [False, True, False]


@pytest.mark.parametrize(
    ("problem", "output", "gradients"),
    [
        (
            "6-3-10-10-4x3x2-4-9-20-31-5-3x1x0-2x2x3-3x1x2-0-NDHWC-NDHWC-NDHWC-FP16-B",
            (5, 6, 3, 10, 10),
            [True, False, False],
        ),
        (logs.ASYMMETRIC_KEY, (1, 1, 8, 8), [False, True, False]),
        ("3-1-1-3x3-4-2-2-2-0x0-2x2-1x1-0-NCHW-FP64-B", (2, 3, 1, 1), [True, False, False]),
        (
            "conv -n 1 -c 4 -H 5 -W 5 -k 6 -u 2 -v 2 -Y 1 -g 2 -m trans -b 1 -F 4",
            (1, 6, 12, 11),
            [False, True, True],
        ),
        (
            "benchdnn --deconv --dir=BWD_D mb1_ic2oc3_ih4oh7kh3sh2ph0",
            (1, 3, 7, 7),
            [True, False, False],
        ),
    ],
)
def test_repro_script_backward_problem_requests_expected_gradients(
    calls, problem, output, gradients
):
    name, arguments = calls(problem)[-1]
    assert (name, arguments[-1]) == ("convolution_backward", gradients)
    cropped = problem.startswith("benchdnn")
    assert arguments[0].shape == ((1, 3, 9, 9) if cropped else output)


@pytest.mark.parametrize(
    ("problem", "names"),
    [
        (
            "bnormfp16 -n 2 -c 3 -H 4 -W 4 -m 1 --forw 0 -b 1",
            ["native_batch_norm", "native_batch_norm_backward"],
        ),
        ("bnorm -n 2 -c 3 -D 2 -H 4 -W 4 -m 0 --forw 2", ["native_batch_norm"]),
        ("2x3x4:2x4x5", ["bmm"]),
        ("benchdnn --ip --dir=BWD_WB mb2ic3ih2iw2oc5", ["addmm", "mm"]),
    ],
)
def test_repro_script_non_convolution_calls_expected_operators(calls, problem, names):
    assert [name for name, _ in calls(problem)] == names


def test_repro_script_onednn_crash_includes_preceding_matmul(calls, torch, tmp_path):
    recorded_calls = calls(logs.write_log(tmp_path / "crash.log", logs.make_onednn_crash()))
    assert [name for name, _ in recorded_calls] == ["mm", "convolution", "convolution_backward"]
    left, right = recorded_calls[0][1]
    assert (left.shape, right.shape, left.dtype) == ((1, 1024), (1024, 1024), torch.float16)
    assert (recorded_calls[1][1][0].shape, recorded_calls[1][1][0].dtype) == (
        (1, 64, 256, 256),
        torch.float64,
    )
    assert recorded_calls[2][1][-1] == [True, False, False]
    text = (tmp_path / "repro.py").read_text()
    assert 'default="xpu"' in text
    assert "torch.backends.mkldnn.deterministic = True" in text


def test_repro_script_replays_miopen_log_in_order_until_fault(calls, tmp_path):
    first, second = "conv -n 1 -c 2 -k 3", "conv -n 1 -c 3 -k 4"
    lines = [f"{first} -F 1", f"{second} -F 1", f"{second} -F 2", f"{first} -F 4"]
    log = [
        *map(logs.format_command, lines),
        logs.ACCESS_FAULT,
        logs.format_command("conv -n 9 -F 1"),
    ]
    recorded_calls = calls(logs.write_log(tmp_path / "crash.log", log))
    assert [(name[12:], arguments[0].shape[1]) for name, arguments in recorded_calls] == [
        ("", 2),
        ("", 3),
        ("backward", 4),
        ("backward", 3),
    ]


def test_repro_script_makes_real_onednn_log_same_problem(script, torch, tmp_path):
    key = "12-5-8-3x2-8-9-10-2-1x0-2x1-1x2-0-NHWC-NHWC-NHWC-FP32-B_g2"
    result = run_isolated(script(key), "--device", "cpu", ONEDNN_VERBOSE="all")
    assert result.stdout.endswith("finished on cpu without a fault\n"), result.stderr
    if "onednn_verbose" not in result.stdout:
        pytest.skip("this PyTorch does not run convolutions through oneDNN")
    workload = read_workload(str(logs.write_log(tmp_path / "run.log", [result.stdout])))
    assert workload.operations[-1] == parse_find_key(key)


def test_repro_script_applies_settings_and_rejects_absent_device(script, torch, tmp_path):
    lines = [
        "$ HSA_OVERRIDE_GFX_VERSION=10.3.0 python train.py",
        logs.format_info("GetFindModeValueImpl", "MIOPEN_FIND_MODE = NORMAL(1)", "Info"),
        "MIOpen(HIP): \texhaustiveSearch = 1",
        "torch.backends.cudnn.deterministic = True",
        logs.format_command("conv -n 1 -F 1 -S 0"),
    ]
    path = script(logs.write_log(tmp_path / "run.log", lines))
    flags = ("cudnn.benchmark", "cudnn.deterministic", "miopen.immediate")
    report = ", ".join(f"torch.backends.{flag}" for flag in flags)
    path.write_text(f"{path.read_text()}print({report}, os.environ['MIOPEN_FIND_MODE'])\n")
    assert run_isolated(path, "--device", "cpu").stdout.endswith("True True True 1\n")
    no_device_result = run_isolated(path, "--device", "xpu", ZE_AFFINITY_MASK="99")
    assert (no_device_result.returncode, "no xpu device" in no_device_result.stderr) == (2, True)


def test_repro_json_lists_operations_and_matches_schema(kdbcheck, tmp_path):
    lines = [
        logs.format_command("bnorm -n 2 -m 1 --forw 1"),
        logs.format_command("pool -m max"),
        logs.format_matmul("exec"),
        logs.format_key(logs.ASYMMETRIC_KEY),
        logs.ACCESS_FAULT,
    ]
    log = logs.write_log(tmp_path / "crash.log", lines)
    document = json.loads(kdbcheck("repro", log, "--as", "json").stdout)
    jsonschema.validate(document, SCHEMA)
    operations = document["operations"]
    assert [operation["kind"] for operation in operations] == [
        "batch_norm",
        "other",
        "matmul",
        "convolution",
    ]
    assert (operations[-1]["padding"], operations[-1]["end_padding"]) == ([0, 0], [1, 1])
    assert document["ends_in_fault"]
    last_only = json.loads(kdbcheck("repro", log, "--as", "json", "--before", "0").stdout)
    assert last_only["operations"] == operations[-1:]


def test_repro_benchdnn_keeps_logged_onednn_attributes(kdbcheck):
    result = kdbcheck("repro", "-", "--as", "benchdnn", input="\n".join(logs.make_onednn_crash()))
    matmul, _, backward = result.stdout.splitlines()
    assert matmul == (
        "benchdnn --matmul --engine=gpu:0 --dt=f16:f16:f16 --stag=ab --wtag=ab --dtag=ab "
        "--attr-scratchpad=user 1x1024:1024x1024"
    )
    assert "--conv --engine=gpu:0 --dir=BWD_D --dt=f64:f64:f64" in backward
    assert backward.endswith(f"--attr-deterministic=true {logs.DESCRIPTOR}")


@pytest.mark.parametrize("problem", [logs.FP16_FORWARD_KEY, logs.FP16_FORWARD, logs.DESCRIPTOR])
def test_repro_problem_on_stdin_equals_argument(kdbcheck, problem):
    piped = kdbcheck("repro", "-", input=problem)
    assert (piped.exit_code, piped.stdout) == (0, kdbcheck("repro", problem).stdout)


def test_repro_unquoted_driver_command_is_accepted(kdbcheck):
    result = kdbcheck("repro", "./bin/MIOpenDriver", *logs.FP16_FORWARD.split(), "--as", "driver")
    assert result.stdout == f"MIOpenDriver {logs.FP16_FORWARD}\n"


def test_repro_inexpressible_operation_is_reported(kdbcheck, tmp_path):
    result = kdbcheck("repro", "convint8 -F 1")
    assert (result.exit_code, result.stdout, "INT8" in result.stderr) == (2, "", True)
    log = logs.write_log(
        tmp_path / "log",
        [logs.format_command("conv -F 1"), logs.format_command("pool -m max"), logs.APERTURE],
    )
    assert "The failing operation is left out: MIOpenDriver pool" in kdbcheck("repro", log).stderr
    assert "pads both ends alike" in kdbcheck("repro", logs.ASYMMETRIC_KEY, "--as", "driver").stderr
    empty = kdbcheck("repro", "-", input=logs.APERTURE)
    assert (empty.exit_code, "MIOPEN_ENABLE_LOGGING_CMD=1" in empty.stderr) == (2, True)


def test_repro_shell_metacharacters_in_log_are_escaped(kdbcheck):
    unsafe_text = "$(x);'\"<y>"
    line = logs.format_matmul("exec").replace(
        "attr-scratchpad:user", f"attr-post-ops:{unsafe_text}"
    )
    assert f"--attr-post-ops={unsafe_text}" in shlex.split(
        kdbcheck("repro", line, "--as", "benchdnn").stdout
    )
    assert "$(x)" not in kdbcheck("repro", line.replace("jit:gemm", unsafe_text)).stdout
