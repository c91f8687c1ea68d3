"""Carrying a layout through the ops between convolutions, so that nothing is transposed there.

An op whose input has a layout is written again over the memory itself, and its result has a layout
too. Any other op reads a view of that memory.
"""

from collections.abc import Callable, Sequence
from typing import Any

from symgraph.compiler.convolution.layouts import Layout
from symgraph.compiler.convolution.writer import Writer
from symgraph.core import sizes
from symgraph.core.program import Instruction, Program
from symgraph.core.sizes import Shape
from symgraph.ops.primitives import indexing, reductions, views
from symgraph.ops.primitives.elementwise import Elementwise
from symgraph.ops.primitives.windows import Overlap, Windows

FEWEST_CHANNELS = 8
"""Fewer would leave most lanes of a vector empty, so such images keep their layout."""
_SHORT_AXIS = 64


class Propagation(Writer):
    """Numbers of the given program go in, and those of the new one come out."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._memory: dict[int, int] = {}
        self._layouts: dict[int, Layout] = {}
        self._downstream: set[int] = set()  # the values that some layout has led to

    def define(self, number: int, memory: int, layout: Layout | None = None) -> None:
        """Let `memory` hold the value, in row-major order unless there is a layout."""
        self._memory[number] = memory
        self._downstream.add(number)
        if layout and not layout.is_row_major:
            self._layouts[number] = layout

    def alias(self, number: int, view: int) -> None:
        """Let `view` stand for the value, and let no other op follow its layout."""
        self._memory[number] = view

    def define_ordered(self, number: int, memory: int, order: Sequence[int]) -> None:
        self.define(number, memory, Layout.ordered(self.shapes[number], order))

    def has_replaced(self, number: int) -> bool:
        return number in self._memory

    def lies_in(self, number: int, order: Sequence[int]) -> bool:
        """Whether its axes lie in memory in this order."""
        wanted = Layout.ordered(self.shapes[number], order)
        return self._layouts.get(number) == (None if wanted.is_row_major else wanted)

    def value(self, number: int) -> int:
        """The value in its own shape, as a view."""
        memory = self._memory.get(number, number)
        if layout := self._layouts.get(number):
            memory = self.permute(self.reshape(memory, layout.shape), layout.sequence)
        return self.reshape(memory, self.shapes[number])

    def ordered(self, number: int, order: Sequence[int]) -> int:
        """The value with its axes permuted."""
        if self.lies_in(number, order):
            shape = [self.shapes[number][axis] for axis in order]
            return self.reshape(self._memory.get(number, number), shape)
        return self.permute(self.value(number), order)

    def visit(self, instruction: Instruction) -> None:
        op, inputs, outputs = instruction
        if self._downstream.isdisjoint(inputs):
            operands = tuple(self._memory.get(x, x) for x in inputs)
            return self.instructions.append(Instruction(op, operands, outputs))
        self.source, rule = op, _rule_for(op)
        self._downstream.update(outputs)
        has_layout = not self._layouts.keys().isdisjoint(inputs)
        if not (
            rule and (has_layout or rule is Propagation._slide) and rule(self, op, inputs, *outputs)
        ):
            self.instructions.append(Instruction(op, tuple(map(self.value, inputs)), outputs))

    # Each rule defines the output and returns True, or else leaves the op alone.

    def _relabel(self, op: Any, inputs: Sequence[int], y: int) -> bool:
        given = self._layouts[inputs[0]]
        if isinstance(op, views.Permute):
            layout: Layout | None = given.with_axes(given.axes[axis] for axis in op.axes)
        elif (layout := given.reshaped(self.shapes[y])) is None:
            return False
        self.define(y, self._memory[inputs[0]], layout)
        return True

    def _elementwise(self, op: Any, inputs: Sequence[int], y: int) -> bool:
        shape = self.shapes[y]
        layouts = (self._layouts.get(x) for x in inputs if self.shapes[x] == shape)
        pairs = (
            pair for x in inputs for pair in zip(self.shapes[x][::-1], shape[::-1], strict=False)
        )
        layout = next(filter(None, layouts), None)
        if layout is None or any(own not in (1, full) for own, full in pairs):
            return False
        operands = [self._conformed(x, layout) for x in inputs]
        self.define(y, self.emit(op, operands, layout.shape, self.dtypes[y]), layout)
        return True

    def _conformed(self, x: int, layout: Layout) -> int:
        """An operand that broadcasts against the memory of a value with this layout."""
        own = (1,) * (len(layout.axes) - len(self.shapes[x])) + self.shapes[x]
        axes = [() if size == 1 else axis for size, axis in zip(own, layout.axes, strict=True)]
        varying = {part for axis in axes for part in axis}
        if not varying:
            return self.reshape(self.value(x), ())
        shape = tuple(size if part in varying else 1 for part, size in enumerate(layout.shape))
        wanted = layout.with_axes(axes)
        if self._layouts.get(x) == (None if wanted.is_row_major else wanted):
            operand = self.reshape(self._memory.get(x, x), shape)
        else:
            split = self.reshape(self.value(x), [shape[part] for part in layout.sequence])
            operand = self.permute(split, views.inverse_permutation(layout.sequence))
        if _splits_rows(layout.shape, shape):
            shape = (*shape[:-1], layout.shape[-1])
            operand = self.copy(self.add(views.BroadcastTo, [operand], shape, iArgs=shape))
        return operand

    def _reduce(self, op: Any, inputs: Sequence[int], y: int) -> bool:
        layout = self._layouts[inputs[0]]
        parts = sorted(part for axis in op.axes for part in layout.axes[axis])
        kept = tuple(1 if part in parts else size for part, size in enumerate(layout.shape))
        memory = self.reshape(self._memory[inputs[0]], layout.shape)
        for axes in [parts[:-1], parts[-1:]] if _splits_rows(layout.shape, kept) else [parts]:
            stage = op.twin(iArgs=axes, bArgs=[True, *op.bArgs[1:]])
            memory = self.emit(
                stage, [memory], stage.kept_shape(self.shapes[memory]), self.dtypes[y]
            )
        left = (() if axis in op.axes else own for axis, own in enumerate(layout.axes))
        self.define(y, memory, layout.with_axes(left).reshaped(self.shapes[y]))
        return True

    def _move(self, op: Any, inputs: Sequence[int], y: int) -> bool:
        """For the ops that work along axes, and keep the rank."""
        layouts = filter(None, map(self._layouts.get, inputs))
        order = max(layouts, key=lambda layout: len(layout.shape)).order
        if order is None:
            return False
        if isinstance(op, views.StridedSliceBase):
            settings = [value for axis in order for value in op.iArgs[3 * axis : 3 * axis + 3]]
        else:
            settings = [order.index(op.axis), *op.iArgs[1:]]
        operands, shape = [self.ordered(x, order) for x in inputs], self.shapes[y]
        moved = self.emit(
            op.twin(iArgs=settings), operands, [shape[a] for a in order], self.dtypes[y]
        )
        self.define_ordered(y, moved, order)
        return True

    def _slide(self, op: Any, inputs: Sequence[int], y: int) -> bool:
        channels, rank = self.shapes[y][1], op.spatial_rank
        if not (op.channels_first and isinstance(channels, int) and channels >= FEWEST_CHANNELS):
            return False
        image = channels_last(rank)
        windows = [0, *range(2 + rank, 2 + 2 * rank), *range(2, 2 + rank), 1]
        if isinstance(op, Windows):
            self.define_ordered(y, self.windows(self.ordered(inputs[0], image), op.slides), windows)
        else:
            shape = tuple(self.shapes[y][axis] for axis in image)
            self.define_ordered(
                y, self.overlap(self.ordered(inputs[0], windows), op.slides, shape), image
            )
        return True


def channels_last(spatial_rank: int) -> list[int]:
    """The order of a channels-first image's axes that puts the channels last."""
    return [0, *range(2, 2 + spatial_rank), 1]


def _splits_rows(shape: Shape, kept: Shape) -> bool:
    """Whether `kept` drops a short last axis, keeps the one before, and drops a longer one.

    The statistics of a group norm do. They are taken and used for each channel, so that the loops
    over the image have whole rows of channels.
    """
    if (
        len(shape) < 3
        or kept[-1] != 1
        or kept[-2] == 1
        or sizes.product(kept[:-1]) == sizes.product(shape[:-1])
    ):
        return False
    return isinstance(shape[-1], int) and shape[-1] < _SHORT_AXIS


def _rule_for(op: Any) -> Callable[..., bool] | None:
    if not op.is_built_in or isinstance(op, reductions.ArgMax):
        return None
    return next((rule for kinds, rule in _RULES if isinstance(op, kinds)), None)


_MOVING = views.StridedSliceBase, views.Concat, indexing.TakeAlong, indexing.ScatterReduce
_RULES: list[tuple[Any, Callable[..., bool]]] = [
    (Elementwise, Propagation._elementwise),
    ((views.Identity, views.Reshape, views.Permute), Propagation._relabel),
    ((reductions.Reduction, reductions.First), Propagation._reduce),
    (_MOVING, Propagation._move),
    ((Windows, Overlap), Propagation._slide),
]
