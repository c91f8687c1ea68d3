"""Finding and naming the tensors among a module's arguments, results and weights."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import torch


def _items(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {}


def named_tensors(value: Any, name: str = "") -> list[tuple[str, torch.Tensor]]:
    """Each tensor within `value`, under the keys and positions that lead to it."""
    if isinstance(value, torch.Tensor):
        return [(name or "output", value)]
    if isinstance(value, tuple | list):
        name = name or "output"
    return [
        found
        for key, item in _items(value).items()
        for found in named_tensors(item, f"{name}_{key}" if name else str(key))
    ]


def map_tensors(function: Callable[[torch.Tensor], Any], value: Any) -> Any:
    """`value` with `function` applied to its tensors, in the order of `named_tensors`."""
    if isinstance(value, torch.Tensor):
        return function(value)
    if not named_tensors(value):
        return value
    items = {key: map_tensors(function, item) for key, item in _items(value).items()}
    if isinstance(value, Mapping):
        return items
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(items.values())
    return dataclasses.replace(value, **items)


def weights_of(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Parameters and buffers. A tied one is there under each of its names."""
    return {
        **dict(module.named_parameters(remove_duplicate=False)),
        **dict(module.named_buffers(remove_duplicate=False)),
    }
