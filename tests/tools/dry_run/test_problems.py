import bz2
import gzip
import io
import sys
import tracemalloc
from pathlib import Path

import pytest

from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.dry_run.problems import read_problems

PROBLEM_LIST = "# two\r\nconv -n 2 \\\r\n  -c 3 -F 1\r\n\r\nactiv -n 4\r\nconv -n 2 -c 3 -F 1\\"


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["list", "-"])
def test_read_problems_accepts_any_encoding_and_compression(
    tmp_path, monkeypatch, pack, encoding, name
):
    data = pack(PROBLEM_LIST.encode(encoding))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    Path("list").write_bytes(data)
    assert [(problem.line, problem.text) for problem in read_problems(Path(name)).problems] == [
        (2, "MIOpenDriver conv -n 2 -c 3 -F 1"),
        (5, "MIOpenDriver activ -n 4"),
    ]


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress])
def test_read_problems_truncated_archive_is_rejected(tmp_path, pack):
    (tmp_path / "list").write_bytes(pack(PROBLEM_LIST.encode())[:-5])
    with pytest.raises(KdbcheckError, match="cut short"):
        read_problems(tmp_path / "list")


def test_read_problems_large_log_uses_bounded_memory(tmp_path):
    command = "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver conv -n 2 -c 3 -F 1\n"
    log = tmp_path / "long.log"
    log.write_text("".join(f"{command}step {n} {'.' * 1000}\n" for n in range(3000)))
    tracemalloc.start()
    try:
        problem_list = read_problems(log)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (len(problem_list.problems), problem_list.other_lines) == (1, 3000)
    assert peak < log.stat().st_size / 4
