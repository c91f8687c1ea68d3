"""The imported graph beside the module, since PyTorch's exporter drops some options silently."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from symgraph.core.dtypes import Array
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.variable import SDVariable
from symgraph.interop.building import dependency_order
from symgraph.interop.torch.preparing import run
from symgraph.interop.torch.structure import map_tensors, named_tensors, weights_of
from symgraph.samediff import SameDiff

_RELATIVE, _ABSOLUTE = 1e-3, 1e-5
_NOISE_MARGIN = 30


def require_same_results(
    sd: SameDiff,
    outputs: Mapping[str, SDVariable],
    module: torch.nn.Module,
    examples: Mapping[str, Any],
) -> None:
    """`outputs` are those of `eval()`. The module's weights may change in their last digits."""
    module.eval()
    expected = _results(module, examples)
    names = {name: outputs[name].name for name in expected if not _is_random(outputs[name])}
    if not names:
        return
    feeds = {name: x.numpy() for name, x in named_tensors(examples)}
    results = sd.output(feeds, list(names.values()))
    for name, own_name in names.items():
        found, wanted = results[own_name], expected[name]
        if found.shape != wanted.shape:
            raise _disagreement(name, f"has the shape {found.shape}, not {wanted.shape}")
        gap = _gap(found, wanted)
        allowed = _ABSOLUTE + _RELATIVE * _gap(np.zeros_like(wanted), wanted)
        if gap <= allowed:
            continue
        # A module that magnifies rounding is allowed as much as rounding moves its own result.
        with torch.no_grad():
            for weight in weights_of(module).values():
                weight.data = _nudged(weight)
        noise = _gap(_results(module, map_tensors(_nudged, examples))[name], wanted)
        if not gap <= allowed + _NOISE_MARGIN * noise:
            raise _disagreement(name, f"is off by up to {gap:.3g}")


def _results(module: torch.nn.Module, examples: Mapping[str, Any]) -> dict[str, Array]:
    """Floats alone, since the order of tied indices is not defined."""
    results = named_tensors(run(module, examples))
    return {name: y.detach().double().numpy() for name, y in results if y.is_floating_point()}


def _is_random(output: SDVariable) -> bool:
    needed = dependency_order([output], lambda x: x.op.inputs if x.op else (), SDVariable.describe)
    return any(x is output.graph.generator for x in needed)


def _gap(found: Array, wanted: Array) -> float:
    if found.shape != wanted.shape:
        return np.inf
    is_finite = np.isfinite(wanted)
    return float(np.abs(found[is_finite] - wanted[is_finite]).max(initial=0))


def _nudged(x: torch.Tensor) -> torch.Tensor:
    if not x.is_floating_point():
        return x
    generator = torch.Generator().manual_seed(0)
    steps = torch.randint(-2, 3, x.shape, generator=generator).to(x.dtype)
    return x * (1 + steps * torch.finfo(x.dtype).eps)


def _disagreement(name: str, how: str) -> UnsupportedOperationError:
    return UnsupportedOperationError(
        f"the imported graph disagrees with the module in eval() on the example inputs: {name!r} "
        f"{how}. PyTorch's exporter may have dropped an option of some function: have forward "
        "return the values on the way to find which, and write that step with other functions"
    )
