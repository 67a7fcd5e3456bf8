"""Triage of a GPU fault, by the row of the last launched kernel."""

import shlex
from dataclasses import replace

import pytest

from kdbcheck.model.contract.json.document import dump_contract
from tests.helpers import AFTER_KDB, BEFORE_KDB, SOURCE, copy_source, logs, read_rows, write_kdb
from tests.helpers.contracts import make_matching_contract
from tests.helpers.logs import (
    ACCESS_FAULT,
    APERTURE,
    format_command,
    format_launch,
    format_load,
    format_prepare,
)
from tests.helpers.tools import require_tool

KERNEL = "direct_conv_fwd_nchw"
OLD, NEW = read_rows(BEFORE_KDB), read_rows(AFTER_KDB)
FP32, FP16 = OLD[:2]
CRASH = [format_command(logs.FP16_FORWARD), format_prepare(KERNEL), format_launch(KERNEL), APERTURE]


def build_crash_log(row, cache_hit=True):
    return [
        format_prepare(KERNEL),
        format_load(row.name, row.options, cache_hit),
        format_launch(KERNEL),
        APERTURE,
    ]


def list_row_verdicts(diagnosis):
    return [(row["id"], row["verdict"]) for row in diagnosis["rows"]]


@pytest.mark.parametrize("fault", [APERTURE, ACCESS_FAULT])
def test_triage_stale_row_of_problem_type_returns_yes(triage, host, fault):
    diagnosis = triage([*CRASH[:-1], fault], "--kdb", BEFORE_KDB, *host)
    assert diagnosis["cache_at_fault"] == "yes"
    assert (diagnosis["kernel"], diagnosis["problem"]) == (KERNEL, logs.FP16_FORWARD_KEY)
    assert list_row_verdicts(diagnosis) == [(2, "stale")]
    assert len(diagnosis["causes"]) == 1


