"""A compact notation for argument lists."""

from dataclasses import replace

from kdbcheck.model.signature import Arg, ArgKind, Signature, ValueClass, align_up

_FORMS = {"i": ValueClass.INTEGER, "f": ValueClass.FLOAT, "s": ValueClass.STRUCT, "v": None}


def parse_sig(text):
    """Parse notation such as `p:out i4:n f8 s40 v2`, laid out like a C struct.

    Those tokens are a pointer, an integer, a float, a struct, and a value with no form, as in a
    binary.
    """
    args = []
    end = 0
    for token in text.split():
        shape, _, name = token.partition(":")
        size = int(shape[1:] or 8)
        offset = align_up(end, min(size, 8))
        kind = ArgKind.POINTER if shape == "p" else ArgKind.VALUE
        args.append(Arg(offset, size, kind, name or None, _FORMS.get(shape[0])))
        end = offset + size
    return Signature(tuple(args))


def strip_sig(signature):
    """Remove names and forms from `signature`, as in a HIP binary."""
    return Signature(tuple(replace(arg, name=None, form=None) for arg in signature.args))
