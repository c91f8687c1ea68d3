"""Reductions, running sums, sorting, products and Fourier transforms."""

from collections.abc import Sequence

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import BOOL, FLOAT64, INT64
from symgraph.core.sizes import Shape
from symgraph.interop.onnx.export.elementwise import log1p
from symgraph.interop.onnx.export.nodes import Call, NodeWriter, OnnxValue, exports
from symgraph.ops.primitives import reductions
from symgraph.ops.primitives.fourier import FourierTransform
from symgraph.ops.primitives.products import Contract, MatMul
from symgraph.ops.primitives.scans import CumProd, CumSum, LinearRecurrence, LogCumSumExp
from symgraph.ops.primitives.sorting import ArgSort
from symgraph.ops.primitives.views import inverse_permutation


def _as_rows(
    node: NodeWriter, x: OnnxValue, shape: Shape, axes: Sequence[int]
) -> tuple[OnnxValue, Shape]:
    """`x` as a matrix whose rows run over `axes`, and its shape."""
    others = [axis for axis in range(len(shape)) if axis not in axes]
    counts = tuple(sizes.product(shape[axis] for axis in group) for group in (others, axes))
    return node.reshape(node.permute(x, [*others, *axes]), counts), counts


def _reduce(node: NodeWriter, kind: str, x: OnnxValue, call: Call) -> OnnxValue:
    if not call.op.axes:
        return x
    return node(kind, x, node.constant(call.op.axes), keepdims=int(call.op.keepdims))


def _integer_sum(
    node: NodeWriter, x: OnnxValue, shape: Shape, axes: Sequence[int], kept: Shape
) -> OnnxValue:
    """onnxruntime reduces integers in float64, which rounds large ones. Its `MatMul` is exact."""
    rows, (_, length) = _as_rows(node, x, shape, axes)
    ones = node.expand(node.constant(1, x.dtype), (length, 1))
    return node.reshape(node("MatMul", rows, ones), kept)


def _integer_product(node: NodeWriter, x: OnnxValue, call: Call) -> OnnxValue:
    """A loop, since onnxruntime would multiply in float64."""
    rows, (count, length) = _as_rows(node, x, call.shapes[0], call.op.axes)
    start, inner = node.expand(node.constant(1, x.dtype), [count]), node.inner()
    step, is_running, before = inner.fresh(INT64), inner.fresh(BOOL), inner.fresh(x.dtype)
    after = inner("Mul", before, inner("Gather", rows, step, axis=1))
    body = inner.subgraph([step, is_running, before], [is_running, after], scalars=2)
    result = node.fresh(x.dtype)
    node.add("Loop", [node.size(length), node.constant(True, BOOL), start], [result], body=body)
    return node.reshape(result, call.shape)


def _promoted(node: NodeWriter, call: Call) -> list[OnnxValue]:
    # Unsigned sums have the bits of signed ones.
    dtype = INT64 if call.dtype == np.uint64 else call.dtype
    return [node.widened(node.cast(x, dtype)) for x in call.inputs]


@exports(reductions.Sum, reductions.Prod)
def _total(node: NodeWriter, call: Call) -> OnnxValue:
    [x] = _promoted(node, call)
    if x.dtype.kind == "f":
        return _reduce(node, f"Reduce{type(call.op).__name__}", x, call)
    if type(call.op) is reductions.Prod:
        return _integer_product(node, x, call)
    return _integer_sum(node, x, call.shapes[0], call.op.axes, call.shape)


@exports(reductions.Max, reductions.Min)
def _extreme(node: NodeWriter, call: Call) -> OnnxValue:
    x = node.widened(call.inputs[0])
    result = _reduce(node, f"Reduce{type(call.op).__name__}", x, call)
    if x.dtype.kind != "f":
        return result
    nans = node("Where", node("IsNaN", x), x, 0)  # which onnxruntime would skip
    return node("Add", result, _reduce(node, "ReduceSum", nans, call))


