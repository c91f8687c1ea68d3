"""ONNX's own node tests. As a script, it lists the failures whose names hold any argument."""

import sys
import warnings

import numpy as np
import onnx
import onnxruntime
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


def single_result(case):
    [(inputs, [expected])], graph = case.data_sets, case.model.graph
    feeds = {item.name: as_array(x) for item, x in zip(graph.input, inputs, strict=True)}
    return feeds, sg.import_onnx(case.model)[graph.output[0].name].eval(feeds), as_array(expected)


def agrees_with_onnxruntime(case):
    feeds, result, _ = single_result(case)
    [expected] = onnxruntime.InferenceSession(case.model.SerializeToString()).run(None, feeds)
    np.testing.assert_allclose(result, expected, case.rtol, case.atol)


def is_within_two_roundings(case):
    _, result, expected = single_result(case)
    np.testing.assert_array_max_ulp(result, expected, 2)


# These count as failures above, but their values are not wrong.
DISPUTED = {
    # Its expected values count what ceil_mode adds as padding, which runtimes do not.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        agrees_with_onnxruntime
    ),
    # The tolerance is one step of float16, and the expected values were rounded at every op.
    "test_attention_4d_causal_fp16": is_within_two_roundings,
    "test_attention_4d_causal_fp16_expanded": is_within_two_roundings,
}


def named(stem, endings):
    return {f"test_{stem}_{ending}" for ending in endings.split()}


REFUSED = {
    # Operators that are not imported.
    *named("dequantizepacked", "q4_0 q5_1 iq4_nl_float16 mxfp4 empty"),
    *named("image_decoder_decode", "jpeg_rgb jpeg_grayscale jpeg_bgr jpeg2k_rgb bmp_rgb png_rgb"),
    *named("image_decoder_decode", "tiff_rgb webp_rgb pnm_rgb"),
    "test_optional_get_element_tensor",
    *named("optional_has_element_empty_no_input", "tensor_input optional_input"),
    *named("optional_has_element_empty_no_input_name", "tensor_input optional_input"),
    *named("tfidfvectorizer_tf", "only_bigrams_skip0 onlybigrams_levelempty onlybigrams_skip5"),
    *named("tfidfvectorizer_tf", "uniandbigrams_skip5"),
    *named("tfidfvectorizer_tf_batch", "onlybigrams_skip0 onlybigrams_skip5 uniandbigrams_skip5"),
    "test_roialign_mode_max",
    # Opset 1.
    *named("not", "2d 3d 4d"),
    # A rank or a carried shape that depends on the data.
    *named("affine_grid", "2d_expanded 2d_align_corners_expanded 3d_align_corners_expanded"),
    # The logarithm of a sum of no exponentials.
}


def test_only_the_listed_cases_are_refused_and_none_gives_a_wrong_value():
    cases = {case.name: case for case in plain_cases()}
    refused, wrong = outcomes(cases.values())
    assert {"test_abs", "test_resize_upsample_scales_nearest"} <= set(cases)
    assert set(refused) == REFUSED & set(cases)  # an older onnx package has fewer cases
    assert set(wrong) == set(DISPUTED) & set(cases), wrong
    for name in wrong:
        DISPUTED[name](cases[name])


if __name__ == "__main__":
    chosen = [c for c in plain_cases() if any(part in c.name for part in sys.argv[1:] or [""])]
    failures = outcomes(chosen)
    for label, messages in zip(("refused", "WRONG"), failures, strict=True):
        for name, message in messages.items():
            print(label, name, " ".join(message.split())[:240])
    print(f"{len(chosen) - sum(map(len, failures))} of {len(chosen)} pass")
