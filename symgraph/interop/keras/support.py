"""Finding all that a model needs and the table lacks, before anything is built."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from symgraph.interop.building import refuse_unsupported
from symgraph.interop.keras.description import MODELS, Layer, leaves
from symgraph.interop.keras.layers.activations import (
    ACTIVATIONS,
    activation_name,
    is_activation_layer,
)
from symgraph.interop.keras.table import TABLE

# These say how a layer starts or is run, and change none of its results.
_WITHOUT_EFFECT = {
    *("name", "seed", "training", "batch_input_shape", "batch_shape", "input_shape", "autocast"),
    *("input_length", "input_dim", "implementation", "unroll", "unit_forget_bias", "use_cudnn"),
    *("query_shape", "key_shape", "value_shape", "flash_attention", "fused", "synchronized"),
    *("optional", "init_values", "renorm_momentum", "build_input_shape"),
}
_NARROW_POLICIES = ("float16", "bfloat16", "mixed_float16", "mixed_bfloat16")
_PLAIN_POLICIES = ("float32", "float64", "int32", "int64", "uint8", "bool")
_NARROW_INPUTS = {("InputLayer", dtype) for dtype in ("float16", "int8", "int16", "uint16")}


def _is_off(value: Any) -> bool:
    return all(leaf is None or leaf is False for leaf in leaves(value))


def _faults(layer: Layer, left_out: dict[str, str]) -> Iterator[str]:
    if layer.kind in MODELS:
        return
    if layer.kind not in TABLE:
        is_code = layer.kind == "Lambda" or layer.kind.startswith("custom ")
        yield layer.kind + ", whose code is never run" * is_code
        return
    if layer.policy in _NARROW_POLICIES and layer.kind != "InputLayer":
        left_out[f"the dtype {layer.policy}, in favour of float32"] = layer.path
    elif layer.policy not in _PLAIN_POLICIES and (layer.kind, layer.policy) not in _NARROW_INPUTS:
        yield f"{layer.kind} with dtype={layer.policy!r}"
    parameters = TABLE[layer.kind].parameters
    given = [layer.options, *(call.keywords for call in layer.calls)]
    for option, value in (item for options in given for item in options.items()):
        if _is_off(value) or option.endswith(("_initializer", "_regularizer", "_constraint")):
            continue
        if option not in parameters:
            # A mask that is passed to a layer which has no use for one only passes through.
            is_supported = option in _WITHOUT_EFFECT or option == "mask"
        elif option.endswith("activation"):
            is_supported = is_activation_layer(value) or activation_name(value) in ACTIVATIONS
            value = activation_name(value)
        else:
            choices = parameters[option].annotation
            is_supported = get_origin(choices) is not Literal or value in get_args(choices)
        if not is_supported:
            yield f"{layer.kind} with {option}={value!r:.60}"


def require_support(model: Layer, left_out: dict[str, str]) -> None:
    """Raises for what would change a result, and notes what changes only its rounding."""
    faults: dict[str, list[str]] = defaultdict(list)

    for layer in model.walk():
        for fault in dict.fromkeys(_faults(layer, left_out)):
            faults[fault].append(layer.path or layer.name)
    refuse_unsupported(faults)
