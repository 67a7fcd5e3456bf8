"""Every input option is preserved in each output format, or reported as omitted."""

import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.operations.model import Workload
from kdbcheck.tools.operations.text import describe_operation, parse_problem
from kdbcheck.tools.repro.render import render_workload
from kdbcheck.tools.repro.workload import read_workload
from tests.helpers import logs
from tests.tools.repro.test_repro import SCHEMA

SIZES = "mb2_ic8oc4_ih8oh8kh3sh1dh0ph1_iw8ow8kw3sw1dw0pw1"
BIASED = (
    "benchdnn --conv --engine=cpu --dir=FWD_D --dt=f32:f32:f32 --bia-dt=f32 --stag=acdb "
    f"--wtag=any --dtag=acdb {SIZES}"
)
BF16_LINE = (
    "onednn_verbose,v1,primitive,exec,gpu:0,convolution,jit:ir,forward_inference,"
    "src:bf16::blocked:acdb::f0 wei:bf16:a:blocked:ABcd16b16a::f0 bia:bf16:a:blocked:a::f0 "
    f"dst:bf16::blocked:acdb::f0,attr-scratchpad:user,alg:convolution_direct,{SIZES},0.1"
)
FORMATS = ("torch", "driver", "benchdnn", "json")


def render_reproducer(text, output_format):
    return render_workload(Workload(parse_problem(text)), output_format)


@pytest.fixture
def repro(kdbcheck):
    def run_repro(log, output):
        result = kdbcheck("repro", "-", "--as", output, input=log)
        assert result.exit_code == 0, result.stderr
        if output != "json":
            return result.stdout
        jsonschema.validate(document := json.loads(result.stdout), SCHEMA)
        return document

    return run_repro


@pytest.mark.parametrize(
    "line",
    [
        BIASED,
        f"$ ONEDNN_VERBOSE=1 ./{BIASED}",
        f"+ /build/tests/benchdnn/{BIASED} 2>&1 | tee run.log",
        f"PS C:\\> .\\{BIASED.replace('benchdnn', 'benchdnn.exe')}",
        f"0:PASSED __REPRO: {BIASED.removeprefix('benchdnn ')}",
    ],
)
def test_repro_benchdnn_command_in_log_keeps_bias(repro, line):
    log = f"{line}\nonednn_verbose,v1,info,oneDNN v3.14.0\nSegmentation fault (core dumped)\n"
    assert repro(log, "benchdnn") == f"{BIASED}\n"
    document = repro(log, "json")
    (operation,) = document["operations"]
    assert (operation["bias"], operation["bias_type"]) == (True, "FP32")
    assert document["ends_in_fault"]
    script = repro(log, "torch")
    assert "b1 = torch.randn((4,)" in script
    assert "F.conv2d(x1, w1, b1," in script
    assert " -b 1 " in repro(log, "driver")


def test_repro_logged_bias_keeps_data_type(repro):
    assert "--dir=FWD_I --dt=bf16:bf16:bf16 --bia-dt=bf16 " in repro(BF16_LINE, "benchdnn")


def test_repro_perf_db_key_is_parsed(repro):
    key = "2x8x32x32x1x3x3x1x16x4x1x1x0x1x1x0x1x1x0x0x1xNCHWxFP32xF"
    (operation,) = repro(f"{key}\n", "json")["operations"]
    assert operation["description"] == (
        "forward convolution, FP32 NCHW, input 4x8x32x32, 16 filters of 3x3, pad 1x1"
    )
    assert describe_operation(*parse_problem(f"{key}=Solver:1,2")) == operation["description"]


def test_repro_backward_perf_db_key_notes_inferred_size():
    key = "3x6x10x10x3x3x2x4x4x5x1x0x3x2x3x2x1x2x3x0x2xNDHWCxBF16xW"
    document = json.loads(render_reproducer(key, "json").text)
    assert document["operations"][0]["key"] == (
        "6-3-10-10-4x3x2-4-8-19-30-5-3x1x0-2x2x3-3x1x2-0-NDHWC-NDHWC-NDHWC-BF16-W_g2"
    )
    assert "8x19x30 is the least" in document["notes"][0]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", [("forward", "FP32", 2, True)]),
        ("--dir=FWD_I --mb=7 --cfg=bf16bf16f32", [("forward", "BF16", 7, False)]),
        ("--dir=bwd_wb --mb=0 --cfg=u8s8u8s32", [("backward_weights", "UINT8", 2, True)]),
        ("--dir=FWD_D --bia-dt=undef --cfg=f32_wino", [("forward", "FP32", 2, False)]),
        ("--dt=f16 --mb=3 --reset", [("forward", "FP32", 2, True)]),
        ("--dt=f16 --dt=", [("forward", "FP32", 2, True)]),
        (
            "--dir=BWD_D --dt=f32,s8:s8:f32",
            [("backward_data", "FP32", 2, False), ("backward_data", "INT8", 2, False)],
        ),
        (
            "--mb=5 ic3ih8oc4kh3 --dir=FWD_D",
            [("forward", "FP32", 5, True), ("forward", "FP32", 5, False)],
        ),
    ],
)
def test_parse_problem_applies_benchdnn_options_and_defaults(options, expected):
    operations = parse_problem(f"benchdnn --conv {options} {SIZES}")
    assert [(o.direction, o.types[0], o.batch, o.bias) for o in operations] == expected


