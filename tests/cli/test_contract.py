import json

import pytest

from tests.helpers import BEFORE_KDB, SOURCE, copy_source, edit_file


def test_contract_consistent_source_has_no_findings(kdbcheck):
    result = kdbcheck("contract", "--source", SOURCE, "--format", "json", "--strict")
    document = json.loads(result.stdout)
    assert (result.exit_code, document["findings"]) == (0, [])
    assert document["coverage"]["resolved"] == document["coverage"]["sites"] > 0


def test_contract_kernel_option_keeps_matching_launches(kdbcheck):
    def get_argument_counts(name):
        result = kdbcheck("contract", "--source", SOURCE, "--kernel", name, "--format", "json")
        return {len(launch["args"]) for launch in json.loads(result.stdout)["launches"]}

    assert get_argument_counts("direct_conv_fwd_ncdhw") == {9}
    assert get_argument_counts("direct_conv_*") == {8, 9}
    assert get_argument_counts("no_such_kernel") == set()


def test_contract_invoker_mismatch_warns_unless_strict(kdbcheck, tmp_path):
    source = copy_source(tmp_path / "miopen")
    edit_file(source / "src/conv/invokers/asm_gemm.cpp", "args.emplace_back(splits);", "")
    result = kdbcheck("contract", "--source", source, "--format", "json")
    (finding,) = json.loads(result.stdout)["findings"]
    assert result.exit_code == 0
    assert [finding[key] for key in ("rule", "severity", "remedy", "kernel")] == [
        "invoker-disagrees-with-kernel",
        "warning",
        "fix-source",
        "gemm_wrw_tile64",
    ]
    strict_result = kdbcheck("contract", "--source", source, "--strict")
    assert strict_result.exit_code == 1
    assert "asm_gemm.cpp" in strict_result.stdout
    other_kernel_result = kdbcheck(
        "contract", "--source", source, "--strict", "--kernel", "ScaleTensor"
    )
    assert other_kernel_result.exit_code == 0


def test_scan_contract_filtered_by_kernel_is_rejected(kdbcheck, tmp_path):
    saved = tmp_path / "excerpt.json"
    kdbcheck("contract", "--source", SOURCE, "--kernel", "transpose_16x16_half", "-o", saved)
    result = kdbcheck("scan", BEFORE_KDB, "--contract", saved, "--allow-undecided")
    assert (result.exit_code, "without --kernel" in result.stderr) == (2, True)


def test_contract_launch_of_deleted_kernel_file_is_reported(kdbcheck, tmp_path):
    source = copy_source(tmp_path / "miopen")
    (source / "src/kernels/gemm_wrw_tile64.s").unlink()
    result = kdbcheck("contract", "--source", source, "--format", "json", "--strict")
    (finding,) = json.loads(result.stdout)["findings"]
    assert (result.exit_code, finding["kernel_file"]) == (1, "gemm_wrw_tile64.s")
    assert "not in the source" in finding["message"]


def test_contract_saved_to_file_round_trips(kdbcheck, tmp_path):
    saved = tmp_path / "contract.json"
    kdbcheck("contract", "--source", SOURCE, "-o", saved)
    assert kdbcheck("contract", "--contract", saved, "--format", "json").stdout == saved.read_text()
    assert kdbcheck("contract", "--contract", saved, "-o", saved).exit_code == 2


@pytest.mark.parametrize(
    ("words", "said"), [((), "no host was given"), (("--rocm", "99.1"), "--rev therock-99.1")]
)
def test_contract_without_available_host_exits_2(words, said, kdbcheck):
    result = kdbcheck("contract", *words)
    assert result.exit_code == 2
    assert said in result.stderr
