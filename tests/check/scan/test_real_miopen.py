"""The real gfx942 database against MIOpen's own history."""

import json
import re
import shutil
import subprocess

import pytest

from kdbcheck.model.contract.bundled import find_release, load_release
from kdbcheck.model.contract.lookup import LaunchIndex
from kdbcheck.source.repository.git import Repository
from kdbcheck.source.repository.listing import list_commit_files

BEFORE, AFTER, RENAMED, HEAD = "e7cc58af1", "c96417364", "edc8e853c", "2d1fd997"
KERNEL = "naive_conv_nonpacked_fwd_nchw_half_double_half"
NAIVE_ROWS = {78, 81}
BENIGN = {("device-dependent-key", None), ("short-launch", 51), ("short-launch", 261)}
DATABASE = re.compile(r"src/kernels/gfx[^/]*$")

# By family: the start of its rows' file names, its invoker's file, and one integer argument,
# as a regular expression that captures the whole item and the expression in it.
FAMILIES = {
    "naive_conv": (
        "src/solver/conv_direct_naive_conv_fwd.cpp",
        r"out_strides,\s+hi,(\s+(wi),)(?=[\w\s,]+group\);)",
    ),
    "igemm_fwd": (
        "src/conv/invokers/impl_gemm_dynamic.cpp",
        r"(?<=emplace_back\(c_karg\);)(\s+opArgs.emplace_back\((ho)\);)",
    ),
    "igemm_bwd": (
        "src/conv/invokers/impl_gemm_dynamic.cpp",
        r"(?s)DynamicBackwardDataXdlopsNHWCInvokerFactory.*?(\s+opArgs.emplace_back\((ho)\);)",
    ),
    "igemm_wrw": (
        "src/solver/conv_asm_implicit_gemm_gtc_wrw_nhwc.cpp",
        r"(\s+opArgs.emplace_back\((ho)\);)",
    ),
    "Conv_Winograd": (
        "src/solver/conv_winoRxS.cpp",
        r"(\s+(group_cnt),)(?=\s+d_strides.g,\s+f_strides.g,\s+o_strides.g,\s+identity_activation)",
    ),
    "batched_transpose": (
        "src/hip/batched_transpose_sol.cpp",
        r"(\s+opArgs.emplace_back\((dim_total)\);)",
    ),
}
MUTATIONS = {
    "add": lambda item, value: item.replace(value, "7") + item,
    "drop": lambda item, value: "",
    "widen": lambda item, value: item.replace(value, f"static_cast<int64_t>({value})"),
}


@pytest.fixture(scope="module")
def checkout(miopen_git, tmp_path_factory):
    """Write the code of a revision as files, without the databases that a partial copy omits."""
    checkouts = {}

    def get_checkout(revision):
        if revision not in checkouts:
            checkouts[revision] = tmp_path_factory.mktemp(revision)
            repository = Repository(miopen_git)
            blob_ids = list_commit_files(repository, revision, ["CMakeLists.txt", "include", "src"])
            code = {name: blob for name, blob in blob_ids.items() if not DATABASE.search(name)}
            for name, data in zip(code, repository.read_blobs(list(code.values())), strict=True):
                path = checkouts[revision] / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
        return checkouts[revision]

    yield get_checkout
    for directory in checkouts.values():
        shutil.rmtree(directory)  # Each is hundreds of megabytes.


@pytest.fixture
def scan(kdbcheck, real_kdb):
    def run(*host):
        result = kdbcheck("scan", real_kdb, *host, "--format", "json")
        return result.exit_code, json.loads(result.stdout)["files"][0]

    return run


def get_incompatible_rows(file):
    return {row["id"]: row["verdict"] for row in file["rows"] if row["verdict"] != "compatible"}


def summarize_scan(status, file):
    return status, file["rows"], file["findings"]


def test_real_kdb_before_change_is_compatible(scan, miopen_git):
    status, file = scan("--source", miopen_git, "--rev", BEFORE)
    assert (status, len(file["rows"]), get_incompatible_rows(file)) == (0, 323, {})
    assert {(finding["rule"], finding["row"]) for finding in file["findings"]} == BENIGN