CONV, NORM = f"--conv --dir=FWD_D {{}} {SIZES}", "--bnorm {} mb2ic3ih4iw4"
MATMUL = "--matmul {} 2x3:3x4"


@pytest.mark.parametrize(
    ("command", "option", "named"),
    [
        (CONV, "--alg=wino", "winograd"),
        (CONV, "--attr-scales=dst:common:0.5", "--attr-scales=dst:common:0.5"),
        (CONV, "--attr-post-ops=sum:0.5+tanh", "post-ops:sum:0.5+tanh"),
        (CONV, "--attr-fpmath=bf16", "fpmath:bf16"),
        (CONV, "--strides=::1x2x3x4", "--strides"),
        (CONV, "--stag=aBcd16b", "aBcd16b"),
        (CONV, "--wtag=hwio", "hwio"),
        (CONV, "--bia-dt=bf16", "BF16"),
        (CONV, "--skip-impl=ref,x64:gemm", "--skip-impl=ref,x64:gemm"),
        (CONV, "--mode=P", "--mode=P"),
        (CONV, "--engine=gpu:1", "gpu:1"),
        (CONV, "--not-invented-yet=3", "--not-invented-yet=3"),
        (NORM, "--flags=GR", "GR"),
        (NORM, "--inplace=true", "--inplace=true"),
        (MATMUL, "--bia_mask=1", "--bia_mask=1"),
        (MATMUL, "--dtag=ba", "ba of dst"),
        (MATMUL, "--runtime_dims_masks=1:0", "runtime_dims_masks"),
    ],
)
def test_repro_benchdnn_option_is_preserved_or_noted(command, option, named):
    text = f"benchdnn {command.format(option)}"
    reproducer = render_reproducer(text, "benchdnn")
    assert (option in reproducer.text.split(), reproducer.notes) == (True, ())
    for output in ("torch", "driver"):
        assert named in " ".join(render_reproducer(text, output).notes)
    assert named in " ".join(
        json.loads(render_reproducer(text, "json").text)["operations"][0]["driver_notes"]
    )


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        *(("conv -F 1", flag) for flag in ("-M 1", "-S 85", "-r 2", "-V 0", "-t 0", "-Z 2")),
        *(("bnorm -m 1", flag) for flag in ("-I 1", "-f 3", "-x 1e-05", "-r 1", "-s 1", "-A 2.0")),
        *(("gemm -m 4", flag) for flag in ("-C 1", "--beta 1.0")),
    ],
)
def test_repro_driver_flag_is_preserved_or_noted(command, flag):
    text = f"MIOpenDriver {command} {flag}"
    assert render_reproducer(text, "driver").text.endswith(f" {flag}\n")
    assert render_reproducer(text, "driver").text.count(f" {flag.split()[0]} ") == 1
    for output in ("torch", "benchdnn"):
        assert f"leaves out {flag}." in " ".join(render_reproducer(text, output).notes)
    assert (
        json.loads(render_reproducer(text, "json").text)["operations"][0]["driver_flags"]
        == flag.split()
    )


@pytest.mark.parametrize(
    ("text", "output", "named"),
    [
        ("conv -F 1 -U fp8", "benchdnn", "cast"),
        ("conv -F 1 -f CHWN", "benchdnn", "CHWN"),
        ("conv -F 1 -O NHWC", "torch", "NCHW/NCHW/NHWC"),
        ("conv -F 2 -b 1", "benchdnn", "bias"),
        (f"{logs.FP16_FORWARD_KEY}_det", "driver", "deterministic"),
        ("bnormfp16fp32 -m 1", "benchdnn", "not FP16"),
        ("benchdnn --matmul --bia_dt=f32 2x3:3x4", "driver", "no bias"),
        ("benchdnn --matmul 5x2x3:1x3x4", "driver", "broadcast"),
        ("benchdnn --bnorm mb2ic3ih4eps0.5", "torch", "eps0.5"),
        *((f"benchdnn --conv {SIZES} --mode=p", output, "--mode=p") for output in FORMATS),
        (f"benchdnn --conv --batch=shapes {SIZES}", "benchdnn", "--batch=shapes"),
    ],
)
def test_repro_inexpressible_setting_is_noted(text, output, named):
    assert named in " ".join(render_reproducer(text, output).notes)


def test_repro_log_only_settings_are_noted(kdbcheck):
    line = BF16_LINE.replace("acdb::f0 wei", "acdb:1024x1x128x16:f0 wei")
    log = f"$ MIOPEN_FIND_MODE=1 run\n{line.replace('scratchpad:user', 'scales:wei:1')}\n"
    notes = kdbcheck("repro", "-", "--as", "benchdnn", input=log).stderr
    for expected in ("MIOPEN_FIND_MODE=1", "attr-scales:wei:1", "1024x1x128x16"):
        assert expected in notes


