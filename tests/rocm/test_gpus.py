"""The GPUs of a mock machine, as `doctor` reports them."""

import pytest


@pytest.mark.parametrize(
    ("node", "variables", "device"),
    [
        ((90010, 416, 4), {}, ("gfx90a", 104, False)),
        ((90010, 416, 4), {"HSA_XNACK": "1"}, ("gfx90a", 104, True)),
        ((90006, 240, 4), {"MIOPEN_DEVICE_CU": "64"}, ("gfx906", 64, False)),
        ((100300, 144, 2), {"HSA_XNACK": "1"}, ("gfx1030", 36, False)),
        ((100300, 144, 2), {"GPU_ENABLE_WGP_MODE": "0"}, ("gfx1030", 72, False)),
        ((100301, 80, 2), {"HSA_OVERRIDE_GFX_VERSION_1": "10.3.0"}, ("gfx1030", 20, False)),
        ((100301, 80, 2), {"HSA_OVERRIDE_GFX_VERSION_2": "10.3.0"}, ("gfx1031", 20, False)),
    ],
)
def test_doctor_derives_gpu_from_topology_and_environment(site, node, variables, device):
    site.add_gpu(*node)
    site.add_gpu(*node, node=3)
    site.environment |= variables
    assert tuple(site.run_doctor().document["gpus"][0]["effective"].values()) == device


def test_doctor_deduplicates_gpus_and_filters_by_arch(site):
    site.add_gpu(node=2)
    site.add_gpu(100306, 4, 2, node=3)
    assert len(site.run_doctor().document["gpus"]) == 2
    (gpu,) = site.run_doctor("--arch", "GFX942:sramecc+:xnack-").document["gpus"]
    assert gpu["effective"]["compute_units"] == 304


@pytest.mark.parametrize("arch", ["", "mi300", "gfx", "gfx942:fast+", "../gfx942", "gfx942\x1b[2J"])
def test_doctor_invalid_arch_is_rejected(site, arch):
    result = site.run_doctor_text("--arch", arch)
    assert result.exit_code == 2
    assert "gfx942" in result.stderr
    assert "\x1b" not in result.stderr
