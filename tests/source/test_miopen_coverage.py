"""How much of MIOpen itself is resolved."""

import bz2
import re
from collections import Counter

import pytest

from kdbcheck.model.contract.bundled import list_releases, load_release
from kdbcheck.source.extract import extract_contract
from kdbcheck.source.repository.tree import open_tree
from kdbcheck.support.cache import get_user_cache

HEAD = "2d1fd997"
# These call rocBLAS or Composable Kernel's own library, and have no row in a KDB.
LAUNCH_NOTHING = re.compile(
    r"Gemm(Fwd|Bwd|Wrw)(1x1|Rest|Universal).*|ConvHipImplicitGemm(Fwd|Bwd)Xdlops"
)


# Sites resolved and found, then the same for those in solvers.
RELEASE_COUNTS = {
    "5.0": (231, 235, 115, 118),
    "5.1": (232, 236, 116, 119),
    "5.2": (232, 237, 116, 120),
    "5.3": (227, 232, 119, 123),
    "5.4": (231, 234, 123, 124),
    "5.5": (238, 238, 130, 130),
    "5.6": (238, 238, 130, 130),
    "5.7": (239, 239, 131, 131),
    "6.0": (245, 245, 135, 135),
    "6.1": (245, 245, 146, 146),
    "6.2": (268, 268, 169, 169),
    "6.3": (294, 294, 197, 197),
    "6.4": (286, 286, 211, 211),
    "7.0": (289, 289, 216, 216),
    "7.1": (294, 294, 221, 221),
    "7.2": (294, 294, 221, 221),
    "7.9": (294, 294, 221, 221),
    "7.10": (294, 294, 221, 221),
    "7.11": (300, 300, 227, 227),
    "7.12": (297, 297, 224, 224),
    "7.13": (303, 303, 229, 229),
}


def get_site_counts(coverage):
    return coverage.resolved, coverage.sites, coverage.solver_resolved, coverage.solver_sites


@pytest.fixture(scope="module")
def head(miopen_git):
    return extract_contract(open_tree(miopen_git, HEAD), get_user_cache())


def test_head_coverage_equals_documented_counts(head):
    assert get_site_counts(head.coverage) == (298, 298, 197, 197)


def test_most_frequent_solvers_are_fully_resolved(head, miopen_git):
    tree, counts = open_tree(miopen_git, HEAD), Counter()
    for _, data in tree.read_bytes([p for p in tree.paths if p.endswith(".HIP.fdb.txt.bz2")]):
        entries = re.findall(rb"[=;](?:miopen\w+:)?([A-Za-z]\w+)", bz2.decompress(data or b""))
        counts.update(entry.decode() for entry in entries)
    frequent = {name for name, _ in counts.most_common(25) if not LAUNCH_NOTHING.fullmatch(name)}
    launching = {solver for launch in head.launches for solver in launch.solvers}
    # A class template's instances are listed under names such as ConvBinWinogradRxSf3x2.
    launching |= {
        f"ConvBinWinogradRxSf{tile}" for tile in ("2x3", "3x2") if "ConvBinWinoRxS" in launching
    }
    assert len(frequent) >= 15
    assert frequent - launching == set()
    assert [site for site in head.coverage.unresolved if site.solvers] == []


@pytest.mark.parametrize(
    ("kernel", "layouts"),
    [
        ("naive_conv_ab_nonpacked_fwd_nchw_half_double_half", {(24, 224)}),
        ("naive_conv_ab_nonpacked_wrw_ndhwc_float_double_float", {(30, 272)}),
        ("miopenSp3AsmConv_v21_1_3_gfx9_fp32_f3x2_stride1", {(41, 200)}),
        ("miopenSp3AsmConv_v30_3_1_gfx9_fp32_f3x2_stride1", {(42, 201)}),
        ("Im2d2Col_v2", {(16, 80), (21, 100)}),
        ("ReduceSumFLOATACCUM", {(3, 24)}),
    ],
)
def test_real_kernel_resolves_to_only_its_own_layouts(head, kernel, layouts):
    signatures = [launch.signature for launch in head.launches if launch.kernel == kernel]
    assert {(len(signature.args), signature.bytes) for signature in signatures} == layouts


def test_bundled_release_coverage_equals_documented_counts():
    assert len(list_releases()) >= 30
    for release in list_releases():
        expected = RELEASE_COUNTS[release.rocm.rpartition(".")[0]]
        coverage = load_release(release).coverage
        assert get_site_counts(coverage) == expected, release.rocm
        # A site whose file is unknown would add a warning to every scan.
        assert all(site.kernel_file for site in coverage.unresolved), release.rocm


@pytest.mark.parametrize(
    ("repository", "tag", "site_count"),
    [
        ("miopen_git", "rocm-7.2.4", 294),
        ("monorepo_git", "therock-7.13", 303),
    ],
)
def test_contract_of_a_recent_release_is_complete(request, repository, tag, site_count):
    contract = extract_contract(
        open_tree(request.getfixturevalue(repository), tag), get_user_cache()
    )
    assert (contract.coverage.sites, contract.coverage.unresolved) == (site_count, ())
    assert contract.key_rules.mcpu_suffix
    assert dict(contract.key_rules.build_constants)["MIOPEN_USE_RNE_BFLOAT16"] == "1"
    assert "ConvDirectNaiveConvFwd" in {solver.name for solver in contract.solvers}
    # The launches of Composable Kernel's solvers, which are in a plug-in from 7.13.
    transposes = [launch for launch in contract.launches if "ck_util" in launch.source.path]
    assert {(launch.kernel_file, launch.signature.bytes) for launch in transposes} == {
        ("batched_transpose.cpp", 48)
    }
