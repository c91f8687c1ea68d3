"""Inputs, constants, and tensors made from a shape."""

from symgraph.core import sizes
from symgraph.core.dtypes import INT32, INT64, is_floating
from symgraph.core.sizes import Size
from symgraph.core.variable import SDVariable
from symgraph.interop.conventions import real_range
from symgraph.interop.inputs import InputOptions
from symgraph.interop.tensorflow.node import OPERATORS, TensorFlowNode, imports, imports_methods
from symgraph.ops.primitives.bounds import checked, provided
from symgraph.ops.primitives.data_sizes import as_size
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import move_axis

imports_methods("", ZerosLike="zeros_like", OnesLike="ones_like")

OPERATORS.update(
    Const=lambda node: node.target.constant(node.attribute("value")),
    Fill=lambda node, shape, value: node.sd.fill(node.target.sizes(shape), value),
)


@imports("Placeholder")
def placeholder(node: TensorFlowNode, name: str, options: InputOptions) -> SDVariable:
    """It takes no inputs, but its name and the import's `shapes` and `constants`."""
    declared = node.attribute("shape", None), node.attribute("dtype")
    return options.variable(node.target, name, *declared)


@imports("PlaceholderWithDefault")
def placeholder_with_default(node: TensorFlowNode, default: SDVariable) -> SDVariable:
    """A size that the node leaves open is the feed's if there is one, and else the default's."""
    sd, declared = node.sd, node.attribute("shape", list(default.shape))
    if declared is None:
        # A vector of integers may be a shape or axes, whose length has to be known.
        is_list = default.ndim == 1 and default.dtype.kind == "i"
        declared = default.shape if is_list else [None] * default.ndim
    shape = [
        as_size(sd.scalar(own, INT64)) if size is None else size
        for size, own in zip(declared, default.shape, strict=True)
    ]
    # Later nodes may fix an open size, which only a feed can then meet.
    for size, own in zip(shape, default.shape, strict=True):
        if size != own:
            fits = sd.scalar(size, INT64).eq(sd.scalar(own, INT64))
            message = (
                "the default's shape does not fit the nodes that read it: feed the placeholder"
            )
            default = provided(default, checked(fits, message))
    return node.target.known.leave_open(sd.identity(default.reshape(shape)))


@imports("Shape", "ShapeN", result="out_type")
def shape(node: TensorFlowNode, *inputs: SDVariable) -> list[SDVariable]:
    return [node.target.size_vector(x.shape, node.attribute("out_type", INT32)) for x in inputs]


@imports("Size", result="out_type", default="int32")
def size(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    return node.sd.scalar(sizes.product(x.shape), INT64)


@imports("Rank", result="out_type", default="int32")
def rank(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    return node.sd.scalar(x.ndim, INT64)


@imports("BroadcastArgs")
def broadcast_shapes(node: TensorFlowNode, *shapes: SDVariable) -> SDVariable:
    longest = sizes.maximum(shapes[0].shape[0], shapes[1].shape[0])
    first, second = (
        node.sd.concat([node.sd.fill([longest - x.shape[0]], 1, x.dtype), x]) for x in shapes
    )
    fits = first.eq(1) | second.eq(1) | first.eq(second)
    check = checked(fits, "the shapes do not broadcast")
    return provided(node.sd.where(first.eq(1), second, first), check)


@imports("Range", result="Tidx", default="int32")
def arange(
    node: TensorFlowNode, start: SDVariable, limit: SDVariable, step: SDVariable
) -> SDVariable:
    sd = node.sd
    if is_floating(start.dtype):
        result = real_range(node.target, start, limit, step)
    else:
        first, last, stride = (node.target.entries(x)[0] for x in (start, limit, step))
        result = sd.range(first, last, step if isinstance(stride, Size) else stride, start.dtype)
    leads_on = sd.where(step > 0, start <= limit, start >= limit)
    return provided(result, checked(leads_on, "the step of a range leads away from its limit"))


@imports("LinSpace")
def linspace(
    node: TensorFlowNode, start: SDVariable, stop: SDVariable, count: SDVariable
) -> SDVariable:
    result = node.sd.linspace(start, stop, node.target.sizes(count)[0])
    return provided(result, checked(count > 0, "the number of points must be above 0"))


@imports("OneHot")
def one_hot(
    node: TensorFlowNode, labels: SDVariable, depth: SDVariable, on: SDVariable, off: SDVariable
) -> SDVariable:
    sd = node.sd
    is_on = sd.expand_dims(labels, -1).eq(Arange.of(node.target.sizes(depth)[0], INT64, sd.graph))
    axis = range(is_on.ndim)[node.attribute("axis", -1)]
    return sd.where(move_axis(is_on, is_on.ndim - 1, axis), on, off)
