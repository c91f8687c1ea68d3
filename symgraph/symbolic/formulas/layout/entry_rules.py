"""The entries of ops that move data: slices, gathers, windows, convolution and pooling."""

from collections.abc import Sequence
from functools import reduce
from typing import TypeVar

from symgraph.core.sizes import Extent
from symgraph.ops.primitives.windows import Slide
from symgraph.symbolic.formulas.arranging.terms import Term
from symgraph.symbolic.formulas.layout.entries import Entries, Rule
from symgraph.symbolic.formulas.layout.letters import BATCH, CHANNEL, KERNEL, OUTPUT, POSITION
from symgraph.symbolic.formulas.reading.calls import Call

T = TypeVar("T")
Terms = Sequence[Term]


def _affine(entries: Entries, offset: Extent, *steps: tuple[int, Term]) -> Term:
    """The offset plus each step times its index."""
    terms, parts = entries.terms, []
    for step, index in steps:
        if index.kind in ("add", "subtract") and index.children[1].kind == "number":
            offset += step * int(index.children[1].text) * (1 if index.kind == "add" else -1)
            index = index.children[0]
        if index.kind == "number":
            offset += step * int(index.text)
        else:
            part = terms.multiply(terms.number(abs(step)), index)
            parts.append(part if step > 0 else terms.negative(part))
    if offset != 0 or not parts:
        parts.append(terms.value(offset))
    return reduce(terms.add, sorted(parts, key=lambda part: part.kind == "negative"))


def _slice(entries: Entries, call: Call, inputs: Terms, indices: Terms) -> Term:
    settings = dict(call.settings)
    grid = zip(settings["starts"], settings["steps"], indices, strict=True)
    return entries.of(inputs[0], [_affine(entries, start, (step, i)) for start, step, i in grid])


def _pad(entries: Entries, call: Call, inputs: Terms, indices: Terms) -> Term | None:
    terms, settings, [small] = entries.terms, dict(call.settings), call.input_shapes
    if set(settings["steps"]) != {1}:
        return None if settings.get("fill") else _spaced(entries, call, inputs[0], indices)
    places, tests = [], []
    for index, start, count, size in zip(
        indices, settings["starts"], small, call.shape, strict=True
    ):
        places.append(_affine(entries, -start, (1, index)) if count != 1 else entries.letters.zero)
        first, stop = terms.value(start), terms.value(start + count)
        if count != size:
            is_single = count == 1
            tests.append(
                terms.make("equal", index, first)
                if is_single
                else terms.make("within", first, index, stop)
            )
    fill = settings.get("fill", 0)
    cases = entries.of(inputs[0], places), terms.number(fill or 0)
    return terms.make("where", terms.make("all_of", *tests), *cases) if tests else cases[0]


def _spaced(entries: Entries, call: Call, x: Term, indices: Terms) -> Term:
    """The gradient of a slice with steps: each entry goes back to its place, among zeros."""
    settings, [small] = dict(call.settings), call.input_shapes
    starts, steps, source, tests = settings["starts"], settings["steps"], list(indices), []
    moved = [a for a, size in enumerate(call.shape) if (steps[a], small[a]) != (1, size)]
    with entries.letters.bound([small[axis] for axis in moved]) as inner:
        for axis, index in zip(moved, inner, strict=True):
            source[axis], place = index, _affine(entries, starts[axis], (steps[axis], index))
            tests.append(entries.terms.make("equal", place, indices[axis]))
        value = entries.of(x, source)
    return entries.over("sum", inner, entries.product(*tests, value))


def _gather(entries: Entries, call: Call, inputs: Terms, indices: Terms) -> Term:
    axis, (x, positions) = dict(call.settings).get("axis", 0), inputs[:2]
    end = axis + positions.ndim
    # A negative position counts from the end, which holds only for an array with a name.
    entries.define(entries.core(x))
    return entries.of(
        x, [*indices[:axis], entries.of(positions, indices[axis:end]), *indices[end:]]
    )


