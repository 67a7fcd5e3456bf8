"""Compare two KDBs: added, removed and rebuilt rows, and kernels whose arguments changed."""

import contextlib
import glob
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kdbcheck.check.changes.model import CHANGE_KINDS, Change, ChangeKind, Side
from kdbcheck.check.changes.versions import compute_signature_similarity
from kdbcheck.kdb.codeobject.model import Binary
from kdbcheck.kdb.decode.reading import decode_rows, open_with_progress, require_hash_columns
from kdbcheck.kdb.decode.row import DecodedRow
from kdbcheck.kdb.store.keys import split_object_name
from kdbcheck.model.signature import Signature
from kdbcheck.model.signature.changes import SignatureChangeKind, classify_signature_change
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError

_Kernels = tuple[tuple[str, Signature | None], ...]
_Key = tuple[str, str]  # the file and the options


class _Row(NamedTuple):
    id: int
    md5: str | None  # valid only if the row is readable
    kernels: _Kernels
    unknown_reason: str  # why its kernels are not known
    readable: bool


_Rows = dict[_Key, list[_Row]]  # A key has several rows only where the unique index is missing.
_AMBIGUOUS = "the {} KDB has different rows under one key, and MIOpen may load any of them"


def compare_databases(old_path: Path, new_path: Path, cache: Cache) -> Iterator[Change]:
    """Yield the changes between two KDBs, pairing their rows by key."""
    old, new = _read_rows(old_path, cache), _read_rows(new_path, cache)
    removed: dict[str, list[_Row]] = defaultdict(list)
    for key, row in _iterate_rows(old):
        if key not in new:
            removed[key[0]].append(row)
            yield _make_row_change(ChangeKind.ROW_REMOVED, key, row, None)
    removed_variants = {file: _collect_variants(rows) for file, rows in removed.items()}
    old_variants = _collect_variants_by_file(
        (key, row) for key, row in _iterate_rows(old) if key[0] in removed
    )
    for key, row in _iterate_rows(new):
        if row is new[key][0] and (len(new[key]) > 1 or len(old.get(key, ())) > 1):
            reason = _AMBIGUOUS.format("new" if len(new[key]) > 1 else "old")
            yield _make_row_change(
                ChangeKind.UNDECIDED,
                key,
                old[key][-1] if key in old else None,
                new[key][-1],
                reason,
            )
        if key in old:
            identical = [
                old_row for old_row in old[key] if old_row.readable and old_row.md5 == row.md5
            ]
            for earlier in identical if len(new[key]) > 1 and identical else old[key]:
                yield from _compare_rows(key, earlier, row)
            continue
        yield _make_row_change(ChangeKind.ROW_ADDED, key, None, row)
        if not row.readable:
            reason = f"a new row cannot be read: {row.unknown_reason}"
            yield _make_row_change(ChangeKind.UNDECIDED, key, None, row, reason)
        if key[0] in removed_variants:
            yield from _compare_rekeyed_row(
                key, row, removed_variants[key[0]], old_variants[key[0]]
            )


def _iterate_rows(rows: _Rows) -> Iterator[tuple[_Key, _Row]]:
    return ((key, row) for key, key_rows in rows.items() for row in key_rows)


def _read_rows(path: Path, cache: Cache) -> _Rows:
    rows: _Rows = {}
    interned: dict[object, _Kernels] = {}
    with open_with_progress(path) as kdb:
        require_hash_columns(kdb)
        hashes = {row.id: row.stored.md5 for row in kdb.iter_rows()}
        with contextlib.closing(decode_rows(kdb, cache=cache)) as decoded:
            for row in decoded:
                kernels, unknown_reason = _list_kernels(row)
                # Equal signatures are one object, and slow to hash.
                kernels = interned.setdefault(
                    tuple((name, id(signature)) for name, signature in kernels), kernels
                )
                readable = isinstance(row.content, Binary)
                new_row = _Row(row.id, hashes.pop(row.id, None), kernels, unknown_reason, readable)
                key_rows = rows.setdefault((sys.intern(row.kernel_name), row.options), [])
                if not (
                    readable
                    and any(other.readable and other.md5 == new_row.md5 for other in key_rows)
                ):
                    key_rows.append(new_row)
    if not rows:
        raise KdbcheckError(f"{path} has no rows", "Name a KDB that holds kernels")
    return rows