@exports(reductions.AnyTrue, reductions.AllTrue)
def _truth(node: NodeWriter, call: Call) -> OnnxValue:
    x, is_any = node.cast(call.inputs[0], call.dtype), type(call.op) is reductions.AnyTrue
    count = _reduce(node, "ReduceSum", node.cast(x if is_any else node("Not", x), INT64), call)
    return node("Greater" if is_any else "Equal", count, 0)


@exports(reductions.ArgMax, reductions.ArgMin)
def _position(node: NodeWriter, call: Call) -> OnnxValue:
    rows, _ = _as_rows(node, node.widened(call.inputs[0]), call.shapes[0], call.op.axes)
    result = node(type(call.op).__name__, rows, dtype=INT64, axis=1)
    if rows.dtype.kind == "f":  # the first NaN wins
        nans = node.cast(node("IsNaN", rows), rows.dtype)
        has_nan = node("Greater", node("ReduceMax", nans, node.constant([1])), 0)
        result = node("Where", has_nan, node("ArgMax", nans, dtype=INT64, axis=1), result)
    return node.reshape(result, call.shape)


@exports(reductions.First)
def _first(node: NodeWriter, call: Call) -> OnnxValue:
    x, axes = node.widened(call.inputs[0]), call.op.axes
    if axes:
        x = node("Slice", x, *map(node.constant, ([0] * len(axes), [1] * len(axes), axes)))
    # A sum gives 0 for an empty axis.
    if x.dtype.kind == "f":
        return _reduce(node, "ReduceSum", x, call)
    shape = tuple(sizes.minimum(n, 1) if i in axes else n for i, n in enumerate(call.shapes[0]))
    return _integer_sum(node, x, shape, axes, call.shape)


