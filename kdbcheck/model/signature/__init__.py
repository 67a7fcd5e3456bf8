"""An argument list as byte ranges, and the comparison of two."""

from kdbcheck.model.signature.align import infer_arg_names
from kdbcheck.model.signature.arg_reads import find_worst_misread, format_arg_label
from kdbcheck.model.signature.compare import Compatibility, compare_signatures
from kdbcheck.model.signature.describe import describe_changes, describe_size
from kdbcheck.model.signature.model import (
    Arg,
    ArgKind,
    Signature,
    StructField,
    ValueClass,
    align_up,
)

__all__ = [
    "Arg",
    "ArgKind",
    "Compatibility",
    "Signature",
    "StructField",
    "ValueClass",
    "align_up",
    "compare_signatures",
    "describe_changes",
    "describe_size",
    "find_worst_misread",
    "format_arg_label",
    "infer_arg_names",
]