def test_real_kdb_after_alpha_beta_has_two_stale_rows(scan, kdbcheck, real_kdb, miopen_git):
    status, file = scan("--source", miopen_git, "--rev", AFTER)
    assert (status, get_incompatible_rows(file)) == (1, dict.fromkeys(NAIVE_ROWS, "stale"))
    finding = next(finding for finding in file["findings"] if finding["kernel"] == KERNEL)
    sizes = [
        (len(finding[side]["args"]), finding[side]["bytes"]) for side in ("cached", "expected")
    ]
    assert (sizes, finding["remedy"]) == ([(22, 208), (24, 224)], "regenerate")
    text = kdbcheck("scan", real_kdb, "--source", miopen_git, "--rev", AFTER).stdout
    assert "`alpha` and `beta`" in " ".join(text.split())


@pytest.mark.parametrize("revision", [BEFORE, AFTER])
def test_real_checkout_and_contract_scans_equal_revision_scan(
    revision, scan, kdbcheck, checkout, miopen_git, tmp_path
):
    host = ("--source", miopen_git, "--rev", revision)
    expected = summarize_scan(*scan(*host))
    assert summarize_scan(*scan("--source", checkout(revision))) == expected
    kdbcheck("contract", *host, "-o", tmp_path / "contract.json")
    assert summarize_scan(*scan("--contract", tmp_path / "contract.json")) == expected


@pytest.mark.parametrize("mutation", MUTATIONS)
@pytest.mark.parametrize("family", FAMILIES)
def test_mutated_invoker_affects_only_its_own_rows(family, mutation, scan, checkout):
    name, pattern = FAMILIES[family]
    path = checkout(BEFORE) / name
    text = path.read_text()
    match = re.search(pattern, text)
    try:
        changed = MUTATIONS[mutation](match[1], match[2])
        path.write_text(text[: match.start(1)] + changed + text[match.end(1) :])
        status, file = scan("--source", checkout(BEFORE))
    finally:
        path.write_text(text)
    new = {
        finding["row"]
        for finding in file["findings"]
        if (finding["rule"], finding["row"]) not in BENIGN
    }
    assert new == {row["id"] for row in file["rows"] if row["kernel_file"].startswith(family)}
    assert status == 1


def test_real_kdb_after_rename_has_rows_unused_by_build_constant(scan, miopen_git):
    _, file = scan("--source", miopen_git, "--rev", RENAMED)
    assert get_incompatible_rows(file) == dict.fromkeys(NAIVE_ROWS, "unused")
    reasons = [finding["message"] for finding in file["findings"] if finding["row"] in NAIVE_ROWS]
    assert all("MIOPEN_FP8_IEEE_EXPONENT_BIAS=1" in reason for reason in reasons)
    cmake = subprocess.check_output(
        ["git", "-C", miopen_git, "show", f"{RENAMED}:src/CMakeLists.txt"], text=True
    )
    assert re.search(r"option\(\s*MIOPEN_FP8_IEEE_EXPONENT_BIAS .* OFF\s*\)", cmake)


def test_real_kdb_without_host_lists_only_matching_releases(scan):
    status, file = scan()
    assert status == 1
    for version in file["fits_releases"]:
        index = LaunchIndex(load_release(find_release(version)))
        launches = index.find_file_launches("naive_conv.cpp").find_launches(KERNEL)
        assert {launch.signature.bytes for launch in launches} == {208}


def test_lint_real_source_finds_known_bugs(kdbcheck, miopen_git):
    result = kdbcheck("contract", "--source", miopen_git, "--rev", HEAD, "--format", "json")
    mismatches = {
        (finding["kernel_file"], len(finding["expected"]["args"]), len(finding["cached"]["args"]))
        for finding in json.loads(result.stdout)["findings"]
        if finding["rule"] == "invoker-disagrees-with-kernel" and finding["cached"]
    }
    assert mismatches >= {("fp8_naive_conv.cpp", 24, 21), ("MIOpenIm2d2Col.cl", 16, 21)}
    rules = {
        (finding["kernel"], finding["rule"]) for finding in json.loads(result.stdout)["findings"]
    }
    for kernel in ("T5LayernormFwdContiguous", "MIOpenBatchNormBwdSpatialDX"):
        assert (kernel, "invoker-disagrees-with-kernel") in rules
    assert {rule for _, rule in rules} == {"invoker-disagrees-with-kernel", "tolerated-mismatch"}
    assert result.exit_code == 0