def _take_along(entries: Entries, call: Call, inputs: Terms, indices: Terms) -> Term:
    axis, position = dict(call.settings)["axis"], entries.of(inputs[1], indices)
    entries.define(entries.core(inputs[0]))
    return entries.of(inputs[0], [*indices[:axis], position, *indices[axis + 1 :]])


def _scatter(entries: Entries, call: Call, inputs: Terms, indices: Terms) -> Term:
    axis = dict(call.settings)["axis"]
    with entries.letters.bound([call.input_shapes[0][axis]]) as inner:
        source = [*indices[:axis], *inner, *indices[axis + 1 :]]
        value, position = (entries.of(x, source) for x in inputs[:2])
    entries.notes["for positions that are not negative"] = None
    is_sent = entries.terms.make("equal", position, indices[axis])
    return entries.over("sum", inner, entries.product(is_sent, value))


def _one_hot(entries: Entries, call: Call, inputs: Terms, indices: Terms) -> Term:
    axis = dict(call.settings).get("axis", len(indices) - 1)
    label = entries.of(inputs[0], [*indices[:axis], *indices[axis + 1 :]])
    return entries.terms.make("equal", label, indices[axis])


def _triangle(entries: Entries, call: Call, inputs: Terms, indices: Terms) -> Term:
    last = _affine(entries, dict(call.settings).get("k", 0), (1, indices[0]))
    return entries.terms.make("less_equal", indices[1], last)


class _Sliding:
    """The layout and the slides of an op on images."""

    def __init__(self, entries: Entries, call: Call) -> None:
        self.entries, self.call, self.settings = entries, call, dict(call.settings)
        self.kernel = self.settings["kernel"]
        given = [name for name in Slide._fields if name in self.settings]
        self.slides = [
            Slide(**{name: self.settings[name][axis] for name in given})
            for axis in range(len(self.kernel))
        ]
        self.is_padded = any(slide[3:] != (0, 0) for slide in self.slides)
        self.channels_first = self.settings.get("channels_first", False)

    def split(self, items: Sequence[T]) -> tuple[T, T, list[T]]:
        """The batch, the channel and what is spatial."""
        if self.channels_first:
            return items[0], items[1], list(items[2:])
        return items[0], items[-1], list(items[1:-1])

    def joined(self, batch: Term, channel: Term, spatial: Terms) -> list[Term]:
        return [batch, channel, *spatial] if self.channels_first else [batch, *spatial, channel]

    def named(self, indices: Terms, channel_role: str = CHANNEL) -> tuple[Term, Term, list[Term]]:
        batch, channel, spatial = self.split(indices)
        self.entries.letters.suggest([batch, channel], [BATCH, channel_role])
        return batch, channel, spatial

    def places(self, positions: Terms, taps: Terms) -> list[Term]:
        """Where in the image these places of these windows are."""
        roles = [POSITION] * len(taps) + [KERNEL] * len(taps)
        self.entries.letters.suggest([*positions, *taps], roles)
        return [
            _affine(self.entries, -slide.before, (slide.stride, position), (slide.dilation, tap))
            for slide, position, tap in zip(self.slides, positions, taps, strict=True)
        ]

    def can_leave_out_padding(self, image: Term) -> bool:
        """Padding shows as an index out of range, so the image has to be an array with indices."""
        if self.is_padded:
            if 1 in self.split(self.call.input_shapes[0])[2]:
                return False
            self.entries.define(self.entries.core(image))
            self.entries.notes["terms with an index out of range are left out"] = None
        return True

    def landing(self, places: Terms, positions: Terms, taps: Terms) -> list[Term]:
        self.entries.letters.suggest(places, [POSITION] * len(places))
        pairs = zip(self.places(positions, taps), places, strict=True)
        return [self.entries.terms.make("equal", *pair) for pair in pairs]


