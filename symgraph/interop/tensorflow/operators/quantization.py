"""The fake quantisation that quantisation-aware training leaves in a graph."""

from symgraph.core.errors import ModelError
from symgraph.core.variable import SDVariable
from symgraph.interop.tensorflow.node import TensorFlowNode, imports
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.expressions.rounding import fake_quantized


def by_inputs(node: TensorFlowNode, x: SDVariable, low: SDVariable, high: SDVariable) -> SDVariable:
    if not 2 <= (bits := node.attribute("num_bits", 8)) <= 16:
        raise ModelError(f"num_bits must be from 2 to 16, not {bits}")
    shape = x.shape[-1:] if node.kind.endswith("PerChannel") else ()
    low, high = (expect_shape(bound, shape, "a bound") for bound in (low, high))
    return fake_quantized(x, low, high, int(node.attribute("narrow_range", False)), 2**bits - 1)


imports("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")(by_inputs)


@imports("FakeQuantWithMinMaxArgs")
def by_attributes(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    low, high = node.attribute("min", -6.0), node.attribute("max", 6.0)
    if not low < high:
        raise ModelError(f"min must be below max, but they are {low} and {high}")
    return by_inputs(node, x, node.sd.scalar(low, x.dtype), node.sd.scalar(high, x.dtype))
