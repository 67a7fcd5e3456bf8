"""DVC pointer files. Git tracks only the pointer, so its data file may be from another commit."""

import hashlib
import os
import re
from pathlib import Path

from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.escape import format_path_argument, format_shell_command
from kdbcheck.support.textfile import read_small_text

SUFFIX = ".dvc"
_MD5 = re.compile(r"[0-9a-f]{32}")
_CHUNK_BYTES = 2**20


def find_pointer(path: Path) -> Path | None:
    pointer = Path(f"{path}{SUFFIX}")
    return pointer if os.path.lexists(pointer) else None


def make_not_pulled_error(path: Path, pointer: Path) -> KdbcheckError:
    return KdbcheckError(
        f"{path} does not exist: only its DVC pointer is there",
        f"Run `{_format_dvc_command('pull', pointer)}`",
    )


def require_pulled(path: Path) -> None:
    """Raise KdbcheckError if `path` does not match the size and MD5 in its DVC pointer."""
    pointer = find_pointer(path)
    if pointer is None:
        return
    md5, size = _read_pointer(pointer, path.name)
    if size not in (None, str(path.stat().st_size)) or md5 != _compute_md5(path):
        raise KdbcheckError(
            f"{path} is not the file that its DVC pointer names",
            f"Run `{_format_dvc_command('pull', pointer)}`, as after each change of branch. If you "
            f"replaced the "
            f"file on purpose, run `{_format_dvc_command('add', path)}`",
        )


def _read_pointer(pointer: Path, name: str) -> tuple[str, str | None]:
    """Return the MD5 and the size that a pointer states for the file of that name."""
    import yaml

    try:
        # As text, since an MD5 can look like a number.
        outputs = yaml.load(read_small_text(pointer), yaml.BaseLoader)["outs"]
        (output,) = (entry for entry in outputs if os.path.normpath(entry["path"]) == name)
        if _MD5.fullmatch(md5 := output["md5"].lower()):
            return md5, output.get("size")
    except yaml.YAMLError, RecursionError, LookupError, TypeError, ValueError, AttributeError:
        pass
    raise KdbcheckError(
        f"{pointer} cannot be read as a DVC pointer that gives the MD5 of {name}",
        "Restore it from git, or resolve its merge conflict, and run `dvc pull`",
    )


def _compute_md5(path: Path) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()


def _format_dvc_command(subcommand: str, path: Path) -> str:
    return format_shell_command(["dvc", subcommand, format_path_argument(str(path))])
