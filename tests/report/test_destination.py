import os
from pathlib import Path

import pytest

from kdbcheck.report.destination import Destination, choose_destination
from kdbcheck.report.formats import BASIC_FORMATS
from kdbcheck.support.errors import KdbcheckError
from tests.helpers import AFTER_KDB, SOURCE, copy_source


@pytest.mark.parametrize(
    ("requested", "name", "form"),
    [
        (None, "r.json", "json"),
        (None, "r.xml", "junit"),
        (None, "r.sarif", "sarif"),
        (None, "r.sarif.json", "sarif"),
        (None, "R.HTML", "html"),
        (None, "r.txt", "text"),
        (None, "report", "text"),
        ("sarif", "r.json", "sarif"),
    ],
)
def test_destination_format_defaults_to_file_extension(tmp_path, requested, name, form):
    assert choose_destination(requested, tmp_path / name) == Destination(form, tmp_path / name)


def test_destination_none_or_dash_is_stdout():
    assert choose_destination(None, None) == choose_destination(None, Path("-")) == Destination()


def test_destination_unsupported_extension_is_rejected(tmp_path):
    with pytest.raises(KdbcheckError, match=r"asks for html.*--format text or json"):
        choose_destination(None, tmp_path / "c.html", formats=BASIC_FORMATS)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_destination_link_to_input_is_rejected(tmp_path, link):
    contract, alias = tmp_path / "contract.json", tmp_path / "alias.json"
    contract.write_text("{}")
    link(contract, alias)
    with pytest.raises(KdbcheckError, match="overwrite an input"):
        choose_destination(None, alias, [None, contract])


@pytest.mark.parametrize(
    "command", [["scan", "--source", SOURCE], ["diff", SOURCE, SOURCE, "--kdb"]]
)
def test_destination_symlink_target_of_input_directory_is_rejected(kdbcheck, tmp_path, command):
    directory, link_target = tmp_path / "db", tmp_path / "content"
    link_target.write_bytes(AFTER_KDB.read_bytes())
    directory.mkdir()
    (directory / "gfx942.kdb").symlink_to(link_target)
    result = kdbcheck(*command, directory, "-o", link_target)
    assert (result.exit_code, "overwrite an input" in result.stderr) == (2, True)
    assert link_target.read_bytes() == AFTER_KDB.read_bytes()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gfx942.kdb", "names a kernel database"),
        ("gfx942.ukdb-wal", "names a kernel database"),
        ("absent/r.json", "does not exist"),
        (".", "is a folder"),
    ],
)
def test_destination_invalid_path_is_rejected_early(tmp_path, name, cause):
    with pytest.raises(KdbcheckError, match=cause):
        choose_destination(None, tmp_path / name)


def test_destination_interrupted_write_keeps_old_report(tmp_path):
    path = tmp_path / "report.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), Destination("text", path).open() as stream:
        stream.write("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(path.name, "old")]


def test_destination_symlink_writes_utf8_to_target(tmp_path):
    (tmp_path / "latest.txt").symlink_to("report.txt")
    with choose_destination(None, tmp_path / "latest.txt").open() as stream:
        stream.write("\u00e9\n")
    assert (tmp_path / "report.txt").read_bytes() == b"\xc3\xa9\n"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_destination_named_pipe_is_written_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with choose_destination(None, pipe).open() as stream:
            stream.write("report")
        assert reader.read() == b"report"


@pytest.mark.parametrize(
    "name", ["src/solver/conv_direct.cpp", "CMakeLists.txt", "src/kernels/notes", ".git/config"]
)
@pytest.mark.parametrize("command", ["scan", "contract", "diff", "prune"])
def test_destination_source_file_is_rejected_by_every_command(kdbcheck, tmp_path, command, name):
    source = copy_source(tmp_path / "miopen")
    file = source / name
    file.parent.mkdir(exist_ok=True)
    file.write_text("precious")
    arguments = {
        "scan": [AFTER_KDB, "--source", source],
        "contract": ["--source", source],
        "diff": [SOURCE, source],
        "prune": [AFTER_KDB, "--source", source, "--force"],
    }
    result = kdbcheck(command, *arguments[command], "-o", file)
    assert (result.exit_code, file.read_text()) == (2, "precious")
    assert "an input" in result.stderr


@pytest.mark.parametrize("name", ["report.txt", "src/report.html"])
def test_destination_old_report_in_checkout_is_accepted(tmp_path, name):
    report = copy_source(tmp_path / "miopen") / name
    report.write_text("old")
    assert choose_destination(None, report, [tmp_path / "miopen"]).path == report
