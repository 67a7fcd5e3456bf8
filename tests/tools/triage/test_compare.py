import pytest

from tests.helpers import logs


@pytest.fixture
def compare(triage, tmp_path):
    def compare_logs(good, bad):
        return triage(bad, "--good", logs.write_log(tmp_path / "good.log", good))["comparison"]

    return compare_logs


def build_miopen_log(version="3.1.0.a", solver="Fast", kernel="fast_fwd", time="0.1"):
    return [
        logs.format_version(version),
        logs.format_info("Handle", f"stream: 0x{time[-1]}f00, device_id: 0"),
        logs.format_command("conv -n 1 -F 1"),
        logs.format_launch("first"),
        logs.format_timing("Other", "first", time),
        logs.format_command(logs.FP16_FORWARD),
        logs.format_solver(solver),
        logs.format_launch(kernel),
    ]


def index_differences(comparison):
    return {
        difference["what"]: (difference["good"], difference["bad"])
        for difference in comparison["differences"]
    }


def test_compare_ignores_times_and_addresses(compare):
    timestamped = [f"2024-06-05T10:11:12Z {line}" for line in build_miopen_log(time="0.7")]
    comparison = compare(build_miopen_log(), [*timestamped, logs.APERTURE])
    assert comparison == {"differences": [], "first_divergence": None, "notes": []}


def test_compare_reports_version_solver_kernel_and_first_divergence(compare):
    comparison = compare(
        build_miopen_log(), [*build_miopen_log("3.2.0.b", "Slow", "slow_fwd"), logs.APERTURE]
    )
    assert index_differences(comparison) == {
        "MIOpen version": ("3.1.0.a", "3.2.0.b"),
        "solver": ("Fast", "Slow"),
        "kernel": ("fast_fwd", "slow_fwd"),
    }
    bad = comparison["first_divergence"]["bad"]
    assert bad == {"line": 7, "problem": logs.FP16_FORWARD_KEY, "aspect": "solver", "value": "Slow"}


def test_compare_longer_good_run_diverges_at_next_launch(compare):
    comparison = compare(
        [*build_miopen_log(), logs.format_launch("next")], [*build_miopen_log(), logs.APERTURE]
    )
    assert not comparison["differences"]
    assert comparison["first_divergence"]["good"]["value"] == "next"
    assert comparison["first_divergence"]["bad"] is None


def test_compare_lower_log_level_is_not_divergence(compare):
    quiet = [line for line in build_miopen_log() if "Info2" not in line]
    assert compare(quiet, [*build_miopen_log(), logs.APERTURE])["first_divergence"] is None
    assert "same level" in compare(["all went well"], build_miopen_log())["notes"][0]


def test_compare_reports_binary_origin_difference(compare):
    def build_log(cache_hit):
        return [
            logs.format_prepare("k"),
            logs.format_load("k.cpp.o", " -mcpu=gfx942", cache_hit),
            logs.format_launch("k"),
        ]

    good, bad = index_differences(compare(build_log(False), [*build_log(True), logs.APERTURE]))[
        "binary"
    ]
    assert ("compiled" in good, "loaded" in bad) == (True, True)


def test_compare_reports_onednn_implementation_difference(compare, kdbcheck, tmp_path):
    good = [
        *logs.make_onednn_start("3.5.3"),
        logs.format_convolution("exec", "backward_data", "ocl:ref:any"),
    ]
    comparison = compare(good, logs.make_onednn_crash())
    assert index_differences(comparison)["implementation"] == ("ocl:ref:any", "jit:ir")
    assert index_differences(comparison)["oneDNN version"][0].startswith("3.5.3")
    text = kdbcheck("triage", tmp_path / "crash.log", "--good", tmp_path / "good.log").stdout
    assert "First divergence: the good run has implementation ocl:ref:any" in text
