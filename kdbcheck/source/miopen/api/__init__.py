"""Models of MIOpen's kernel launch APIs, one per module. Importing a module registers it.

Templates, macros, structs and `visit_float` are ordinary C++ and need no model.
"""

from kdbcheck.source.miopen.api import (  # noqa: F401
    add_kernel,
    argument_vector,
    build_parameters,
    cached_kernel,
    helpers,
    kernel_call,
    solution,
)
