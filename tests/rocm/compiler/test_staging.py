import pytest

from kdbcheck.rocm.compiler.model import BuildFailure
from kdbcheck.rocm.compiler.staging import BuildSources, SourceStage

FILES = {"a.s": b'.include "b.inc"', "b.inc": b'.include "c.inc" "a.s"', "c.inc": b"", "d.inc": b""}


def stage_file(directory, files, name="a.s"):
    sources = BuildSources(
        locate=lambda requested, _includer: requested if requested in files else None,
        read=lambda paths: ((path, files[path]) for path in paths),
    )
    return SourceStage(sources, directory / "stage").stage_files([name])[name]


@pytest.mark.parametrize(("edited", "counts"), [("a.s", True), ("c.inc", True), ("d.inc", False)])
def test_stage_digest_covers_only_included_files(tmp_path, edited, counts):
    after = stage_file(tmp_path, {**FILES, edited: FILES[edited] + b" "})
    assert (after.digest != stage_file(tmp_path, FILES).digest) == counts


@pytest.mark.parametrize("name", ["../../a.s", "..\\..\\a.s", "C:a.s"])
def test_stage_name_escaping_directory_is_not_written(tmp_path, name):
    assert isinstance(stage_file(tmp_path, {name: b""}, name), BuildFailure)
    assert list(tmp_path.rglob("*a.s")) == []


def test_stage_missing_include_is_named_in_failure(tmp_path):
    assert "c.inc cannot be read" in stage_file(tmp_path, {**FILES, "c.inc": None}).cause