@pytest.mark.parametrize(
    ("name", "scale", "dtype"),
    [
        ("bnormfp16", "FP32", "float32"),
        ("bnormbfp16", "FP32", "float32"),
        ("bnormfp16fp32", "FP16", "float16"),
        ("bnormbfp16fp32", "BF16", "bfloat16"),
    ],
)
def test_repro_batch_norm_keeps_scale_type(name, scale, dtype):
    text = f"MIOpenDriver {name} -n 2 -c 3 -H 4 -W 4 -m 1 --forw 1 -b 0"
    assert render_reproducer(text, "driver").text == f"{text}\n"
    assert json.loads(render_reproducer(text, "json").text)["operations"][0]["scale_type"] == scale
    assert f"torch.ones(x1.shape[1], dtype=torch.{dtype}," in render_reproducer(text, "torch").text


def test_repro_benchdnn_pool_is_not_parsed_as_convolution():
    text = "benchdnn --pool --alg=max mb1ic3ih8kh3"
    assert render_reproducer(text, "benchdnn").text == f"{text}\n"
    with pytest.raises(KdbcheckError, match="cannot write as driver"):
        render_reproducer(text, "driver")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--mb=x", "--mb='x'"),
        ("--cfg=f33", "--cfg='f33'"),
        ("--dt=f32:f16", "2 data types"),
        ("--bia-dt=f33", "--bia-dt='f33'"),
        ("--stag=a:b", "not a memory format"),
        (f"--mb={'1,' * 40} --dt={'f32,' * 40}", "more than 1,000"),
    ],
)
def test_parse_problem_invalid_benchdnn_option_reports_cause(options, cause):
    with pytest.raises(KdbcheckError, match=cause):
        parse_problem(f"benchdnn --conv {options} {SIZES}")


OPTIONS = [
    *("--dir=FWD_D", "--dir=FWD_I", "--dir=BWD_D", "--dir=BWD_WB", "--dir=FWD_B,BWD_W"),
    *("--dt=bf16:bf16:f32", "--cfg=f16", "--bia-dt=bf16", "--mb=9", "--stag=axb", "--dtag=abx"),
    *("--alg=AUTO", "--attr-post-ops=relu", "--attr-scales=wei:per_oc", "-v2", "--engine=gpu"),
]


@given(st.sampled_from(["--conv", "--deconv", "--ip"]), st.lists(st.sampled_from(OPTIONS)))
def test_repro_benchdnn_command_round_trips(driver, options):
    text = " ".join(["benchdnn", driver, *options, SIZES])
    lines = render_reproducer(text, "benchdnn").text.splitlines()
    for before, line in zip(parse_problem(text), lines, strict=True):
        (after,) = parse_problem(line)
        assert (after, after.origin) == (before, before.origin)


@pytest.mark.parametrize("between", ["; ", " && ", " & ", "\n", " > a.log || ", "\n# the next\n$ "])
def test_workload_multiple_shell_commands_are_all_read(between):
    commands = ["./MIOpenDriver conv -n 5 -F 1", f"benchdnn --conv {SIZES}"] * 2
    workload = read_workload(f"cd benchdnn && {between.join(commands)}")
    assert [operation.batch for operation in workload.operations] == [5, 2, 5, 2]


def test_repro_shell_variables_are_preserved_or_noted():
    workload = read_workload(
        "export MIOPEN_FIND_MODE=1; ONEDNN_MAX_CPU_ISA=AVX2 MIOPEN_USER_DB_PATH=$HOME/db "
        'MIOPEN_DEBUG_FIND_ONLY_SOLVER="Wino<2-3>" ./bin/MIOpenDriver conv -F 1'
    )
    script, driver, benchdnn, document = (
        render_workload(workload, output_format) for output_format in FORMATS
    )
    assert driver.text.startswith(
        "MIOPEN_FIND_MODE=1 MIOPEN_DEBUG_FIND_ONLY_SOLVER='Wino<2-3>' MIO"
    )
    assert benchdnn.text.startswith("ONEDNN_MAX_CPU_ISA=AVX2 benchdnn")
    assert read_workload(driver.text).settings == workload.settings[::2]
    jsonschema.validate(json.loads(document.text), SCHEMA)
    for reproducer in (script, driver, benchdnn, document):
        assert "$HOME" not in reproducer.text or reproducer is document
        for name in ("FIND_MODE", "MAX_CPU_ISA", "USER_DB_PATH", "ONLY_SOLVER"):
            assert name in reproducer.text + " ".join(reproducer.notes)


@pytest.mark.parametrize("quote", "\"'")
def test_workload_quoted_solver_list_is_not_split(quote):
    command = f"MIOPEN_DEBUG_FIND_ONLY_SOLVER={quote}A;B{quote} MIOpenDriver conv -F 1"
    (setting,) = read_workload(f"{command}; {command}").settings
    assert setting.value == "A;B"


def test_workload_variable_of_one_command_is_not_applied_to_others():
    workload = read_workload("A=1 B=2 MIOpenDriver conv -F 1; A=1 MIOpenDriver conv -F 2")
    assert [setting.name for setting in workload.settings] == ["A"]
    assert workload.notes[0].endswith(": B=2.")
