"""Recurrent layers: one product for the inputs of all steps, and then a scan over time."""

import math
from collections.abc import Callable, Sequence
from itertools import compress
from typing import ClassVar

from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import INT64, floating, require_kind
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.composites.activations import NAMED_ACTIVATIONS, clip
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.control_flow import scan
from symgraph.ops.expressions.matrices import as_column, keep
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.indexing import CheckLength
from symgraph.ops.primitives.sources import Arange, scalar_like
from symgraph.ops.primitives.views import Pad, broadcast_to, slice_axis

WEIGHTS = ("input_weights", "recurrent_weights", "bias", "recurrent_bias", "peepholes")
_ROLES = ("x", *WEIGHTS, "hidden", "cell", "lengths")
Given = dict[str, SDVariable]
"""The inputs of an op, by role."""
Step = Callable[..., list[SDVariable]]
"""The next state, from one step of the projected input and the parts of the last state."""


def _split(x: SDVariable, gates: str, units: Extent) -> dict[str, SDVariable]:
    return {gate: slice_axis(x, x.ndim - 1, i * units, units) for i, gate in enumerate(gates)}


def _limited(x: SDVariable, limit: float) -> SDVariable:
    return x if limit == math.inf else clip(x, -limit, limit)


class Recurrent(Composite):
    """One direction of a layer, as `sd.rnn` describes it: all outputs, then the last states.

    With `is_cell`, `x` has no axis of time, and the op takes one step.
    """

    usual_gates: ClassVar[str]
    usual_activations: ClassVar[tuple[str, ...]]
    states: ClassVar[tuple[str, ...]] = ("hidden",)

    is_cell = Argument[bool]("bArgs", 0)
    reverse = Argument[bool]("bArgs", 1)
    couples_gates = Argument[bool]("bArgs", 2)
    """An LSTM's forget gate is one minus its input gate."""
    resets_first = Argument[bool]("bArgs", 3)
    """A GRU resets the hidden state before its product with the weights, rather than after."""
    is_given = Argument[tuple[bool, ...]]("bArgs", slice(4, None))
    gates = Argument[str]("sArgs", 0)
    """A letter for each gate, in the order of the weights' columns."""
    activations = Argument[tuple[str, ...]]("sArgs", slice(1, None))
    gate_clip = Argument[float]("tArgs", 0)
    cell_clip = Argument[float]("tArgs", 1)
    parameters = Argument[tuple[float, ...]]("tArgs", slice(2, None))
    """Those of each activation in turn."""

    def __init__(
        self,
        *leading: Operand | None,
        is_cell: bool = False,
        reverse: bool = False,
        couples_gates: bool = False,
        resets_first: bool = False,
        gates: str = "",
        activations: Sequence[str] = (),
        parameters: Sequence[float] = (),
        gate_clip: float | None = None,
        cell_clip: float | None = None,
        **named: Operand | None,
    ) -> None:
        """The inputs come in the order of their roles, or by name. None leaves one out."""
        inputs = [*map((dict(zip(_ROLES, leading, strict=False)) | named).get, _ROLES)]
        super().__init__(
            [x for x in inputs if x is not None],
            bArgs=[is_cell, reverse, couples_gates, resets_first, *(x is not None for x in inputs)],
            sArgs=[gates or self.usual_gates, *(activations or self.usual_activations)],
            tArgs=[*(math.inf if x is None else x for x in (gate_clip, cell_clip)), *parameters],
        )

    @property
    def roles(self) -> list[str]:
        return [*compress(_ROLES, self.is_given)]

    def prepare(self) -> None:
        if not (self.gate_clip > 0 and self.cell_clip > 0):
            raise InvalidArgumentError(f"a limit to clip at must be positive: {self.tArgs[:2]}")
        if unknown := set(self.activations).difference(NAMED_ACTIVATIONS):
            raise InvalidArgumentError(f"there is no activation {unknown.pop()!r}")
        if self.arg().ndim != 3 - self.is_cell:
            raise ShapeError(
                f"x must have the axes ({'time, ' * (not self.is_cell)}batch, features)"
            )
        if self.arg(1).ndim != 2:
            raise ShapeError("the input weights must be a matrix")

    def activated(self, index: int, x: SDVariable, *, is_gate: bool = True) -> SDVariable:
        entries = [NAMED_ACTIVATIONS[name] for name in self.activations]
        start = sum(len(defaults) for _, defaults in entries[:index])
        function, defaults = entries[index]
        x = _limited(x, self.gate_clip) if is_gate else x
        return function(x, *self.parameters[start : start + len(defaults)])

    def projected(self, given: Given) -> SDVariable:
        """The share of the gates that does not depend on the state."""
        biases = [given[role] for role in ("bias", "recurrent_bias") if role in given]
        product = given["x"] @ given["input_weights"]
        return product + sum(biases[1:], biases[0]) if biases else product

    def make_step(self, given: Given, units: Extent) -> Step:
        raise NotImplementedError

    def emitted(self, given: Given, x: SDVariable, first_state: SDVariable) -> SDVariable:
        """The outputs, from the projected input and the first part of each state."""
        return first_state

    def _checked(self, given: Given) -> Given:
        """The inputs in one dtype, with zeros for a state that is left out."""
        *_, batch, features = given["x"].shape
        has_hidden = "hidden" in self.states
        units = (given["recurrent_weights"].shape or [0])[0] if has_hidden else features
        width = len(self.gates) * units
        shapes = {
            "recurrent_weights": (units, width),
            "input_weights": (features, width),
            "bias": (width - units * isinstance(self, SRU),),
            "recurrent_bias": (width,),
            "peepholes": (3 * units,),
            "lengths": (batch,),
        } | dict.fromkeys(self.states, (batch, units))
        given |= {key: expect_shape(given[key], shapes[key], key) for key in shapes if key in given}
        dtype = floating(*(x.dtype for x in given.values()))
        given |= {role: cast(x, dtype) for role, x in given.items() if role != "lengths"}
        zeros = broadcast_to(scalar_like(given["x"], 0), (batch, units))
        return dict.fromkeys(self.states, zeros) | given

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        given = self._checked(dict(zip(self.roles, inputs, strict=True)))
        x, start, masks = given["x"], [given[role] for role in self.states], []
        if "lengths" in given:
            require_kind(given["lengths"].dtype, "iu", "lengths")
            lengths = CheckLength.of(given["lengths"], x.shape[0] + 1, True)
            masks = [as_column(as_column(Arange.of(x.shape[0], INT64, x.graph)) < lengths)]
            given["x"] = keep(masks[0], x)  # NaN in the padding would reach the gradients
        x, count, step = self.projected(given), len(start), self.make_step(given, start[0].shape[1])

        def body(values: list[SDVariable]) -> list[SDVariable]:
            old, (element, *is_running) = values[:count], values[count:]
            new = step(element, *old)
            if not is_running:
                return [*new, new[0]]
            held = [Where.of(is_running[0], *pair) for pair in zip(new, old, strict=True)]
            return [*held, keep(is_running[0], new[0])]

        if self.is_cell:
            *last, firsts = body([*start, x])
        else:
            *last, firsts = scan(
                x.graph, body, start, [x, *masks], x.shape[0], reverse=self.reverse
            )
        return [self.emitted(given, x, firsts), *last]


