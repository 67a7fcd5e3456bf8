"""Generated commands run in Debian's MIOpenDriver, whose library logs the requested problem."""

import shlex

import pytest

from kdbcheck.tools.operations.driver import parse_driver_command
from kdbcheck.tools.operations.driver_command import render_driver_command
from kdbcheck.tools.operations.text import parse_problem
from tests.helpers.root import DRIVER, KDBCHECK, run_in_root

PROBLEMS = [
    "6-10-10-3x2-4-20-31-2-1x0-2x3-1x2-0-NHWC-NHWC-NHWC-FP16-B_g2",
    "3x2x6x7x5x3x2x1x4x2x1x0x0x2x1x1x1x2x1x0x1xNCDHWxFP16xF",
    "benchdnn --deconv --dir=BWD_W --cfg=f16 --mb=3 g2ic4oc6_ih5kh3sh2_iw4kw2sw1",
    "bnormfp16 -n 2 -c 3 -H 4 -W 5 -m 1 --forw 2",
    "bnormbfp16fp32 -n 2 -c 3 -H 4 -W 5 -m 1 --forw 2",
]


@pytest.fixture(scope="module")
def logged(miopen_root, tmp_path_factory):
    directory = tmp_path_factory.mktemp("driver")
    commands = [render_driver_command(*parse_problem(text)).text for text in PROBLEMS]
    script = "; ".join(
        f"echo NEXT >&2; {shlex.join([DRIVER, *shlex.split(command)[1:]])} -V 0 -i 1"
        for command in commands
    )
    variables = {
        "KDBCHECK_CACHE_DIR": directory / "cache",
        "HOME": directory / "home",
        "MIOPEN_ENABLE_LOGGING_CMD": 1,
    }
    dry_run = (*KDBCHECK, "dry-run", "--arch", "gfx942", "--", "sh", "-c", script)
    result = run_in_root(miopen_root, *dry_run, visible=[directory], env=variables)
    return dict(zip(PROBLEMS, result.stderr.split("NEXT\n")[1:], strict=True))


@pytest.mark.parametrize("text", PROBLEMS)
def test_generated_command_makes_library_log_same_problem(logged, text):
    lines = [line for line in logged[text].splitlines() if "[LogCmd" in line]
    problems = {problem for line in lines for problem in parse_driver_command(line, logged=True)}
    assert problems == set(parse_problem(text)), logged[text]
