import bz2
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.operations.benchdnn import parse_benchdnn_problem, render_benchdnn_command
from kdbcheck.tools.operations.driver import parse_driver_command
from kdbcheck.tools.operations.driver_command import render_driver_command
from kdbcheck.tools.operations.finddb import read_find_records
from kdbcheck.tools.operations.findkey import (
    NETWORK_CONFIG,
    convert_network_config,
    format_find_key,
    parse_find_key,
)
from kdbcheck.tools.operations.model import Axis, Convolution, DataType, Direction
from kdbcheck.tools.operations.text import parse_problem

# Adjacent sizes all differ, so that swapping two fields fails the tests.
FLAGS = "-n 5 -c 4 -H 20 -W 31 -k 6 -y 3 -x 2 -p 1 -q 0 -u 2 -v 3 -l 1 -j 2"
EQUIVALENT_PROBLEMS = [
    (
        "4-20-31-3x2-6-10-10-5-1x0-2x3-1x2-0-NCHW-FP16-F",
        f"convfp16 {FLAGS} -m conv -g 1 -F 1 -t 1",
        "--dir=FWD_D --dt=f16:f16:f16 --stag=abx --wtag=any --dtag=abx "
        "mb5_ic4oc6_ih20oh10kh3sh2dh0ph1_iw31ow10kw2sw3dw1pw0",
    ),
    (
        "6-10-10-3x2-4-20-31-5-1x0-2x3-1x2-0-NHWC-NHWC-NHWC-BF16-B_g2",
        f"convbfp16 {FLAGS} --in_layout NHWC --fil_layout NHWC --out_layout NHWC -m conv -g 2 "
        "-F 2 -t 1",
        "--dir=BWD_D --dt=bf16:bf16:bf16 --stag=axb --wtag=any --dtag=axb "
        "g2mb5_ic4oc6_ih20oh10kh3sh2dh0ph1_iw31ow10kw2sw3dw1pw0",
    ),
    (
        "6-3-10-10-4x3x2-4-9-20-31-5-3x1x0-2x2x3-3x1x2-0-NCDHW-FP32-W",
        "conv -n 5 -c 4 --in_d 9 -H 20 -W 31 -k 6 --fil_d 4 -y 3 -x 2 --pad_d 3 -p 1 -q 0 "
        "--conv_stride_d 2 -u 2 -v 3 --dilation_d 3 -l 1 -j 2 --spatial_dim 3 -m conv -g 1 "
        "-F 4 -t 1",
        "--dir=BWD_W --dt=f32:f32:f32 --stag=abx --wtag=any --dtag=abx "
        "mb5_ic4oc6_id9od3kd4sd2dd2pd3_ih20oh10kh3sh2dh0ph1_iw31ow10kw2sw3dw1pw0",
    ),
]


def convert_to_key(text):
    (operation,) = parse_problem(text)
    return format_find_key(operation)


@pytest.mark.parametrize(("key", "driver", "benchdnn"), EQUIVALENT_PROBLEMS)
def test_problem_converts_between_key_driver_and_benchdnn(key, driver, benchdnn):
    problem = parse_find_key(key)
    assert render_driver_command(problem).text == f"MIOpenDriver {driver}"
    assert render_benchdnn_command(problem).text == f"benchdnn --conv {benchdnn}"
    assert convert_to_key(driver) == convert_to_key(f"./benchdnn --conv {benchdnn}") == key


def test_key_backward_swaps_layouts_types_and_casts():
    key = "6-4-4-1x1-2-4-4-1-0x0-1x1-1x1-0-NHWC-CHWN-NCHW-FP32FP16BF16-B_g2_ciFP8_cwBF8"
    problem = parse_find_key(key)
    assert problem.layouts == ("NCHW", "CHWN", "NHWC")
    assert problem.types == (DataType.BF16, DataType.FP16, DataType.FP32)
    assert problem.casts == (None, DataType.BF8, DataType.FP8)
    assert format_find_key(problem) == key
    assert "--wei_cast_type bf8 --out_cast_type fp8" in render_driver_command(problem).text


