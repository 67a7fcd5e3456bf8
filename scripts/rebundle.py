"""`make contracts`: rebuild the bundled contracts from the release tags of MIOpen."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from kdbcheck.model.contract import bundled
from kdbcheck.model.contract.model import Contract
from kdbcheck.source.extract import extract_contract
from kdbcheck.source.repository.git import Repository
from kdbcheck.source.repository.tree import open_tree
from kdbcheck.support.cache import get_user_cache
from kdbcheck.support.errors import KdbcheckError
from scripts.bundling import write_bundles

OLDEST_VERSION = (5, 0, 0)
_TAG = re.compile(r"rocm-\d{1,4}\.\d{1,4}\.\d{1,4}|therock-\d{1,4}\.\d{1,4}(\.\d{1,4})?")
_DIRECTORY_TYPE = click.Path(path_type=Path)


@dataclass(frozen=True)
class Tag:
    """A release's tag in one repository."""

    name: str
    folder: Path
    origin: str


def find_release_tags(repositories: Mapping[str, Path]) -> dict[str, Tag]:
    """Map each ROCm version to its tag, in the first of `repositories` that has the release."""
    tags: dict[str, Tag] = {}
    for origin, directory in repositories.items():
        for name in Repository(directory).run_git("tag", "--list").decode(errors="replace").split():
            if _TAG.fullmatch(name) and bundled.parse_rocm_version(name) >= OLDEST_VERSION:
                tags.setdefault(_normalize_version(name), Tag(name, directory, origin))
    if not tags:
        raise KdbcheckError(
            f"no tag from rocm-5.0.0 on is in {', '.join(map(str, repositories.values()))}",
            "Fetch the tags with `git fetch --tags`",
        )
    return tags


def extract_release_contracts(tags: Mapping[str, Tag]) -> Iterator[tuple[str, str, Contract]]:
    for version in sorted(tags, key=bundled.parse_rocm_version):
        tag = tags[version]
        commit = Repository(tag.folder).resolve_commit(f"refs/tags/{tag.name}")
        contract = extract_contract(open_tree(tag.folder, commit), get_user_cache())
        coverage = contract.coverage
        click.echo(f"{tag.name}: {coverage.resolved} of {coverage.sites} sites", err=True)
        yield version, commit, contract


def rebuild_bundles(
    directory: Path, tags: Mapping[str, Tag], only: Sequence[str]
) -> list[bundled.Release]:
    existing = bundled.list_releases(directory)
    requested = {*map(_normalize_version, only)} or {*tags, *(release.rocm for release in existing)}
    if missing := sorted(requested - tags.keys(), key=bundled.parse_rocm_version):
        raise KdbcheckError(
            f"no repository has a tag for ROCm {', '.join(missing)}",
            "Give the one that index.json names, as MIOPEN_GIT or MONOREPO_GIT",
        )
    return write_bundles(
        directory,
        extract_release_contracts({version: tags[version] for version in requested}),
        {version: tag.origin for version, tag in tags.items()},
        [release for release in existing if release.rocm not in requested],
    )


def _normalize_version(text: str) -> str:
    return ".".join(map(str, bundled.parse_rocm_version(text)))


@click.command()
@click.argument("repository", type=_DIRECTORY_TYPE)
@click.option("--monorepo", type=_DIRECTORY_TYPE, help=f"A git directory of {bundled.MONOREPO}.")
@click.option("--monorepo-origin", default=bundled.MONOREPO, help="Its OWNER/NAME, for a fork.")
@click.option("--only", multiple=True, metavar="VERSION", help="Derive this, and keep the rest.")
@click.option("-o", "output", type=_DIRECTORY_TYPE, help="Write to this folder.")
def main(
    repository: Path,
    monorepo: Path | None,
    monorepo_origin: str,
    only: Sequence[str],
    output: Path | None,
) -> None:
    """Rebuild schemas/contracts from a git directory of ROCm/MIOpen."""
    directory = output or bundled.get_bundle_directory()
    repositories = {bundled.OFFICIAL: repository, monorepo_origin: monorepo}
    try:
        tags = find_release_tags({origin: path for origin, path in repositories.items() if path})
        releases = rebuild_bundles(directory, tags, only)
    except KdbcheckError as error:
        raise click.UsageError(str(error)) from error
    files = {directory / release.file for release in releases}
    size = sum(path.stat().st_size for path in files)
    click.echo(f"{len(releases)} releases in {len(files)} files, {size:,} bytes, in {directory}")


if __name__ == "__main__":
    main()