class SimpleRNN(Recurrent):
    opName = "simple_rnn"
    usual_gates, usual_activations = "h", ("tanh",)

    def make_step(self, given: Given, units: Extent) -> Step:
        return lambda x, hidden: [self.activated(0, x + hidden @ given["recurrent_weights"])]


class LSTM(Recurrent):
    """The gates are input, forget, candidate (g) and output. The peepholes keep their order."""

    opName = "lstm"
    usual_gates, usual_activations = "ifgo", ("sigmoid", "tanh", "tanh")
    states = ("hidden", "cell")

    def make_step(self, given: Given, units: Extent) -> Step:
        order = self.gates.replace("g", "")
        peepholes = _split(given["peepholes"], order, units) if "peepholes" in given else {}

        def gate(sums: Given, name: str, cell: SDVariable) -> SDVariable:
            total = sums[name] + peepholes[name] * cell if peepholes else sums[name]
            return self.activated(0, total)

        def step(x: SDVariable, hidden: SDVariable, cell: SDVariable) -> list[SDVariable]:
            sums = _split(x + hidden @ given["recurrent_weights"], self.gates, units)
            admit = gate(sums, "i", cell)
            forget = 1 - admit if self.couples_gates else gate(sums, "f", cell)
            cell = _limited(forget * cell + admit * self.activated(1, sums["g"]), self.cell_clip)
            return [gate(sums, "o", cell) * self.activated(2, cell, is_gate=False), cell]

        return step


class GRU(Recurrent):
    """The gates are reset, update (z) and the new state, which must come last."""

    opName = "gru"
    usual_gates, usual_activations = "rzn", ("sigmoid", "tanh")

    def projected(self, given: Given) -> SDVariable:
        # A reset gate after the product scales the recurrent bias too, so the step adds that.
        kept = [role for role in given if self.resets_first or role != "recurrent_bias"]
        return super().projected({role: given[role] for role in kept})

    def make_step(self, given: Given, units: Extent) -> Step:
        weights, bias, early = given["recurrent_weights"], given.get("recurrent_bias"), self.gates
        if self.resets_first:
            late = slice_axis(weights, 1, 2 * units, units)
            weights, bias, early = slice_axis(weights, 1, 0, 2 * units), None, early[:2]

        def step(x: SDVariable, hidden: SDVariable) -> list[SDVariable]:
            new, product = _split(x, self.gates, units), hidden @ weights
            old = _split(product if bias is None else product + bias, early, units)
            reset, update = (self.activated(0, new[gate] + old[gate]) for gate in "rz")
            carried = (reset * hidden) @ late if self.resets_first else reset * old["n"]
            return [(1 - update) * self.activated(1, new["n"] + carried) + update * hidden]

        return step


class SRU(Recurrent):
    """The gates are candidate (g), which has no bias, forget and reset."""

    opName = "sru"
    usual_gates, usual_activations = "gfr", ("sigmoid", "tanh")
    states = ("cell",)

    def projected(self, given: Given) -> SDVariable:
        product, units = given["x"] @ given["input_weights"], given["x"].shape[-1]
        if "bias" not in given:
            return product
        return product + Pad.of(given["bias"], [units], [1], [3 * units])

    def make_step(self, given: Given, units: Extent) -> Step:
        def step(x: SDVariable, cell: SDVariable) -> list[SDVariable]:
            sums = _split(x, self.gates, units)
            forget = self.activated(0, sums["f"])
            return [forget * cell + (1 - forget) * sums["g"]]

        return step

    def emitted(self, given: Given, x: SDVariable, first_state: SDVariable) -> SDVariable:
        reset = self.activated(0, _split(x, self.gates, first_state.shape[-1])["r"])
        return reset * self.activated(1, first_state) + (1 - reset) * given["x"]