TRANSPOSED = "conv -n 1 -c 4 -H 5 -W 5 -k 6 -y 3 -x 3 -u 2 -v 2 -m trans"


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("conv -F 1", "3-32-32-3x3-32-30-30-100-0x0-1x1-1x1-0-NCHW-FP32-F"),
        (
            "conv --batchsize 2 --forw 1 -z same -V 0",
            "3-32-32-3x3-32-32-32-2-1x1-1x1-1x1-0-NCHW-FP32-F",
        ),
        (
            "$ A=1 ./bin/MIOpenDriver conv -H 2 \\\n -F 1 > log",
            "3-2-32-3x3-32-1-30-100-0x0-1x1-1x1-0-NCHW-FP32-F",
        ),
        (f"{TRANSPOSED} -Y 1 -F 1", "4-5-5-3x3-6-12-11-1-0x0-2x2-1x1-0-NCHW-FP32-B"),
        (f"{TRANSPOSED} -F 2", "6-11-11-3x3-4-5-5-1-0x0-2x2-1x1-0-NCHW-FP32-F"),
        (f"{TRANSPOSED} -g 2 -F 4", "4-5-5-3x3-6-11-11-1-0x0-2x2-1x1-0-NCHW-FP32-W_g2"),
        # MIOpen logs one group's output channels for a transposed convolution.
        (
            f"[LogCmdConvolution] MIOpenDriver {TRANSPOSED} -g 2 -F 4",
            "4-5-5-3x3-12-11-11-1-0x0-2x2-1x1-0-NCHW-FP32-W_g2",
        ),
        (
            "`3-8-8-3x3-2-6-6-1-0x0-1x1-1x1-0-nchw-fp16-f=Fast:0.1,0,a`",
            "3-8-8-3x3-2-6-6-1-0x0-1x1-1x1-0-NCHW-FP16-F",
        ),
        (
            "3-4-8-8-3x3x3-2-4-6-6-1-0x0-1x1x1-1x1x1-0-NCHW-FP32-F",
            "3-4-8-8-3x3x3-2-4-6-6-1-1x0x0-1x1x1-1x1x1-0-NCDHW-FP32-F",
        ),
        (
            "mb1_g32ic32oc64_ih8oh8kh3sh1dh0ph1_iw8ow8kw3sw1dw0pw1",
            "32-8-8-3x3-64-8-8-1-1x1-1x1-1x1-0-NCHW-FP32-F_g32",
        ),
        ('ic3ih8oc4oh8kh3n"short"', "3-8-8-3x3-4-8-8-2-1x1-1x1-1x1-0-NCHW-FP32-F"),
        ("mb1_ic3oc4_iw8ow6kw3sw1dw0pw0", "3-1-8-1x3-4-1-6-1-0x0-1x1-1x1-0-NCHW-FP32-F"),
    ],
)
def test_parse_problem_syntax_variant_yields_expected_key(text, key):
    assert convert_to_key(text) == key


@pytest.mark.parametrize(("flag", "letters"), [("", "FBW"), ("-F 0", "FBW"), ("-F 5", "FW")])
def test_parse_driver_direction_mask_yields_each_direction(flag, letters):
    assert (
        "".join(
            operation.direction.letter for operation in parse_driver_command(f"conv -n 1 {flag}")
        )
        == letters
    )


def test_network_config_3d_converts_to_key():
    config = (
        "6x3x10x10x4x3x2x4x9x20x31x5xNDHWCxNDHWCxNDHWCxFP16xciFP8x3x1x0x2x2x3x3x1x2x2xWxDefault"
    )
    assert convert_network_config(NETWORK_CONFIG.match(config)) == (
        "6-3-10-10-4x3x2-4-9-20-31-5-3x1x0-2x2x3-3x1x2-0-NDHWC-NDHWC-NDHWC-FP16-W_g2_ciFP8"
    )