def _windows(entries: Entries, call: Call, inputs: Terms, indices: Terms) -> Term:
    op = _Sliding(entries, call)
    batch, channel, spatial = op.named(indices)
    halves = spatial[: len(op.slides)], spatial[len(op.slides) :]
    places = op.places(*(halves[::-1] if op.channels_first else halves))
    return entries.of(inputs[0], op.joined(batch, channel, places))


def _overlap(entries: Entries, call: Call, inputs: Terms, indices: Terms) -> Term:
    op = _Sliding(entries, call)
    batch, channel, places = op.named(indices)
    with entries.letters.bound(op.split(call.input_shapes[0])[2]) as inner:
        halves = inner[: len(places)], inner[len(places) :]
        tests = op.landing(places, *(halves[::-1] if op.channels_first else halves))
        value = entries.of(inputs[0], op.joined(batch, channel, inner))
    return entries.over("sum", inner, entries.product(*tests, value))


def _pooling(entries: Entries, call: Call, inputs: Terms, indices: Terms) -> Term | None:
    op = _Sliding(entries, call)
    if not op.can_leave_out_padding(inputs[0]):
        return None
    batch, channel, positions = op.named(indices)
    with entries.letters.bound(op.kernel) as taps:
        value = entries.of(inputs[0], op.joined(batch, channel, op.places(positions, taps)))
    if call.name == "max_pooling":
        return entries.over("max", taps, value)
    if op.is_padded and not op.settings.get("counts_padding"):
        return entries.over("mean", taps, value)
    return entries.mean(taps, value)


def _biased(entries: Entries, call: Call, inputs: Terms, total: Term, channel: Term) -> Term:
    has_bias = len(call.input_shapes) == 3
    return entries.terms.make("add", total, entries.of(inputs[2], [channel])) if has_bias else total


def _convolution(entries: Entries, call: Call, inputs: Terms, indices: Terms) -> Term | None:
    op, terms, shape = _Sliding(entries, call), entries.terms, call.input_shapes[1]
    if not op.can_leave_out_padding(inputs[0]):
        return None
    batch, output, positions = op.named(indices, OUTPUT)
    with entries.letters.bound(shape[:-1]) as inner:
        *taps, channel = inner
        entries.letters.suggest([channel], [CHANNEL])
        if (groups := op.settings["groups"]) != 1:
            group, width = output, terms.value(shape[-1] // groups)
            if width is not terms.one:
                group = terms.make("size_function", output, width, text="floordiv")
            first = terms.multiply(terms.value(shape[-2]), group)
            channel = first if shape[-2] == 1 else terms.add(first, channel)
        value = entries.of(inputs[0], op.joined(batch, channel, op.places(positions, taps)))
        product = entries.product(value, entries.of(inputs[1], [*inner, output]))
    return _biased(entries, call, inputs, entries.over("sum", inner, product), output)


def _transposed(entries: Entries, call: Call, inputs: Terms, indices: Terms) -> Term | None:
    op = _Sliding(entries, call)
    if op.settings["groups"] != 1:
        return None
    batch, output, places = op.named(indices, OUTPUT)
    _, channels, spatial = op.split(call.input_shapes[0])
    with entries.letters.bound([channels, *spatial, *op.kernel]) as inner:
        channel, positions, taps = inner[0], inner[1 : 1 + len(places)], inner[1 + len(places) :]
        entries.letters.suggest([channel], [CHANNEL])
        value = entries.of(inputs[0], op.joined(batch, channel, positions))
        weight = entries.of(inputs[1], [*taps, output, channel])
    product = entries.product(*op.landing(places, positions, taps), value, weight)
    return _biased(entries, call, inputs, entries.over("sum", inner, product), output)


RULES: dict[str, Rule] = {
    "slice": _slice,
    "pad": _pad,
    "one_hot": _one_hot,
    "tri": _triangle,
    "gather": _gather,
    "take_along_axis": _take_along,
    "scatter_along_axis": _scatter,
    "windows": _windows,
    "overlap": _overlap,
    "max_pooling": _pooling,
    "average_pooling": _pooling,
    "convolution": _convolution,
    "transposed_convolution": _transposed,
}