def test_triage_suggested_prune_command_repairs_file(triage, host, kdbcheck, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kdb = write_kdb(tmp_path / "it's a $folder" / "gfx942.kdb", OLD)
    (step,) = triage(CRASH, "--kdb", kdb, *host)["next_steps"]
    _, *arguments = shlex.split(step[step.index("kdbcheck prune") :])
    assert kdbcheck(*arguments).exit_code == 0
    assert kdbcheck("scan", arguments[-1], *host).exit_code == 0


def test_triage_with_source_suggests_rebuild_first(triage, kdbcheck, tmp_path, monkeypatch):
    require_tool("clang-19")
    monkeypatch.chdir(tmp_path)
    step = triage(CRASH, "--kdb", BEFORE_KDB, "--source", SOURCE)["next_steps"][0]
    _, *arguments = shlex.split(step[step.index("kdbcheck rebuild") :])
    assert "7 rows: 7 compatible" in kdbcheck(*arguments).stdout


def test_triage_compatible_row_returns_no(triage, host):
    diagnosis = triage(CRASH, "--kdb", AFTER_KDB, *host)
    assert (diagnosis["cache_at_fault"], list_row_verdicts(diagnosis)) == (
        "no",
        [(2, "compatible")],
    )
    assert not any("cached kernel" in cause for cause in diagnosis["causes"])


def test_triage_without_kdb_suggests_diagnostic_commands(triage):
    diagnosis = triage([logs.format_version(), logs.format_db_open("/opt/db/gfx942.kdb"), *CRASH])
    assert diagnosis["cache_at_fault"] == "unknown"
    assert diagnosis["next_steps"][0].endswith("MIOPEN_DISABLE_CACHE=1 YOUR_COMMAND")
    assert diagnosis["next_steps"][1].endswith("--kdb /opt/db/gfx942.kdb --rocm 6.2.0")


def test_triage_without_host_returns_unknown(triage, tmp_path):
    diagnosis = triage(CRASH, "--kdb", write_kdb(tmp_path / "gfx942.kdb", OLD))
    assert (diagnosis["cache_at_fault"], list_row_verdicts(diagnosis)) == (
        "unknown",
        [(2, "undecided")],
    )


def test_triage_logged_key_selects_row(triage, host, tmp_path):
    kdb = write_kdb(tmp_path / "gfx942.kdb", [OLD[0], NEW[1]])
    assert triage(build_crash_log(FP32), "--kdb", kdb, *host)["cache_at_fault"] == "yes"
    diagnosis = triage(build_crash_log(FP16), "--kdb", kdb, *host)
    assert diagnosis["cache_at_fault"] == "no"
    assert (diagnosis["binary"]["origin"], diagnosis["binary"]["options"]) == (
        "cached",
        FP16.options,
    )
    assert (
        triage([format_launch(KERNEL), APERTURE], "--kdb", kdb, *host)["cache_at_fault"]
        == "unknown"
    )


def test_triage_binary_compiled_in_same_run_returns_no(triage, host):
    lines = build_crash_log(FP16, cache_hit=False)
    assert triage(lines)["cache_at_fault"] == "no"
    reloaded = [*lines[:-1], *build_crash_log(FP16)]
    assert triage(reloaded, "--kdb", BEFORE_KDB, *host)["cache_at_fault"] == "no"
    compiled_earlier = [
        logs.format_version(),
        format_load(FP16.name, FP16.options, is_cached=False),
        *CRASH,
    ]
    assert triage(compiled_earlier, "--kdb", BEFORE_KDB, *host)["cache_at_fault"] == "no"
    next_run = [logs.format_version(), *lines[:-1], logs.format_version(), *build_crash_log(FP16)]
    assert triage(next_run, "--kdb", BEFORE_KDB, *host)["cache_at_fault"] == "yes"


def test_triage_kernel_with_two_builds_is_matched_by_problem(triage, host):
    half, single = format_command(logs.FP16_FORWARD), format_command("conv -F 1")
    both_builds = [
        half,
        *build_crash_log(FP16)[:-1],
        single,
        *build_crash_log(FP32, cache_hit=False)[:-1],
    ]
    options = ("--kdb", BEFORE_KDB, *host)
    assert (
        triage([*both_builds, half, format_launch(KERNEL), APERTURE], *options)["cache_at_fault"]
        == "yes"
    )
    diagnosis = triage([*both_builds, single, format_launch(KERNEL), APERTURE], *options)
    assert (diagnosis["cache_at_fault"], diagnosis["binary"]["origin"]) == ("unknown", "compiled")
    assert "was launched earlier" in diagnosis["evidence"][1]  # The other build is stale.
    without_commands = [line for line in both_builds if line not in (half, single)]
    assert (
        triage([*without_commands, format_launch(KERNEL), APERTURE], *options)["cache_at_fault"]
        == "unknown"
    )


INCONCLUSIVE_LOGS = {
    "another key": build_crash_log(replace(FP16, options=f" -DX=1{FP16.options}")),
    "an excerpt with a miss": [format_load(FP16.name, FP16.options, is_cached=False), *CRASH],
    "another device": [logs.format_device("gfx90a:xnack-"), *CRASH],
    "no system KDB": [logs.format_db_open(""), *CRASH],
    "a type with no row": [format_command("convbfp16 -F 1"), *CRASH[1:]],
    "never launched": [format_prepare(KERNEL), APERTURE],
    "ran to its end": [
        format_launch(KERNEL),
        logs.format_timing("ConvDirectFwd", KERNEL),
        APERTURE,
    ],
    "launched after the fault": [APERTURE, format_launch(KERNEL)],
    "no fault": CRASH[:-1],
    "only a warning": [*CRASH[:-1], logs.format_info("KernDb", "database not present")],
    "a kernel of no row": [format_launch("other_kernel"), APERTURE],
    "unlabelled fault": [
        f"0: {format_launch('ScaleTensor')}",
        f"1: {format_launch(KERNEL)}",
        APERTURE,
    ],
}


@pytest.mark.parametrize("case", INCONCLUSIVE_LOGS)
def test_triage_inconclusive_log_returns_unknown(triage, host, case):
    assert (
        triage(INCONCLUSIVE_LOGS[case], "--kdb", BEFORE_KDB, *host)["cache_at_fault"] == "unknown"
    )


def test_triage_stale_row_never_launched_returns_no(triage, host):
    diagnosis = triage([format_launch("ScaleTensor"), APERTURE], "--kdb", BEFORE_KDB, *host)
    assert diagnosis["cache_at_fault"] == "no"


def test_triage_earlier_stale_kernel_returns_unknown(triage, host):
    diagnosis = triage(
        [format_launch(KERNEL), format_launch("ScaleTensor"), APERTURE], "--kdb", BEFORE_KDB, *host
    )
    assert (diagnosis["cache_at_fault"], diagnosis["kernel"]) == ("unknown", "ScaleTensor")
    assert KERNEL in diagnosis["causes"][0]


@pytest.mark.parametrize(("system", "user", "expected"), [(NEW, OLD, "yes"), (OLD, NEW, "no")])
def test_triage_user_row_overrides_system_row(triage, host, tmp_path, system, user, expected):
    write_kdb(tmp_path / "db" / "gfx942.kdb", system)
    write_kdb(tmp_path / "db" / "gfx942130.ukdb", user)
    diagnosis = triage(CRASH, "--kdb", tmp_path / "db", *host)
    assert diagnosis["cache_at_fault"] == expected
    assert [row["path"][-5:] for row in diagnosis["rows"]] == [".ukdb"]


def test_triage_kernel_without_host_launch_returns_unknown(triage, tmp_path):
    contract = make_matching_contract(NEW)
    other_launches = tuple(
        host_launch for host_launch in contract.launches if host_launch.kernel != KERNEL
    )
    path = tmp_path / "host.json"
    path.write_text(dump_contract(replace(contract, launches=other_launches)))
    assert triage(CRASH, "--kdb", AFTER_KDB, "--contract", path)["cache_at_fault"] == "unknown"


def test_triage_with_source_distinguishes_stale_row_from_source_bug(triage, tmp_path):
    diagnosis = triage(CRASH, "--kdb", BEFORE_KDB, "--source", SOURCE)
    assert (diagnosis["cache_at_fault"], diagnosis["solver"]) == ("yes", "ConvDirectFwd")
    (kernel,) = copy_source(tmp_path / "miopen").rglob("direct_conv.cpp")
    (old,) = copy_source(tmp_path / "old", before=True).rglob("direct_conv.cpp")
    kernel.write_text(old.read_text())
    diagnosis = triage(CRASH, "--kdb", BEFORE_KDB, "--source", tmp_path / "miopen")
    assert (diagnosis["cache_at_fault"], "source has a bug" in diagnosis["causes"][0]) == (
        "no",
        True,
    )


def test_triage_host_version_mismatch_is_noted(triage, host):
    assert not triage([logs.format_version("3.02.0.x"), *CRASH], "--kdb", AFTER_KDB, *host)["notes"]
    (note,) = triage([logs.format_version("3.1.0.x"), *CRASH], "--kdb", AFTER_KDB, *host)["notes"]
    assert "MIOpen 3.1.0.x" in note


def test_triage_asymmetric_padding_is_first_cause(triage):
    diagnosis = triage(
        [
            logs.format_key(logs.ASYMMETRIC_KEY),
            logs.format_applicable("ConvOclBwdWrW2<1>"),
            ACCESS_FAULT,
        ]
    )
    assert (diagnosis["cache_at_fault"], diagnosis["solver"]) == ("unknown", "ConvOclBwdWrW2<1>")
    assert diagnosis["problem"] == logs.ASYMMETRIC_KEY
    assert diagnosis["causes"][0].startswith(
        "An output of 8x8 from an input of 8x8 with a 2x2 filter and no padding means asymmetric"
    )
    assert "asymmetric" not in str(triage(CRASH)["causes"])


def test_triage_missing_kdb_path_exits_2(kdbcheck, tmp_path):
    log = logs.write_log(tmp_path / "crash.log", ["HIP error: invalid device function"])
    result = kdbcheck("triage", log, "--kdb", tmp_path / "absent.kdb")
    assert (result.exit_code, "absent.kdb does not exist" in result.stderr) == (2, True)