@pytest.mark.parametrize(
    "text",
    [
        "MIOpenDriver bnormfp16 -n 2 -c 3 -D 4 -H 5 -W 6 -m 1 --forw 0 -b 1 --layout NDHWC -s 1",
        "MIOpenDriver gemmfp16 -b 2 -m 3 -k 4 -n 5 -u 0 -v 1",
        "MIOpenDriver pool -M 0 --input 1x3x8x8,192x64x8x1 -m max",
        f"MIOpenDriver conv {FLAGS} -m conv -g 1 -F 1 -t 1 -M 1 -S 'Wino<2-3>'".replace("'", ""),
    ],
)
def test_driver_command_other_operations_and_flags_round_trip(text):
    (operation,) = parse_problem(text)
    assert render_driver_command(operation).text.replace("'", "") == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("crash.lgo", "is not a file"),
        ("3-8-8-3x3-2-6-6-1-0x0-1x1-1x1-0-NCHW-FP17-F", "not a find-db key"),
        ("3-8-8-3x3x3-2-6-6-1-0x0-1x1-1x1-0-NCHW-FP32-F", "mixes 2D and 3D"),
        ("3-8-8-3x3-2-6-6-1-0x0-0x1-1x1-0-NCHW-FP32-F", "stride is 0"),
        ("3-8-8-3x3-2-6-6-1-0x0-1x1-1x1-0-NCHW-FP32-F_g2", "groups do not divide"),
        ("conv -n many", "--batchsize is 'many'"),
        ("conv -n 1 -c", "cannot be read from '-c'"),
        ("conv -u 0", "stride is 0"),
        ("conv -I NDHWC", "--in_layout is 'NDHWC'"),
        ("mb1_ic3_ih8kh3", "no oc field"),
        ("2x3:4x5", "cannot be multiplied"),
        ("benchdnn --conv --dir=UP ic3ih8oc4kh3", "--dir='UP'"),
    ],
)
def test_parse_problem_invalid_input_reports_cause(text, cause):
    with pytest.raises(KdbcheckError, match=cause):
        parse_problem(text)


@st.composite
def generate_convolutions(draw):
    small = st.integers(1, 4)
    transposed, groups, count = draw(st.booleans()), draw(small), draw(st.sampled_from([2, 3]))
    axes = []
    for _ in range(count):
        axis = Axis(
            draw(st.integers(13, 40)), 1, draw(small), draw(small) - 1, draw(small), draw(small)
        )
        output = axis.transposed_output if transposed else axis.symmetric_output
        axes.append(Axis(**{**vars(axis), "output": output}))
    layout = draw(st.sampled_from({2: ["NCHW", "NHWC"], 3: ["NCDHW", "NDHWC"]}[count]))
    kind = draw(st.sampled_from([DataType.FP32, DataType.FP16, DataType.BF16, DataType.INT8]))
    direction = draw(st.sampled_from(Direction))
    sizes = draw(small), groups * draw(small), groups * draw(small)
    return Convolution(
        *sizes, tuple(axes), direction, (kind,) * 3, (layout,) * 3, groups, transposed
    )


@given(generate_convolutions())
def test_convolution_round_trips_in_every_format(problem):
    assert parse_find_key(format_find_key(problem)) == problem.to_non_transposed()
    assert parse_driver_command(render_driver_command(problem).text) == (problem,)
    assert parse_benchdnn_problem(render_benchdnn_command(problem).text) == problem


def test_real_find_db_keys_round_trip(miopen_git):
    name = "2d1fd997:src/kernels/gfx942130.HIP.fdb.txt.bz2"
    data = subprocess.check_output(["git", "-C", miopen_git, "show", name])
    keys = [entry.key for entry in read_find_records(data, name)]
    assert len(keys) == bz2.decompress(data).count(b"\n") > 9000
    for key in keys:
        problem = parse_find_key(key)
        assert format_find_key(problem) == key
        assert convert_to_key(render_benchdnn_command(problem).text) == key
        command = render_driver_command(problem)
        # The driver cannot express asymmetric padding, so the command must have a note.
        assert (convert_to_key(command.text) == key) == (not command.notes), key


@pytest.mark.parametrize("options", ["_det", "_g2_det"])
def test_key_with_deterministic_suffix_round_trips(options):
    key = f"4-8-8-3x3-4-8-8-1-1x1-1x1-1x1-0-NCHW-FP32-W{options}"
    assert format_find_key(parse_find_key(key)) == key
    assert parse_find_key(key) != parse_find_key(key.removesuffix("_det"))
