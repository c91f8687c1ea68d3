"""Checked copies of the module and its examples, so that the user's own stay as they are."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from symgraph.core.errors import InvalidArgumentError, UnsupportedOperationError
from symgraph.interop.torch.structure import map_tensors, named_tensors, weights_of


def copy_of(module: torch.nn.Module) -> torch.nn.Module:
    """On the CPU, in `eval()`, and with bfloat16 widened."""
    if not isinstance(module, torch.nn.Module) or isinstance(module, torch.jit.ScriptModule):
        raise InvalidArgumentError(
            f"import_torch takes an ordinary torch.nn.Module, not a {type(module).__name__}"
        )
    _check_weights(module)
    _refuse_backward_hooks(module)
    for name, part in module.named_modules():
        if getattr(part, "track_running_stats", False) and part.momentum is None:
            raise UnsupportedOperationError(
                f"the layer {name!r} has momentum=None, which is not implemented: give it a number"
            )
    # Weight norm and pruning keep a computed tensor, which refuses to be copied.
    computed = {
        id(value): value.detach().clone()
        for part in module.modules()
        for value in vars(part).values()
        if isinstance(value, torch.Tensor) and not value.is_leaf
    }
    own = copy.deepcopy(module, computed).cpu()
    if any(weight.dtype == torch.bfloat16 for weight in weights_of(own).values()):
        own.float()
    own.eval()
    return own


def _check_weights(module: torch.nn.Module) -> None:
    for name, weight in weights_of(module).items():
        if weight.is_meta or torch.nn.parameter.is_lazy(weight):
            raise InvalidArgumentError(f"{name!r} has no values yet: load or run the module first")
        if weight.is_complex() or weight.layout != torch.strided:
            raise UnsupportedOperationError(f"{name!r} must be a dense tensor of real numbers")
    owners: dict[int, str] = {}
    for name, weight in module.named_parameters():
        if weight.numel() and (owner := owners.setdefault(weight.data_ptr(), name)) != name:
            raise UnsupportedOperationError(
                f"{owner!r} and {name!r} are two parameters in the same memory: "
                "tie them by assigning one parameter to both"
            )


def _refuse_backward_hooks(module: torch.nn.Module) -> None:
    """A copy or a trace would lose them. PyTorch has no public way to list hooks."""
    shared = torch.nn.modules.module
    hooks = {"every module": shared._global_backward_hooks or shared._global_backward_pre_hooks}
    for name, part in module.named_modules():
        owner = f"the layer {name!r}" if name else "the module"
        hooks[owner] = part._backward_hooks or part._backward_pre_hooks
    for name, weight in weights_of(module).items():
        hooks[repr(name)] = weight._backward_hooks or weight._post_accumulate_grad_hooks
    for owner in filter(hooks.get, hooks):
        raise UnsupportedOperationError(
            f"{owner} has a backward hook, and a gradient written in Python cannot be imported: "
            "call remove() on the hook's handle, and express it with detach() if it matters"
        )


def examples_of(module: torch.nn.Module, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments to trace with, which the module is known to take."""
    if not isinstance(inputs, Mapping):
        raise InvalidArgumentError(
            "inputs must be a dict from the arguments of forward to examples, "
            f"not a {type(inputs).__name__}"
        )
    examples = {name: map_tensors(_own, _as_tensor(value)) for name, value in inputs.items()}
    try:
        result = run(module, examples)
    except UnsupportedOperationError:
        raise
    except Exception as error:
        raise InvalidArgumentError(
            f"{type(module).__name__} fails on the example inputs: {error}"
        ) from error
    _check_result(result)
    return examples


def with_several_rows(module: torch.nn.Module, examples: dict[str, Any]) -> dict[str, Any]:
    """PyTorch takes a size of 1 to be fixed, so a single row is repeated if the module allows."""
    if not any(x.shape[:1] == (1,) for _, x in named_tensors(examples)[:1]):
        return examples
    doubled: dict[str, Any] = map_tensors(_with_two_rows, examples)
    try:
        run(module, doubled)
    except Exception:
        return examples
    return doubled


def _as_tensor(value: Any) -> Any:
    return torch.from_numpy(value.copy()) if isinstance(value, np.ndarray) else value


def _own(x: torch.Tensor) -> torch.Tensor:
    """A copy, since one tensor that is given for two arguments would be traced as one input."""
    dtype = torch.float32 if x.dtype == torch.bfloat16 else x.dtype
    return x.detach().to("cpu", dtype).clone(memory_format=torch.contiguous_format)


def _with_two_rows(x: torch.Tensor) -> torch.Tensor:
    return torch.cat([x, x]) if x.shape[:1] == (1,) else x


def run(module: torch.nn.Module, examples: Mapping[str, Any]) -> Any:
    """With a gradient for every floating input, so that the result records all of its steps."""

    def tracked(x: torch.Tensor) -> torch.Tensor:
        return x.detach().requires_grad_(x.is_floating_point()).clone()

    with _WithoutHooks():
        return module(**map_tensors(tracked, examples))


def check_training(module: torch.nn.Module, examples: Mapping[str, Any]) -> None:
    """A trace does not show gradients written in Python. This run moves the module's statistics."""
    module.train()
    _check_result(run(module, examples))


def refuse_hook(*_: Any, **__: Any) -> None:
    raise UnsupportedOperationError(
        "forward calls register_hook on a tensor, and a gradient written in Python cannot be "
        "imported: remove the hook, or express it with detach(), as 2 * h.detach() - h reverses one"
    )


class _WithoutHooks(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, types: Any, arguments: Sequence[Any] = (), options: Any = None
    ) -> Any:
        if function is torch.Tensor.register_hook:
            refuse_hook()
        return function(*arguments, **(options or {}))


def _check_result(result: Any) -> None:
    if not (tensors := named_tensors(result)):
        raise InvalidArgumentError(
            f"forward must return a tensor, or a tuple or dict of them, not {type(result).__name__}"
        )
    pending, seen = [y.grad_fn for _, y in tensors], set[object]()
    while pending:
        if (step := pending.pop()) is None or step in seen:
            continue
        if isinstance(step, torch.autograd.function.BackwardCFunction):
            raise UnsupportedOperationError(
                f"the module has a gradient written in Python, {type(step).__name__}, which cannot "
                "be imported: express it with detach(), or remove the backward hook"
            )
        seen.add(step)
        pending += [earlier for earlier, _ in step.next_functions]