def _list_kernels(row: DecodedRow) -> tuple[_Kernels, str]:
    if not isinstance(row.content, Binary):
        return (), row.content.message
    objects = row.content.objects
    signatures = {
        kernel.name: kernel.signature for code in objects for kernel in code.kernels or ()
    }
    is_incomplete = None in signatures.values() or any(code.kernels is None for code in objects)
    return tuple(
        signatures.items()
    ), "its metadata does not list all arguments" if is_incomplete else ""


def _compare_rows(key: _Key, old: _Row, new: _Row) -> Iterator[Change]:
    if old.readable and new.readable:
        if old.md5 == new.md5:
            return
        yield _make_row_change(ChangeKind.ROW_REBUILT, key, old, new)
    if old.unknown_reason or new.unknown_reason:
        side, row = ("new", new) if new.unknown_reason else ("old", old)
        reason = f"in the {side} row, {row.unknown_reason}"
        yield _make_row_change(ChangeKind.UNDECIDED, key, old, new, reason)
    if old.kernels == new.kernels or not (old.kernels and new.kernels):
        return
    before, after = dict(old.kernels), dict(new.kernels)
    for name in sorted(before.keys() | after.keys()):
        old_signature, new_signature = before.get(name), after.get(name)
        if name not in before or name not in after:
            kind = ChangeKind.ADDED if name in after else ChangeKind.REMOVED
            yield _make_kernel_change(
                kind, key, name, (old.id, old_signature), (new.id, new_signature)
            )
        elif (
            old_signature
            and new_signature
            and (change_kind := classify_signature_change(old_signature, new_signature))
            is not SignatureChangeKind.NONE
        ):
            yield _make_kernel_change(
                CHANGE_KINDS[change_kind],
                key,
                name,
                (old.id, old_signature),
                (new.id, new_signature),
            )


_Variants = dict[str, dict[int, tuple[int, Signature]]]  # by kernel: a row for each signature


def _collect_variants(rows: Iterable[_Row]) -> _Variants:
    variants: _Variants = defaultdict(dict)
    for row in rows:
        for name, signature in row.kernels:
            if signature:
                variants[name].setdefault(id(signature), (row.id, signature))
    return variants


def _collect_variants_by_file(rows: Iterable[tuple[_Key, _Row]]) -> dict[str, _Variants]:
    by_file = defaultdict(list)
    for (file, _), row in rows:
        by_file[file].append(row)
    return {file: _collect_variants(file_rows) for file, file_rows in by_file.items()}


def _compare_rekeyed_row(
    key: _Key, row: _Row, removed: _Variants, old_variants: _Variants
) -> Iterator[Change]:
    """Yield each kernel that reappears under other options, with arguments that no old row had."""
    for name, new_signature in row.kernels:
        if not new_signature or name not in removed:
            continue
        if all(
            classify_signature_change(old_signature, new_signature) is not SignatureChangeKind.NONE
            for _, old_signature in old_variants[name].values()
        ):
            nearest = _find_closest_variant(removed[name].values(), new_signature)
            kind = CHANGE_KINDS[classify_signature_change(nearest[1], new_signature)]
            change = _make_kernel_change(kind, key, name, nearest, (row.id, new_signature))
            yield replace(change, options_changed=True)


def _find_closest_variant(
    variants: Iterable[tuple[int, Signature]], signature: Signature
) -> tuple[int, Signature]:
    return max(variants, key=lambda variant: compute_signature_similarity(variant[1], signature))


def _make_row_change(
    kind: ChangeKind, key: _Key, old: _Row | None, new: _Row | None, reason: str = ""
) -> Change:
    return Change(
        glob.escape(split_object_name(key[0])[0]),
        "*",
        kind,
        reason=reason,
        old_row=old.id if old else None,
        new_row=new.id if new else None,
        options=key[1],
    )


def _make_kernel_change(
    kind: ChangeKind,
    key: _Key,
    name: str,
    old: tuple[int, Signature | None],
    new: tuple[int, Signature | None],
) -> Change:
    breaking = kind in CHANGE_KINDS.values()
    return Change(
        glob.escape(split_object_name(key[0])[0]),
        glob.escape(name),
        kind,
        breaking,
        before=old[1],
        after=new[1],
        side=Side.KERNEL if breaking else None,
        needs_rebuild=breaking,
        old_row=old[0],
        new_row=new[0],
        options=key[1],
    )
