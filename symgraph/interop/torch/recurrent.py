"""PyTorch's recurrent functions, as one mark for each layer and direction.

The exporter would fix the number of steps, unroll `nn.RNN` and lose the dropout between its layers.
"""

from collections.abc import Sequence
from typing import Any

import torch

from symgraph.core.errors import UnsupportedOperationError


def recurrent(kind: str, x: torch.Tensor, initial: Any, weights: Any, *options: Any) -> Any:
    """Takes the arguments of `torch.lstm` and its kin, and gives their results."""
    if isinstance(options[0], list | tuple):  # the sizes of the batches come before the rest
        raise UnsupportedOperationError("a PackedSequence is not implemented: pass a padded tensor")
    has_biases, layers, dropout, training, is_bidirectional, is_batch_first = options
    states = [*initial] if kind == "lstm" else [initial]
    directions, each = 1 + is_bidirectional, 4 if has_biases else 2
    if len(weights) != layers * directions * each:
        raise UnsupportedOperationError("an LSTM's proj_size is not implemented")
    x, finals = x.transpose(0, 1) if is_batch_first else x, []
    for layer in range(layers):
        x, sides = torch.dropout(x, dropout, training) if layer else x, []
        for reverse in range(directions):
            index = layer * directions + reverse
            own = weights[index * each : (index + 1) * each]
            steps, *last = _mark(kind, x, [state[index] for state in states], own, reverse)
            sides.append(steps)
            finals.append(last)
        x = torch.cat(sides, -1)
    return x.transpose(0, 1) if is_batch_first else x, *map(torch.stack, zip(*finals, strict=True))


def _mark(
    kind: str,
    x: torch.Tensor,
    states: Sequence[torch.Tensor],
    weights: Sequence[torch.Tensor],
    reverse: int,
) -> Any:
    return torch.onnx.ops.symbolic_multi_out(
        "symgraph::Recurrent",
        (x, *states, *weights),
        {"kind": kind, "reverse": reverse},
        dtypes=[x.dtype] * (1 + len(states)),
        shapes=[(x.shape[0], *states[0].shape), *(state.shape for state in states)],
        version=1,
    )
