from tests.helpers import BEFORE_KDB, read_rows
from tests.helpers.compilers import create_rocm_prefix, read_compile_log
from tests.helpers.library import build_library


def create_stale_install(site):
    """Create a ROCm install with no bundled contract, whose library makes two rows stale."""
    kdb = site.install_rocm("9.9.0", BEFORE_KDB)
    build_library(kdb.parents[3] / "lib")
    return kdb


def test_doctor_without_compiler_suggests_prune_with_note(site):
    create_stale_install(site)
    report = site.run_doctor()
    assert report.document["rebuilding"] == {"compiler": None, "languages": []}
    assert report.found == [("stale-rows", "error"), ("cannot-rebuild", "note")]
    assert report.document["findings"][0]["command"].startswith("kdbcheck prune")
    assert "no clang was found" in site.run_doctor_text().stdout


def test_doctor_incomplete_clang_reports_unsupported_languages(site):
    create_rocm_prefix(create_stale_install(site).parents[3])
    assert site.run_doctor().document["rebuilding"]["languages"] == ["assembly"]
    assert "HIP and OpenCL: not possible, as the device libraries" in site.run_doctor_text().stdout


def test_doctor_with_hiprtc_and_no_clang_lists_all_languages(site):
    directory = create_stale_install(site).parents[3] / "lib"
    for name in ("libhiprtc.so.7", "libamd_comgr.so.3"):
        site.write_file(directory / name, "")
    assert site.run_doctor().document["rebuilding"] == {
        "compiler": str(directory / "libhiprtc.so.7"),
        "languages": ["HIP", "OpenCL", "assembly"],
    }


def test_doctor_with_compiler_suggests_in_place_rebuild(site):
    kdb = create_stale_install(site)
    compiler = create_rocm_prefix(kdb.parents[3])
    # The fixture's kernels call no device library, so the wrapper script passes -nogpulib.
    site.write_file(kdb.parents[3] / "amdgcn/bitcode/ockl.bc", "")
    compiler.write_text(compiler.read_text().replace('"$@"', '"$@" -nogpulib'))
    site.assert_found_and_fixed("stale-rows", "error")
    assert (len(read_rows(kdb)), len(read_compile_log(compiler))) == (7, 2)
