"""`Writer`: adds primitives to a plan directly, with the shapes that a pass gives them."""

from collections.abc import Sequence
from typing import Any

from symgraph.compiler.ir.pairs import PairedContract
from symgraph.compiler.ir.writing import PlanWriter
from symgraph.core.dtypes import DType
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Instruction, Program
from symgraph.core.sizes import Extent, Shape
from symgraph.ops.primitives.products import Contract
from symgraph.ops.primitives.views import Pad, Permute, Reshape, Slice
from symgraph.ops.primitives.windows import Overlap, Slide, Windows


class Writer(PlanWriter):
    """Values are numbers. Equal ops on equal values are written once."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._known: dict[object, int] = {}
        self._reshaped: dict[int, int] = {}  # from the result of a reshape to its input
        self._copied: dict[int, int] = {}  # likewise for a copy

    def emit(
        self, op: DynamicCustomOp, inputs: Sequence[int], shape: Sequence[Extent], dtype: DType
    ) -> int:
        key = op.identity(tuple(inputs))
        if key not in self._known:
            self._known[key] = output = self.new_value(dtype, shape)
            self.instructions.append(Instruction(op, tuple(inputs), (output,)))
        return self._known[key]

    def add(
        self,
        kind: type[DynamicCustomOp],
        inputs: Sequence[int],
        shape: Sequence[Extent],
        dtype: DType | None = None,
        **settings: Any,
    ) -> int:
        """An op with these argument lists. By default it has the dtype of its first input."""
        op = self.new_op(kind, **settings)
        return self.emit(op, inputs, shape, self.dtypes[inputs[0]] if dtype is None else dtype)

    def reshape(self, x: int, shape: Sequence[Extent]) -> int:
        x = x if self.shapes[x] == tuple(shape) else self._reshaped.get(x, x)
        if self.shapes[x] == tuple(shape):
            return x
        if x in self.constants:
            return self.constant(self.constants[x].reshape(shape))  # type: ignore[arg-type]
        result = self.add(Reshape, [x], shape, iArgs=shape)
        self._reshaped[result] = x
        return result

    def permute(self, x: int, axes: Sequence[int]) -> int:
        shape = [self.shapes[x][axis] for axis in axes]
        moved = [axis for axis, size in zip(axes, shape, strict=True) if size != 1]
        if moved == sorted(moved):
            return self.reshape(x, shape)
        if x in self.constants:
            return self.constant(self.constants[x].transpose(axes))
        return self.add(Permute, [x], shape, iArgs=axes)

    def slice(
        self, x: int, starts: Sequence[Extent], shape: Shape, steps: Sequence[int] | None = None
    ) -> int:
        if shape == self.shapes[x] and all(start == 0 for start in starts):
            return x
        return self.add(Slice, [x], shape, iArgs=_grid(starts, steps, shape))

    def pad(self, x: int, starts: Sequence[Extent], shape: Shape) -> int:
        """With zeros. The result is always new row-major memory, even if it is no larger."""
        x = self._copied.get(x, x)
        return self.add(Pad, [x], shape, iArgs=_grid(starts, None, shape), tArgs=[0.0])

    def copy(self, x: int) -> int:
        """In row-major memory, as a constant is anyway."""
        if x in self.constants:
            return x
        result = self.pad(x, [0] * len(self.shapes[x]), self.shapes[x])
        self._copied[result] = x
        return result

    def windows(self, image: int, slides: Sequence[Slide], positions: Shape = ()) -> int:
        """Of a channels-last image that needs no padding."""
        batch, *spatial, channels = self.shapes[image]
        positions = positions or tuple(map(Slide.positions, slides, spatial))
        shape = (batch, *positions, *(slide.kernel for slide in slides), channels)
        return self.add(Windows, [image], shape, iArgs=_sliding(slides), bArgs=[False])

    def overlap(self, windows: int, slides: Sequence[Slide], shape: Shape) -> int:
        return self.add(Overlap, [windows], shape, iArgs=[*_sliding(slides), *shape], bArgs=[False])

    def contract(self, left: int, right: int, *labels: str) -> int:
        size = dict(zip(labels[0] + labels[1], self.shapes[left] + self.shapes[right], strict=True))
        shape = [size[letter] for letter in labels[2]]
        kind = Contract if self.dtypes[left].kind == "f" else PairedContract
        return self.add(kind, [left, right], shape, sArgs=labels)


def _grid(starts: Sequence[Extent], steps: Sequence[int] | None, shape: Shape) -> list[Extent]:
    return [n for axis in zip(starts, steps or [1] * len(shape), shape, strict=True) for n in axis]


def _sliding(slides: Sequence[Slide]) -> list[Extent]:
    return [len(slides), *(value for slide in slides for value in slide)]
