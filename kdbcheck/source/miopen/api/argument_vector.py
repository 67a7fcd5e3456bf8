"""`std::vector<OpKernelArg>`: each element keeps the type of the value that it was made from."""

from kdbcheck.source.cpp.interpreter.calls import METHODS, Call
from kdbcheck.source.cpp.interpreter.conversions import CONSTRUCTORS, Argument, Construction
from kdbcheck.source.cpp.interpreter.declarators import decay_type
from kdbcheck.source.cpp.interpreter.layout import compute_layout
from kdbcheck.source.cpp.interpreter.lvalues import Operand
from kdbcheck.source.cpp.symbolic.condition_solver import strip_casts
from kdbcheck.source.cpp.symbolic.types import CHAR, SIZE
from kdbcheck.source.cpp.symbolic.values import Const, Symbolic, Value, force_value
from kdbcheck.source.miopen.api.argument_names import infer_argument_name
from kdbcheck.source.miopen.api.model import ARGUMENT, FILLER, PassedArgument


def make_kernel_argument(argument: Argument) -> Value:
    return Const(
        ARGUMENT, PassedArgument(decay_type(argument.type), infer_argument_name(argument.node))
    )


@METHODS("OpKernelArg.size")
def _get_argument_size(call: Call) -> Operand:
    argument = force_value(call.this)
    if not (isinstance(argument, Const) and isinstance(argument.value, PassedArgument)):
        return call.make_opaque(SIZE)
    return Const(SIZE, compute_layout(argument.value.type).size)


@CONSTRUCTORS("OpKernelArg")
def _construct_argument(request: Construction) -> Value:
    arguments = request.arguments
    if len(arguments) == 1:
        return (
            arguments[0].value
            if arguments[0].value.type == ARGUMENT
            else make_kernel_argument(arguments[0])
        )
    if len(arguments) != 2:
        return Symbolic(ARGUMENT)
    filler = FILLER._replace(arguments=(CHAR, strip_casts(arguments[1].value)))
    return Const(ARGUMENT, PassedArgument(filler, None))
