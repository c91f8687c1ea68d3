"""Each `sd.grad` builds a backward pass of its own. A picture shows equal nodes of those once."""

from collections.abc import Iterable

from symgraph.core.op import DynamicCustomOp
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.primitives.sources import Scalar

GRADIENTS = "gradients"


def duplicates(ops: Iterable[DynamicCustomOp]) -> dict[SDVariable, SDVariable]:
    """For each backward variable that repeats an earlier one, that one. `ops` are in order."""
    originals: dict[SDVariable, SDVariable] = {}
    seen: dict[object, DynamicCustomOp] = {}
    constants: dict[object, SDVariable] = {}
    for op in ops:
        # A gradient itself, or a variable that was renamed, keeps its box.
        if not (op.origin.is_backward and all(map(_is_inner, op.outputs))):
            continue
        for leaf in op.inputs:
            if leaf.op is None and leaf.variable_type is VariableType.CONSTANT and _is_inner(leaf):
                key = leaf.dtype, leaf.shape, leaf.value.tobytes()
                if (constant := constants.setdefault(key, leaf)) is not leaf:
                    originals[leaf] = constant
        inputs = tuple([_key(originals.get(variable, variable)) for variable in op.inputs])
        if (first := seen.setdefault(op.identity(inputs), op)) is not op:
            originals.update(zip(op.outputs, first.outputs, strict=True))
    return originals


def _key(variable: SDVariable) -> object:
    """Each use of a number has a node of its own, so numbers count by their value."""
    return variable.op.identity(()) if type(variable.op) is Scalar else variable


def _is_inner(variable: SDVariable) -> bool:
    return variable.name.startswith(f"{GRADIENTS}/")
