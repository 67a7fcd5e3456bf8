"""A listing as the document of `schemas/show.schema.json`, one row to a line."""

import json
from typing import Any, TextIO

from kdbcheck.kdb.codeobject.model import CodeObject, Kernel
from kdbcheck.model.json import serialize_signature
from kdbcheck.model.results.decode_error import DecodeError
from kdbcheck.support.json_stream import encode_unclosed_object, stream_array
from kdbcheck.tools.show.rows import ListedRow, Listing


def write_json(listing: Listing, stream: TextIO) -> None:
    stream.write(encode_unclosed_object({"schema": 1, "path": str(listing.path)}) + ', "rows": ')
    stream.writelines(
        stream_array((json.dumps(_serialize_row(entry)) for entry in listing), 0, close="\n]")
    )
    totals = listing.totals
    summary = {
        "rows": totals.rows,
        "kernels": totals.kernels,
        "unreadable": totals.unreadable,
        "unsearched": totals.unsearched,
    }
    error = str(listing.error) if listing.error else None
    stream.write(f', "summary": {json.dumps(summary)}, "error": {json.dumps(error)}}}\n')


def _serialize_row(entry: ListedRow) -> dict[str, Any]:
    row, content = entry.row, entry.row.content
    return {
        "id": row.id,
        "kernel_file": row.kernel_name,
        "options": row.options,
        "error": content.message if isinstance(content, DecodeError) else None,
        "objects": []
        if isinstance(content, DecodeError)
        else list(map(_serialize_code_object, content.objects)),
        "extracted": None if entry.extracted is None else str(entry.extracted),
    }


def _serialize_code_object(code_object: CodeObject) -> dict[str, Any]:
    return {
        "version": code_object.version,
        "target": str(code_object.target),
        "processor": code_object.target.processor,
        "xnack": code_object.target.xnack.value,
        "sramecc": code_object.target.sramecc.value,
        "bundle_id": code_object.bundle_id,
        "kernels": None
        if code_object.kernels is None
        else list(map(_serialize_kernel, code_object.kernels)),
    }


def _serialize_kernel(kernel: Kernel) -> dict[str, Any]:
    resources = kernel.resources
    return {
        "name": kernel.name,
        "signature": None if kernel.signature is None else serialize_signature(kernel.signature),
        "kernarg_bytes": resources.kernarg_bytes,
        "wavefront_size": resources.wavefront_size,
        "max_workgroup_size": resources.max_workgroup_size,
        "lds_bytes": resources.lds_bytes,
        "scratch_bytes": resources.scratch_bytes,
        "dynamic_stack": resources.dynamic_stack,
        "sgprs": resources.sgprs,
        "vgprs": resources.vgprs,
        "agprs": resources.agprs,
    }
