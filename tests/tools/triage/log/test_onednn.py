import re

import pytest

from tests.helpers import logs
from tests.helpers.logs import (
    DESCRIPTOR,
    PAGE_FAULT,
    format_convolution,
    make_onednn_crash,
    make_onednn_start,
)

BACKWARD = f"convolution backward_data {DESCRIPTOR}"
FORWARD = f"convolution forward_training {DESCRIPTOR}"
RELEASES = {
    "v1": lambda line: line,
    "timestamps": lambda line: line.replace("v1,primitive", "v1,1741850000000.123047,primitive"),
    "no times": lambda line: re.sub(r",0\.\d+$", "", line),
    "v0": lambda line: re.sub(r"\b(src|wei|bia|dst):", r"\1_", line.replace("v1,", "")),
    "dnnl": lambda line: re.sub(
        r"\b(src|wei|dst):(\w+):a?:blocked:(\w+)::f0",
        r"\1_\2::blocked:\3:f0",
        line.replace("onednn_verbose,v1,", "dnnl_verbose,").replace(",primitive,", ",", 1),
    ),
}


@pytest.mark.parametrize("release", RELEASES)
def test_onednn_created_but_unexecuted_primitive_is_reported(triage, release):
    diagnosis = triage(list(map(RELEASES[release], make_onednn_crash())))
    assert (diagnosis["cache_at_fault"], diagnosis["problem"]) == ("no", BACKWARD)
    assert diagnosis["operation"]["types"]["input"] == "FP64"
    assert [primitive["problem"] for primitive in diagnosis["unfinished"]] == [BACKWARD]
    assert diagnosis["last_finished"]["problem"] == FORWARD
    assert diagnosis["ran_before"] == ["matmul 1x1024:1024x1024", FORWARD]
    assert diagnosis["versions"]["oneDNN"].startswith("3.7.0")
    assert BACKWARD in diagnosis["causes"][0]


@pytest.mark.parametrize("action", ["create:dispatch,convolution", "create:dispatch"])
def test_onednn_dispatched_only_primitive_is_reported(triage, action):
    line = format_convolution(action, "backward_data", time="no fit,src/a.cpp:1")
    diagnosis = triage([*make_onednn_start(), line, PAGE_FAULT])
    assert (diagnosis["problem"], diagnosis["unfinished"][0]["stage"]) == (BACKWARD, "dispatched")


def test_onednn_all_primitives_finished_reports_no_problem(triage):
    diagnosis = triage([line for line in make_onednn_crash() if ",create:" not in line])
    assert (diagnosis["problem"], diagnosis["last_finished"]["problem"]) == (None, FORWARD)
    assert "ONEDNN_VERBOSE=all" in diagnosis["next_steps"][0]


def test_onednn_fault_logged_before_primitives_is_attributed(triage):
    assert triage([PAGE_FAULT, *make_onednn_crash()[:-1]])["problem"] == BACKWARD


def test_onednn_second_run_of_primitive_is_reported(triage):
    second_run = format_convolution("create:cache_hit", "forward_training")
    assert triage([*make_onednn_start(), second_run, PAGE_FAULT])["problem"] == FORWARD


def test_onednn_reorder_is_reported_only_without_other_candidate(triage):
    reorder_only = [*make_onednn_start(), logs.format_reorder("create:cache_miss"), PAGE_FAULT]
    assert triage(reorder_only)["problem"] == "reorder 1x64x256x256"
    assert triage([*make_onednn_crash()[:-2], PAGE_FAULT])["problem"] == BACKWARD
