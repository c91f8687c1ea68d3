"""Recurrent layers. Keras's take any mask and activation, so they are scans, not `sd.rnn`'s ops."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from symgraph.core.dtypes import INT32
from symgraph.core.errors import ModelError
from symgraph.core.variable import SDVariable
from symgraph.interop.keras.description import leaves
from symgraph.interop.keras.layers.activations import activated
from symgraph.interop.keras.layers.convolution import convolved
from symgraph.interop.keras.layers.noise import dropped
from symgraph.interop.keras.table import TABLE, Call, imports, per_axis, plus
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import move_axis

_GATES = {"SimpleRNN": 1, "GRU": 3, "LSTM": 4, "ConvLSTM": 4}
Results = tuple[SDVariable, list[SDVariable]]


def _scanned(
    step: Callable[[SDVariable, list[SDVariable]], list[SDVariable]],
    steps: SDVariable,
    states: list[SDVariable],
    mask: SDVariable | None,
) -> Results:
    """The first state at each step, and the last states. A masked step keeps the states."""
    sd = steps.sd

    def body(old: Any, given: Any) -> tuple[Any, SDVariable]:
        new = step(given[0], list(old))
        if mask is not None:
            new = [sd.where(given[1], *pair) for pair in zip(new, old, strict=True)]
        return tuple(new), new[0]

    last, outputs = sd.scan(body, tuple(states), (steps,) if mask is None else (steps, mask))
    return outputs, list(last)


@imports("SimpleRNNCell", "GRUCell", "LSTMCell")
def cell(
    call: Call,
    sequence: tuple[SDVariable, SDVariable | None, list[SDVariable]],
    *,
    units: int = 0,
    activation: Any = "linear",
    recurrent_activation: Any = "linear",
    use_bias: bool = True,
    reset_after: bool = False,
    dropout: float = 0.0,
    recurrent_dropout: float = 0.0,
    filters: int = 0,
    kernel_size: Any = None,
    strides: Any = 1,
    padding: Literal["valid", "same"] = "valid",
    dilation_rate: Any = 1,
    data_format: Literal["channels_last"] = "channels_last",
) -> Results:
    """Runs over steps and a mask with time first, and takes its states from those that are left."""
    sd, (x, mask, initial), kind = call.sd, sequence, call.layer.kind
    family = next(family for family in _GATES if kind.startswith(family))
    part, units = "" if kind.endswith("Cell") else "cell/", units or filters
    width, window = units * _GATES[family], per_axis(kernel_size, x.ndim - 3) if filters else []
    kernel = call.weight(f"{part}kernel", (*window, x.shape[-1], width))
    recurrent = call.weight(f"{part}recurrent_kernel", (*window, units, width))
    bias = call.weight_if(use_bias, f"{part}bias", (2, width) if reset_after else (width,))
    bias, late_bias = (bias[0], bias[1]) if reset_after and bias is not None else (bias, None)

    x = dropped(call, cast(x, call.dtype), dropout, [1, *[None] * (x.ndim - 1)])
    if filters:
        images = x.reshape((x.shape[0] * x.shape[1], *x.shape[2:]))
        images = convolved(images, kernel, bias, data_format, padding, strides, dilation_rate)
        steps = images.reshape((*x.shape[:2], *images.shape[1:]))
    else:
        steps = plus(x @ kernel, bias)
    shape = (*steps.shape[1:-1], units)
    count = 2 if "LSTM" in family else 1
    states = [initial.pop(0) if initial else sd.fill(shape, 0, call.dtype) for _ in range(count)]
    kept = dropped(call, sd.fill(shape, 1, call.dtype), recurrent_dropout)
    inner = partial(activated, call, activation=activation)
    gate = partial(activated, call, activation=recurrent_activation)

    def step(given: SDVariable, old: list[SDVariable]) -> list[SDVariable]:
        hidden = old[0] * kept if recurrent_dropout else old[0]
        if family == "GRU":
            update, reset, candidate = sd.split(given, 3, -1)
            if reset_after:
                sums = sd.split(plus(hidden @ recurrent, late_bias), 3, -1)
                carried = gate(reset + sums[1]) * sums[2]
            else:
                sums = sd.split(hidden @ recurrent[:, : 2 * units], 2, -1)
                carried = (gate(reset + sums[1]) * hidden) @ recurrent[:, 2 * units :]
            update = gate(update + sums[0])
            return [update * old[0] + (1 - update) * inner(candidate + carried)]
        if filters:
            total = given + convolved(hidden, recurrent, None, data_format, "same")
        else:
            total = given + hidden @ recurrent
        if family == "SimpleRNN":
            return [inner(total)]
        admit, forget, candidate, emit = sd.split(total, 4, -1)
        memory = gate(forget) * old[1] + gate(admit) * inner(candidate)
        return [gate(emit) * inner(memory), memory]

    return _scanned(step, steps, states, mask)


@imports("StackedRNNCells")
def stacked_cells(call: Call, sequence: Any) -> Results:
    (x, mask, initial), states = sequence, []
    for layer in call.layer.parts.values():
        x, last = _run_cell(replace(call, layer=layer), layer.kind, (x, mask, initial))
        states += last
    return x, states


def _run_cell(call: Call, kind: str, sequence: Any) -> Results:
    entry = TABLE[kind]
    results: Results = entry.function(call, sequence, **entry.accepted(call.layer.options))
    return results


def _mask(call: Call, x: SDVariable, given: Any, initial_state: Any) -> SDVariable | None:
    """Keras 3 hands a layer the mask of its input only if it is given no other tensor."""
    given = leaves([given, None])[0]
    is_lost = given is None and call.target.is_keras3 and bool(leaves(initial_state))
    return None if is_lost else call.mask_of(x, given)


@imports("RNN")
def recurrent_layer(
    call: Call,
    sequences: Any,
    initial_state: Any = (),
    *,
    mask: Any = None,
    return_sequences: bool = False,
    return_state: bool = False,
    go_backwards: bool = False,
    time_major: bool = False,
    zero_output_for_mask: bool = False,
    **_: Any,
) -> list[SDVariable]:
    sd, (x, *initial) = call.sd, leaves([sequences, initial_state])
    mask = given_mask = _mask(call, x, mask, initial_state)

    def in_order(value: SDVariable) -> SDVariable:
        value = value if time_major else move_axis(value, 1, 0)
        return sd.reverse(value, 0) if go_backwards else value

    if mask is not None:
        mask = in_order(mask.reshape((*mask.shape, *[1] * (x.ndim - mask.ndim))))
    has_initial = bool(initial)
    inner = call.layer.parts.get("cell")
    runner = (replace(call, layer=inner), inner.kind) if inner else (call, "LSTMCell")
    outputs, states = _run_cell(*runner, (in_order(x), mask, initial))
    if initial:
        raise ModelError("it is given more initial states than it has")
    # A masked step repeats the last output, which is 0 until a step has run.
    if mask is not None and zero_output_for_mask:
        outputs = sd.where(mask, outputs, 0)
    elif mask is not None and has_initial:
        outputs = sd.where(sd.cumsum(cast(mask, INT32), 0) > 0, outputs, 0)
    if return_sequences:
        call.masks = [call.past_sequence(given_mask)]
        y = outputs if time_major else move_axis(outputs, 0, 1)
    else:
        y = outputs[-1]
    return [y, *states] if return_state else [y]


# These layers hold the options of their cells among their own.
for _kind in ("SimpleRNN", "GRU", "LSTM", "ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D"):
    _options = {**TABLE["RNN"].parameters, **TABLE["LSTMCell"].parameters}
    TABLE[_kind] = TABLE["RNN"]._replace(parameters=_options)


@imports("Bidirectional")
def bidirectional(
    call: Call,
    sequences: Any,
    initial_state: Any = (),
    *,
    mask: Any = None,
    merge_mode: Literal["concat", "sum", "ave", "mul", None] = None,
) -> list[SDVariable]:
    sd, (x, *initial) = call.sd, leaves([sequences, initial_state])
    mask, half = _mask(call, x, mask, initial_state), len(initial) // 2
    layers = list(call.layer.parts.values())
    is_sequence = bool(layers[0].options.get("return_sequences"))
    keywords = {"mask": mask, "zero_output_for_mask": is_sequence}
    (forward, *first_states), (backward, *second_states) = (
        call.apply(call, layer, [x, states], keywords)
        for layer, states in zip(layers, (initial[:half], initial[half:]), strict=True)
    )
    if is_sequence:
        backward = sd.reverse(backward, 0 if layers[0].options.get("time_major") else 1)
    if merge_mode is None:
        results = [forward, backward]
    elif merge_mode == "concat":
        results = [sd.concat([forward, backward], -1)]
    elif merge_mode == "mul":
        results = [forward * backward]
    else:
        results = [forward + backward if merge_mode == "sum" else (forward + backward) / 2]
    call.masks = [call.past_sequence(mask)] * len(results) if is_sequence else []
    return [*results, *first_states, *second_states]
