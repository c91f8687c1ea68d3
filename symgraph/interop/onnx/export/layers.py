"""The composites that stay whole where ONNX has the same op, since runtimes run those faster."""

from typing import Any

from symgraph.core.dtypes import FLOAT32
from symgraph.core.op import DynamicCustomOp
from symgraph.core.shapes import is_static
from symgraph.interop.onnx.export.nodes import Call, NodeWriter, OnnxValue, exports
from symgraph.ops.composites.convolution import Convolution, MaxPooling
from symgraph.ops.composites.softmax import Softmax
from symgraph.ops.primitives.windows import Sliding


def stays_whole(op: DynamicCustomOp) -> bool:
    if type(op) not in (Convolution, MaxPooling, Softmax):
        return False
    if any(x.dtype != FLOAT32 or 0 in x.shape for x in op.inputs):
        return False
    if isinstance(op, Softmax):
        return not op.flatten
    assert isinstance(op, Sliding)
    if not is_static(op.iArgs) or not 1 <= op.spatial_rank <= 3:
        return False
    if isinstance(op, Convolution):
        return is_static(op.inputs[1].shape)
    # onnxruntime's pooling starts from the lowest finite number, which shows in a padded window.
    return op.slides == op.unpadded_slides


def _sliding(
    node: NodeWriter, kind: str, op: Sliding, x: OnnxValue, *others: OnnxValue, **more: Any
) -> OnnxValue:
    kernel, strides, dilations, before, after = zip(*op.slides, strict=True)
    more |= {"kernel_shape": kernel, "strides": strides, "dilations": dilations}
    last = op.spatial_rank + 1
    x = x if op.channels_first else node.permute(x, [0, last, *range(1, last)])
    y = node(kind, x, *others, pads=before + after, **more)
    return y if op.channels_first else node.permute(y, [0, *range(2, last + 1), 1])


@exports(Convolution)
def _convolution(node: NodeWriter, call: Call) -> OnnxValue:
    (x, weights, *bias), rank = call.inputs, call.op.spatial_rank
    weights = node.permute(weights, [rank + 1, rank, *range(rank)])
    return _sliding(node, "Conv", call.op, x, weights, *bias, group=call.op.groups)


@exports(MaxPooling)
def _max_pooling(node: NodeWriter, call: Call) -> OnnxValue:
    """onnxruntime loses NaN and minus infinity, so a second pooling, of marks, finds those."""
    [x], lowest = call.inputs, float("-inf")
    marks = node("Where", node("IsNaN", x), 2, node.cast(node("Greater", x, lowest), x.dtype))
    largest, mark = (_sliding(node, "MaxPool", call.op, image) for image in (x, marks))
    special = node("Where", node("Equal", mark, 0), node.constant(lowest, x.dtype), float("nan"))
    return node("Where", node("Equal", mark, 1), largest, special)


@exports(Softmax)
def _softmax(node: NodeWriter, call: Call) -> OnnxValue:
    [x], axis = call.inputs, call.op.axis
    # A row that is wholly masked gives zeros here, and NaN in ONNX.
    is_open = node.cast(node("Not", node("Equal", x, float("-inf"))), x.dtype)
    is_masked = node("Equal", node("ReduceSum", is_open, node.constant([axis])), 0)
    return node("Where", is_masked, 0, node("Softmax", x, axis=axis))
