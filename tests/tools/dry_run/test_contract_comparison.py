"""The comparison of the host reader with a compiled host, as `benchmarks.launches` does it."""

import pytest

import kdbcheck
from benchmarks.launches import AGREES, classify_launch, observe_launches
from kdbcheck.model.contract.lookup import LaunchIndex
from kdbcheck.tools.dry_run.model import DryRunRequest
from tests.helpers import copy_source


@pytest.mark.parametrize(("before", "expected"), [(False, AGREES), (True, "another buffer size")])
def test_recorded_launches_match_only_their_own_source(miniature, tmp_path, before, expected):
    command = ("sh", "-c", '"$0" conv && "$0" scale', str(miniature.driver))
    _, launches = observe_launches(DryRunRequest("gfx942", command))
    index = LaunchIndex(kdbcheck.derive_contract(source=copy_source(tmp_path, before)).contract)
    verdicts = {launch.kernel: classify_launch(launch, index) for launch in launches}
    assert verdicts == {"direct_conv_fwd_nchw": expected, "ScaleTensor": AGREES}
