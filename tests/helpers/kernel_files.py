"""Kernel files made from signatures, with no source."""

from kdbcheck.model.contract.kernel_source.kernel_set import Definition, KernelFile
from kdbcheck.model.contract.kernel_source.terms import Term
from kdbcheck.model.signature import ArgKind


def make_fixed_kernel_file(path, digest, kernels, complete=True):
    """Build a file whose kernels depend on no option."""
    terms = {Term("const", 1): 0}

    def add_term(op, literal=None, *operands):
        return terms.setdefault(Term(op, literal, operands), len(terms))

    def iter_arg_terms(signature):
        for arg in signature.args:
            op = "pointer" if arg.kind is ArgKind.POINTER else "scalar"
            layout = add_term(op, arg.form.value if arg.form else None, add_term("const", arg.size))
            yield add_term("arg", arg.name, layout, add_term("const", arg.offset))

    definitions = tuple(
        Definition(
            kernel.name,
            0,
            add_term("args", None, *iter_arg_terms(kernel.signature))
            if kernel.signature
            else add_term("const"),
            kernel.source,
        )
        for kernel in kernels
    )
    return KernelFile(path, digest, tuple(terms), definitions, 0 if complete else None)
