"""What ONNX would lose of training, marked while PyTorch traces a module.

The marks are nodes of our own domain, which `operators.py` reads.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from symgraph.core.errors import UnsupportedOperationError
from symgraph.interop.torch.corrections import CORRECTIONS
from symgraph.interop.torch.preparing import refuse_hook
from symgraph.interop.torch.recurrent import recurrent
from symgraph.interop.torch.structure import map_tensors, named_tensors


def _mark(kind: str, x: torch.Tensor, *others: torch.Tensor | None, **attributes: Any) -> Any:
    return torch.onnx.ops.symbolic(
        f"symgraph::{kind}", (x, *others), attributes, dtype=x.dtype, shape=x.shape, version=1
    )


def _stop_gradient(x: torch.Tensor) -> Any:
    return _mark("StopGradient", x).detach() if x.is_floating_point() else x


def _batch_norm(
    x: torch.Tensor,
    mean: torch.Tensor | None,
    variance: torch.Tensor | None,
    weight: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    # As text, the numbers keep the digits that ONNX's float attributes would round away.
    numbers = {"momentum": repr(1 - float(momentum)), "epsilon": repr(float(eps))}
    return _mark("BatchNorm", x, mean, variance, weight, bias, training=int(training), **numbers)


def _check_embedding(options: dict[str, Any]) -> None:
    for option in ("max_norm", "scale_grad_by_freq"):
        if options[option]:
            raise UnsupportedOperationError(f"an embedding's {option} is not implemented")


def _embedding_bag(*arguments: Any, **options: Any) -> torch.Tensor:
    _check_embedding(options)
    if options["padding_idx"] is not None:
        raise UnsupportedOperationError(
            "embedding_bag with padding_idx is not implemented: use an embedding with "
            "padding_idx, and reduce its rows"
        )
    return functional.embedding_bag(*arguments, **options)


def _embedding(
    indices: torch.Tensor, weight: torch.Tensor, *, padding_idx: int | None, **options: Any
) -> torch.Tensor:
    _check_embedding(options)
    rows = functional.embedding(indices, weight)
    if padding_idx is None:
        return rows
    is_padding = indices.unsqueeze(-1) == padding_idx % len(weight)
    return torch.where(is_padding, _stop_gradient(rows), rows)


def _instance_norm(x: torch.Tensor, **options: Any) -> torch.Tensor:
    if options["use_input_stats"] and options["running_mean"] is not None:
        raise UnsupportedOperationError("an instance norm's track_running_stats is not implemented")
    return functional.instance_norm(x, **options)


def _attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    *arguments: Any,
    **options: Any,
) -> torch.Tensor:
    """A query that may attend to nothing gives zeros, where the exporter's formula would not."""
    sees = None
    if attn_mask is not None:
        is_boolean = attn_mask.dtype == torch.bool
        sees = (attn_mask if is_boolean else attn_mask != -torch.inf).any(-1, keepdim=True)
        attn_mask = attn_mask if is_boolean else torch.where(sees, attn_mask, 0)
    y = functional.scaled_dot_product_attention(query, key, value, attn_mask, *arguments, **options)
    # The exporter's passes disagree on the layout of this result, and a later view would fail.
    return (y if sees is None else y * sees).clone(memory_format=torch.contiguous_format)


def _hardtanh(
    x: torch.Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> torch.Tensor:
    """Unlike a clip, it has no gradient at its bounds, where a dead channel of a ReLU6 lies."""
    is_inside = (x > min_val) & (x < max_val)
    y = torch.where(is_inside, x, _stop_gradient(x).clamp(min_val, max_val))
    return x.copy_(y) if inplace else y


def _clamp(function: Any, input: torch.Tensor, *bounds: Any, **options: Any) -> torch.Tensor:
    """A value that lies on a bound gets the whole gradient, where the exporter's would get half."""
    y = function(input, *bounds, **options)
    return torch.where(input == y, input, y) if input.is_floating_point() else y


_CLAMPS = [
    getattr(owner, name)
    for owner in (torch, torch.Tensor)
    for name in ("clamp", "clamp_max", "clamp_min", "clip")
]
_REPLACEMENTS: dict[Any, Callable[..., Any]] = {
    **{function: partial(_clamp, function) for function in _CLAMPS},
    **CORRECTIONS,
    functional.batch_norm: _batch_norm,
    functional.embedding: _embedding,
    functional.embedding_bag: _embedding_bag,
    functional.hardtanh: _hardtanh,
    functional.relu6: partial(_hardtanh, min_val=0.0, max_val=6.0),
    functional.instance_norm: _instance_norm,
    functional.scaled_dot_product_attention: _attention,
    torch.gru: partial(recurrent, "gru"),
    torch.lstm: partial(recurrent, "lstm"),
    torch.rnn_relu: partial(recurrent, "relu"),
    torch.rnn_tanh: partial(recurrent, "tanh"),
    torch.Tensor.register_hook: refuse_hook,
    torch.detach: _stop_gradient,
    torch.Tensor.detach: _stop_gradient,
    torch.Tensor.data.__get__: _stop_gradient,
}
_LESS_THAN = (torch.Tensor.lt, torch.Tensor.__lt__)


class Marking(TorchFunctionMode):
    """Sees each call of a PyTorch function that the module makes."""

    def __init__(self) -> None:
        self._draw: torch.Tensor | None = None

    def __torch_function__(
        self, function: Any, types: Any, arguments: Sequence[Any] = (), options: Any = None
    ) -> Any:
        if function in _LESS_THAN and self._is_never_less(*arguments):
            return False
        result = _REPLACEMENTS.get(function, function)(*arguments, **(options or {}))
        if function is torch.rand and not result.ndim:
            self._draw = result
        if torch.is_grad_enabled() or not named_tensors(result):
            return result
        given = {id(tensor) for _, tensor in named_tensors([arguments, options])}
        return map_tensors(lambda y: y if id(y) in given else _stop_gradient(y), result)

    def _is_never_less(self, x: torch.Tensor, bound: Any) -> bool:
        """Many transformers skip a layer `if torch.rand([]) < rate`, even when the rate is 0."""
        return x is self._draw and isinstance(bound, int | float) and bound <= 0