@exports(reductions.Unbroadcast)
def _unbroadcast(node: NodeWriter, call: Call) -> OnnxValue:
    # Each doubtful axis is split into (copies, size), and the copies are summed.
    split: list[sizes.Extent] = []
    axes = []
    for small, large in zip(call.shape, call.shapes[0], strict=True):
        if small != large:
            axes.append(len(split))
            split.append(large // small)
        split.append(small)
    x = node.reshape(node.widened(call.inputs[0]), split)
    if x.dtype.kind != "f":
        return _integer_sum(node, x, tuple(split), axes, call.shape)
    return node("ReduceSum", x, node.constant(axes), keepdims=0) if axes else x


@exports(CumSum)
def _running_sum(node: NodeWriter, call: Call) -> OnnxValue:
    op, [x] = call.op, _promoted(node, call)
    x = node.cast(x, FLOAT64) if x.dtype.kind == "f" else x
    axis = node.constant(op.axis)
    return node("CumSum", x, axis, exclusive=int(op.exclusive), reverse=int(op.reverse))


def _log_add_exp(node: NodeWriter, x: OnnxValue, y: OnnxValue) -> OnnxValue:
    gap = node("Where", node("Equal", x, y), 0, node("Abs", node("Sub", x, y)))
    return node("Add", node("Max", x, y), log1p(node, node("Exp", node("Neg", gap))))


@exports(CumProd, LinearRecurrence, LogCumSumExp)
def _recurrence(node: NodeWriter, call: Call) -> OnnxValue:
    op, length = call.op, call.shape[call.op.axis]
    order = [op.axis, *(axis for axis in range(len(call.shape)) if axis != op.axis)]
    shape = [call.shape[axis] for axis in order]
    dtype = FLOAT64 if call.dtype.kind == "f" else INT64
    places = node.grid(length, length - 1, -1) if op.reverse else node.grid(length)
    rows = [node("Gather", node.permute(node.cast(x, dtype), order), places) for x in call.inputs]
    is_sum = type(op) is LogCumSumExp
    start = node.expand(node.constant(-np.inf if is_sum else 1, dtype), shape[1:])
    inner = node.inner()
    step, is_running, before = inner.fresh(INT64), inner.fresh(BOOL), inner.fresh(dtype)
    factor, *terms = (inner("Gather", x, step) for x in rows)
    after = _log_add_exp(inner, factor, before) if is_sum else inner("Mul", factor, before)
    if terms:
        after = inner("Where", inner("Equal", step, 0), terms[0], inner("Add", after, terms[0]))
    kept = before if not terms and op.exclusive else after
    body = inner.subgraph([step, is_running, before], [is_running, after, kept], scalars=2)
    outputs = [node.fresh(dtype), node.fresh(dtype)]
    node.add("Loop", [node.size(length), node.constant(True, BOOL), start], outputs, body=body)
    result = node("Gather", node.reshape(outputs[1], shape), places)
    return node.permute(result, inverse_permutation(order))


@exports(ArgSort)
def _sort(node: NodeWriter, call: Call) -> OnnxValue:
    op, x, length = call.op, node.widened(call.inputs[0]), call.shapes[0][call.op.axis]

    def order(keys: OnnxValue, count: sizes.Extent) -> OnnxValue:
        outputs = [node.fresh(keys.dtype), node.fresh(INT64)]
        largest = int(op.descending)
        node.add("TopK", [keys, node.shape([count])], outputs, axis=op.axis, largest=largest)
        return outputs[1]

    if x.dtype.kind != "f":
        return order(x, call.shape[op.axis])
    # TopK is stable but gives NaN no place, so a second sort moves the NaNs past infinity.
    nans = node("IsNaN", x)
    first = order(node("Where", nans, np.inf, x), length)
    flags = node("GatherElements", node.cast(nans, x.dtype), first, axis=op.axis)
    return node("GatherElements", first, order(flags, call.shape[op.axis]), axis=op.axis)


@exports(MatMul)
def _matmul(node: NodeWriter, call: Call) -> OnnxValue:
    left, right = _promoted(node, call)
    if len(call.shapes[0]) > 1 and len(call.shapes[1]) > 1:
        return node("MatMul", left, right)
    # onnxruntime mishandles vectors in empty products.
    left = node.reshape(left, (1, *call.shapes[0])) if len(call.shapes[0]) == 1 else left
    right = node.reshape(right, (*call.shapes[1], 1)) if len(call.shapes[1]) == 1 else right
    return node.reshape(node("MatMul", left, right), call.shape)


@exports(Contract)
def _contract(node: NodeWriter, call: Call) -> OnnxValue:
    left, right, result = call.op.labels
    size = dict(zip(left + right, call.shapes[0] + call.shapes[1], strict=True))
    batch = [letter for letter in result if letter in left and letter in right]
    rows, columns = ([c for c in result if c not in other] for other in (right, left))
    summed = [letter for letter in left if letter not in result]

    def matrices(x: OnnxValue, labels: str, *groups: Sequence[str]) -> OnnxValue:
        moved = node.permute(x, [labels.index(letter) for group in groups for letter in group])
        return node.reshape(moved, [sizes.product(size[c] for c in group) for group in groups])

    x, y = _promoted(node, call)
    x, y = matrices(x, left, batch, rows, summed), matrices(y, right, batch, summed, columns)
    order = batch + rows + columns
    product = node.reshape(node("MatMul", x, y), [size[letter] for letter in order])
    return node.permute(product, [order.index(letter) for letter in result])


@exports(FourierTransform)
def _fourier_transform(node: NodeWriter, call: Call) -> OnnxValue:
    """In float64: in float32, onnxruntime keeps three digits at a length such as 48,000."""
    rows = (sizes.product(call.shape[:-2]), *call.shapes[0][-2:])
    x = node.reshape(node.cast(call.inputs[0], FLOAT64), rows)
    return node.reshape(node("DFT", x, axis=1, inverse=int(call.op.is_inverse)), call.shape)
