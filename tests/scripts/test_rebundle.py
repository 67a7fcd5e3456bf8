from click.testing import CliRunner

from kdbcheck.model.contract.bundled import list_releases, load_release
from kdbcheck.source.extract import extract_contract
from kdbcheck.source.repository.tree import open_tree
from kdbcheck.support.cache import Cache
from scripts.rebundle import main
from tests.helpers import make_history, run_git


def run_rebundle(repository, output, *more):
    arguments = [repository, "-o", output, *more]
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_rebundle_includes_every_release_tag_from_5_0_0(tmp_path):
    history, output = make_history(tmp_path / "repo"), tmp_path / "contracts"
    for tag in ("rocm-4.5.2", "rocm-5.0.0", "rocm-5.3", "rocm-test-1"):
        run_git(history.folder, "tag", tag, history.before)
    for tag in ("rocm-6.2.0", "rocm-6.2.1"):
        run_git(history.folder, "tag", tag, history.after)
    assert "3 releases in 2 files" in run_rebundle(history.folder, output).stdout
    bundled_releases = list_releases(output)
    assert [release.rocm for release in bundled_releases] == ["5.0.0", "6.2.0", "6.2.1"]
    for release in bundled_releases:
        tree = open_tree(history.folder, release.commit)
        assert load_release(release, output) == extract_contract(tree, Cache())


def test_rebundle_without_release_tags_writes_nothing(tmp_path):
    result = run_rebundle(make_history(tmp_path / "repo").folder, tmp_path / "contracts")
    assert result.exit_code == 2
    assert "git fetch --tags" in result.stderr
    assert not (tmp_path / "contracts").exists()


def test_rebundle_records_origin_and_keeps_existing_releases(tmp_path):
    official = make_history(tmp_path / "official").folder
    monorepo, output = make_history(tmp_path / "mono", "projects/miopen").folder, tmp_path / "out"
    run_git(official, "tag", "rocm-6.2.0")
    for tag in ("rocm-6.2.0", "rocm-6.3.1"):
        run_git(monorepo, "tag", tag, "before")
    run_git(monorepo, "tag", "therock-7.13")
    run_rebundle(official, output, "--monorepo", monorepo, "--monorepo-origin", "owner/fork")
    bundled_releases = list_releases(output)
    assert [(release.rocm, release.origin) for release in bundled_releases] == [
        ("6.2.0", "ROCm/MIOpen"),
        ("6.3.1", "owner/fork"),
        ("7.13.0", "owner/fork"),
    ]
    assert "6.3.1, 7.13.0" in run_rebundle(official, output).stderr
    assert run_rebundle(official, output, "--only", "6.2").exit_code == 0
    assert list_releases(output) == bundled_releases
    assert all((output / release.file).exists() for release in bundled_releases)
