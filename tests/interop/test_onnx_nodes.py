"""ONNX's own node tests. As a script, it lists the failures whose names hold any argument."""

import sys
import warnings

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

import symgraph as sg
from symgraph.core.errors import SymgraphError

PLAIN = {
    getattr(onnx.TensorProto, name)
    for name in [
        "FLOAT16",
        "FLOAT",
        "DOUBLE",
        "BOOL",
        "INT8",
        "INT16",
        "INT32",
        "INT64",
        "UINT8",
        "UINT16",
        "UINT32",
        "UINT64",
    ]
}
RANDOM = {
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
}


def as_array(value):
    is_stored = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_stored else np.asarray(value)


def draws_numbers(case):
    kinds, inputs = {node.op_type for node in case.model.graph.node}, case.data_sets[0][0]
    if kinds == {"Dropout"} and len(inputs) == 3:
        return bool(as_array(inputs[1]) and as_array(inputs[2]))
    return bool(kinds & RANDOM)


def plain_cases():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # some expected values overflow on purpose
        cases = collect_testcases()
    for case in cases:
        graph = case.model.graph
        if (
            all(item.type.tensor_type.elem_type in PLAIN for item in (*graph.input, *graph.output))
            and all(node.domain in ("", "ai.onnx") for node in graph.node)
            and not draws_numbers(case)
        ):
            yield case


def check(case):
    graph, sd = case.model.graph, sg.import_onnx(case.model)
    names = [item.name for item in graph.output]
    is_fourier = any(node.op_type in ("DFT", "STFT") for node in graph.node)
    for inputs, outputs in case.data_sets:
        feeds = {item.name: as_array(x) for item, x in zip(graph.input, inputs, strict=True)}
        results = sd.output(feeds, names)
        for name, expected in zip(names, map(as_array, outputs), strict=True):
            if expected.dtype.kind == "f":
                atol = 1e-4 if is_fourier else case.atol
                np.testing.assert_allclose(results[name], expected, case.rtol, atol, strict=True)
            else:
                np.testing.assert_array_equal(results[name], expected, strict=True)


def outcomes(cases):
    """The messages of the cases that were refused, and of those that went wrong."""
    refused, wrong = {}, {}
    for case in cases:
        try:
            check(case)
        except SymgraphError as error:
            refused[case.name] = str(error)
        except Exception as error:
            wrong[case.name] = f"{type(error).__name__}: {error}"
    return refused, wrong


def test_nine_in_ten_pass_and_none_gives_a_wrong_value():
    cases = list(plain_cases())
    refused, wrong = outcomes(cases)
    assert len(cases) > 1000
    assert not wrong
    assert len(refused) <= 0.1 * len(cases), sorted(refused)


if __name__ == "__main__":
    chosen = [c for c in plain_cases() if any(part in c.name for part in sys.argv[1:] or [""])]
    failures = outcomes(chosen)
    for label, messages in zip(("refused", "WRONG"), failures, strict=True):
        for name, message in messages.items():
            print(label, name, " ".join(message.split())[:240])
    print(f"{len(chosen) - sum(map(len, failures))} of {len(chosen)} pass")
