"""The vectors of ND4J's op tests. They are another project's, so they lie outside the checkout."""

import json
from pathlib import Path

import numpy as np
import pytest

import symgraph as sg
from tests.systems.recordings import placeholders

PATH = Path(__file__).parents[3] / "shared" / "reference" / "nd4j_vectors.json"
if not PATH.exists():
    pytest.skip("ND4J's test vectors are not beside the checkout", allow_module_level=True)


def fused_batch_norm(sd, case, *inputs):
    data_format, is_training = case["iArgs"]
    options = {"epsilon": case["tArgs"][0]} if case["tArgs"] else {}
    return sd.nn.fused_batch_norm(
        *inputs, data_format=data_format, is_training=is_training, **options
    )


DEFINITIONS = {
    "fused_batch_norm": fused_batch_norm,
    "normalize_moments": lambda sd, case, *sums: sd.math.normalize_moments(*sums, *case["tArgs"]),
    "sufficient_statistics": lambda sd, case, x, _: sd.math.sufficient_statistics(
        x, case["inputs"][1]
    ),
    "moments": lambda sd, case, x: sd.math.moments(x, case["iArgs"], *case["bArgs"]),
    "batchnorm": lambda sd, case, *inputs: [
        sd.nn.batch_norm(*inputs, epsilon=case["tArgs"][0], axis=case["iArgs"][2:] or -1)
    ],
    "log_softmax": lambda sd, case, x: [sd.nn.log_softmax(x, *case["iArgs"])],
}


@pytest.mark.parametrize("case", json.loads(PATH.read_text()), ids=lambda case: case["op"])
def test_vector(case, run):
    sd = sg.SameDiff()
    arrays = [np.array(value, case["dtype"]) for value in case["inputs"]]
    inputs, feeds = placeholders(sd, **dict(zip(case["input_names"], arrays, strict=True)))
    outputs = DEFINITIONS[case["op"]](sd, case, *inputs)
    expected = list(case["expected"])
    if case["op"] == "fused_batch_norm" and len(inputs) == 5:
        expected[1:] = arrays[3:]  # ND4J returns zeros in inference; TensorFlow and symgraph, these
    results = run(sd, feeds, outputs)
    for output, value in zip(outputs, expected, strict=True):
        if value is not None:
            np.testing.assert_allclose(
                results[output.name], np.array(value, case["dtype"]), 0, case["atol"], strict=True
            )
