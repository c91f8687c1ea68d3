"""Finding convolutions and their two gradients among the primitives that they were made into."""

import enum
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from symgraph.compiler.ir.pairs import PairedContract
from symgraph.core.dtypes import FLOAT32, FLOAT64
from symgraph.core.program import Instruction, Program
from symgraph.core.sizes import Extent, Shape
from symgraph.ops.composites.convolution import convolution_labels
from symgraph.ops.primitives.products import Contract
from symgraph.ops.primitives.views import Pad, Reshape, Slice
from symgraph.ops.primitives.windows import Overlap, Slide, Windows


class Role(enum.IntEnum):
    """A convolution's three arrays. Each, or its cotangent, is a product of the other two."""

    IMAGE = 0
    WEIGHTS = 1
    OUTPUT = 2


class Convolution(NamedTuple):
    """An instruction whose inputs are the other two roles' arrays, in the order of the roles.

    The weights are (*kernel, in, group, out), and the output has an axis for the group too.
    """

    computes: Role
    slides: list[Slide]
    channels_first: bool
    batch: Extent
    spatial: Shape
    """The image's sizes, without padding."""
    groups: int
    inward: int
    """The channels of the image, in each group."""
    outward: int

    @property
    def kernel(self) -> tuple[int, ...]:
        return tuple(slide.kernel for slide in self.slides)

    @property
    def positions(self) -> Shape:
        return tuple(map(Slide.positions, self.slides, self.spatial))

    @property
    def is_depthwise(self) -> bool:
        return self.inward == self.outward == 1


_Match: TypeAlias = tuple[Convolution, list[int]] | None
"""A convolution and its inputs."""


class _Matcher:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.producers = {item.outputs[0]: item for item in program.instructions}

    def made_by(self, number: int, kind: type) -> Any:
        producer = self.producers.get(number)
        return producer if producer and type(producer.op) is kind else None

    def match(self, instruction: Instruction) -> _Match:
        op, inputs, _ = instruction
        if type(op) in (Contract, PairedContract):
            for number in inputs:
                grouping = self.made_by(number, Reshape)
                if windows := grouping and self.made_by(grouping.inputs[0], Windows):
                    return self._from_image(instruction, windows, number)
        elif type(op) is Overlap:
            return self._to_image(instruction, None)
        elif type(op) is Slice and (overlap := self.made_by(inputs[0], Overlap)):
            return self._to_image(overlap, instruction)
        return None

    def _from_image(self, product: Instruction, windows: Any, grouped: int) -> _Match:
        [padded] = windows.inputs
        pad = self.made_by(padded, Pad)
        if pad and pad.op.fill == 0:
            [image] = pad.inputs
            if slides := self._padded_slides(windows.op, pad.op, image, padded):
                return self._assemble(product, windows.op, slides, image, grouped, *windows.outputs)
        return self._assemble(
            product, windows.op, windows.op.slides, padded, grouped, *windows.outputs
        )

    def _to_image(self, overlap: Any, crop: Any) -> _Match:
        [windows], [image], slides = overlap.inputs, (crop or overlap).outputs, overlap.op.slides
        if crop:
            slides = self._padded_slides(overlap.op, crop.op, image, *overlap.outputs)
        ungrouping = self.made_by(windows, Reshape)
        product = ungrouping and self.made_by(ungrouping.inputs[0], Contract)
        if not (product and slides):
            return None
        return self._assemble(product, overlap.op, slides, image, product.outputs[0], windows)

    def _padded_slides(self, op: Any, border: Any, image: int, padded: int) -> list[Slide] | None:
        """The slides with the padding that a `Pad` adds or a `Slice` removes, if that is all."""
        small, large = (op.split(self.program.shapes[number]) for number in (image, padded))
        if small[::2] != large[::2] or any(step != 1 for step in border.steps):
            return None
        axes = zip(op.slides, op.split(border.starts)[1], small[1], large[1], strict=True)
        return [s._replace(before=start, after=full - start - own) for s, start, own, full in axes]

    def _assemble(
        self, product: Any, op: Any, slides: list[Slide], image: int, grouped: int, windows: int
    ) -> _Match:
        labels, shapes = convolution_labels(op.spatial_rank, op.channels_first), self.program.shapes
        numbers = dict(zip(product.op.labels, (*product.inputs, *product.outputs), strict=True))
        dtypes = {self.program.dtypes[number] for number in numbers.values()}
        if numbers.keys() != set(labels) or numbers[labels[0]] != grouped:
            return None
        *_, inward, groups, outward = channels = shapes[numbers[labels[1]]]
        if dtypes not in ({FLOAT32}, {FLOAT64}) and type(product.op) is not PairedContract:
            return None
        if not all(isinstance(size, int) and size > 0 for size in channels):
            return None
        axis, whole = labels[0].index("g"), shapes[windows]
        if shapes[grouped] != (*whole[:axis], groups, inward, *whole[axis + 1 :]):
            return None
        computes = Role(labels.index(product.op.labels[2]))
        arrays = [image, numbers[labels[1]], numbers[labels[2]]]
        del arrays[computes]
        geometry = op.channels_first, shapes[image][0], op.split(shapes[image])[1]
        return Convolution(computes, slides, *geometry, groups, inward, outward), arrays  # type: ignore[arg-type]


def recognised(
    program: Program, is_wanted: Callable[[Convolution], bool]
) -> tuple[Program, dict[int, Convolution]]:
    """The program with one instruction for each convolution, and those by their outputs."""
    matcher, found, work = _Matcher(program), dict[int, Convolution](), list[Instruction]()
    for instruction in program.instructions:
        match = matcher.match(instruction)
        if match and is_wanted(match[0]):
            found[instruction.outputs[0]] = match[0]
            instruction = instruction._replace(inputs=tuple(match[1]))
        work.append(instruction)
    return replace(program, instructions=work).pruned(), found
