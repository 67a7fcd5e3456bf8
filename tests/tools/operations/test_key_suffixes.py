"""Find-db keys with TF32 math or tensor strides, in every command that reads keys."""

import json

import jsonschema
import pytest

from kdbcheck.kdb.tuning.model import TuningKind
from kdbcheck.kdb.tuning.read import read_text_database
from kdbcheck.model.kdb_name import parse_kdb_name
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.dry_run.problems import read_problems
from kdbcheck.tools.operations.finddb import read_first_choices
from kdbcheck.tools.operations.findkey import format_find_key, parse_find_key
from kdbcheck.tools.operations.model import InexpressibleError
from kdbcheck.tools.operations.text import parse_problem
from kdbcheck.tools.regen.candidates import Candidate
from kdbcheck.tools.regen.fin import build_fin_job
from kdbcheck.tools.repro.render import render_workload
from kdbcheck.tools.repro.workload import read_workload
from tests.helpers import logs
from tests.tools.repro.test_repro import SCHEMA

KEY = "8-4-4-1x1-16-4-4-2-0x0-1x1-1x1-0-NCHW-FP32-F"
STRIDES = "_si_256-32-8-1"
RECORD = "=ConvDirectNaiveConvFwd:0.1,0,miopenConvolutionFwdAlgoDirect\n"
COMMAND = "conv -n 2 -c 8 -H 4 -W 4 -k 16 -y 1 -x 1 -F 1"
SUFFIXES = [
    "_cxTF32",
    "_g2_cxTF32_det",
    STRIDES,
    "_g2_ciFP8_cxTF32_si_256-32-8-1_so_512-32-8-1_sw_16-2-1-1_det",
]


def render_reproducer(text, output_format):
    return render_workload(read_workload(text), output_format)


def build_network_config(options):
    config = f"8x4x4x1x1x16x4x4x2xNCHWxFP32{options}x0x0x1x1x1x1x1xFxDefault"
    return logs.format_info(
        "GetInvoker", f"Returning an invoker for problem {config} and solver Conv"
    )


def list_logged_keys(*lines):
    return [format_find_key(operation) for operation in read_workload("\n".join(lines)).operations]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("direction", "FBW")
def test_key_with_suffix_round_trips(direction, suffix):
    key = KEY[:-1] + direction + suffix
    assert format_find_key(parse_find_key(key)) == key


def test_key_backward_assigns_read_strides_to_output():
    assert parse_find_key(KEY + STRIDES).tensor_strides == ((256, 32, 8, 1), None, None)
    assert parse_find_key(f"{KEY[:-1]}B{STRIDES}").tensor_strides == (None, None, (256, 32, 8, 1))


@pytest.mark.parametrize(
    ("suffix", "cause"),
    [
        (f"{STRIDES}-1", "stride count"),
        ("_si_8-1", "not a find-db key"),
        (STRIDES * 2, "repeats a suffix"),
        ("_cxFP4", "not a find-db key"),
    ],
)
def test_key_with_invalid_suffix_is_rejected(suffix, cause):
    with pytest.raises(KdbcheckError, match=cause):
        parse_find_key(KEY + suffix)


def test_perf_key_with_tf32_matches_find_key():
    (problem,) = parse_problem("2x8x4x4x1x1x1x1x16x2x0x0x0x1x1x0x1x1x0x0x1xNCHWxFP32xFxTF32")
    assert format_find_key(problem) == f"{KEY}_cxTF32"


@pytest.mark.parametrize(
    ("output_format", "expected"),
    [
        ("driver", "--math_type 0"),
        ("benchdnn", "--attr-fpmath=tf32"),
        ("torch", "'MIOPEN_TF32_OVERRIDE', '1'"),
    ],
)
def test_repro_tf32_key_requests_tf32(output_format, expected):
    assert expected in render_reproducer(f"{KEY}_cxTF32", output_format).text
    assert expected not in render_reproducer(KEY, output_format).text


def test_driver_command_with_math_type_round_trips():
    (problem,) = parse_problem(render_reproducer(f"{KEY}_cxTF32", "driver").text)
    assert format_find_key(problem) == f"{KEY}_cxTF32"


@pytest.mark.parametrize("output_format", ["driver", "benchdnn", "torch"])
def test_repro_strided_key_reports_omitted_strides(output_format):
    (note,) = render_reproducer(KEY + STRIDES, output_format).notes
    assert note.endswith("leaves out the input strides 256,32,8,1.")


def test_repro_json_contains_math_type_and_strides():
    document = json.loads(render_reproducer(f"{KEY}_cxTF32{STRIDES}", "json").text)
    jsonschema.validate(document, SCHEMA)
    (operation,) = document["operations"]
    assert (operation["tf32"], operation["tensor_strides"]) == (True, {"input": [256, 32, 8, 1]})


def test_fin_job_for_tf32_problem_is_rejected():
    device = parse_kdb_name("gfx942130.kdb")
    with pytest.raises(InexpressibleError, match="math type"):
        build_fin_job(
            Candidate(parse_find_key(f"{KEY}_cxTF32"), device, ("Conv",), frozenset()), device
        )


def test_find_db_with_suffixes_has_no_unread_lines(tmp_path):
    path = tmp_path / "gfx942130.HIP.fdb.txt"
    path.write_text("".join(KEY + suffix + RECORD for suffix in SUFFIXES))

    choices = read_first_choices(path)
    assert ([choice.problems for choice in choices.choices], choices.unread_lines) == ([4], ())
    assert read_text_database(path.read_bytes().splitlines(), TuningKind.FIND).damaged == {}
    problems = read_problems(path).problems
    assert [format_find_key(problem.convolutions[0]) for problem in problems] == [
        KEY + s for s in SUFFIXES
    ]


def test_find_db_line_joined_to_strided_key_is_corrupt():
    line = f"{KEY}=Conv:0.1,0,miopenConv{KEY}{STRIDES}{RECORD}".encode()
    assert read_text_database([line], TuningKind.FIND).damaged == {1: "two lines run together"}


def test_dry_run_strided_vector_layout_is_not_run(tmp_path):
    vectorized = KEY.replace("NCHW", "NCHWc-NCHWc-NCHWc") + STRIDES
    (tmp_path / "problems").write_text(f"{KEY}\n{vectorized}\n")
    assert "takes no tensor strides" in read_problems(tmp_path / "problems").problems[1].fault


def test_log_lines_without_strides_keep_strides_of_key():
    lines = [
        logs.format_command(COMMAND),
        logs.format_key(KEY + STRIDES),
        logs.format_command(COMMAND),
    ]
    assert list_logged_keys(*lines, build_network_config("")) == [KEY + STRIDES]


def test_log_packed_and_strided_keys_stay_separate():
    lines = [
        logs.format_command(COMMAND),
        logs.format_key(KEY),
        logs.format_command(COMMAND),
        logs.format_key(KEY + STRIDES),
    ]
    assert list_logged_keys(*lines) == [KEY, KEY + STRIDES]


def test_log_network_config_with_tf32_completes_command():
    lines = [logs.format_command(COMMAND), build_network_config("xTF32x")]
    assert list_logged_keys(*lines) == [f"{KEY}_cxTF32"]


def test_log_key_with_unknown_suffix_has_note():
    notes = render_reproducer(logs.format_key(f"{KEY}_new1"), "driver").notes
    assert "The key's unknown suffix _new1 is left out." in notes
