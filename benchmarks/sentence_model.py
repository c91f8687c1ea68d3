"""Inference of all-MiniLM-L6-v2 on 8 sentences of 64 tokens, compiled, beside onnxruntime.

pip install ".[sentences]" && python benchmarks/sentence_model.py
"""

import statistics
import time

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

import symgraph as sg


def turn(run):
    time.sleep(0.3)  # lets the other's threads go to sleep
    times = []
    for _ in range(8):
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def main():
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    tokens = np.random.default_rng(0).integers(1000, 30_000, (8, 64))
    feeds = {"input_ids": tokens, "attention_mask": tokens * 0 + 1, "token_type_ids": tokens * 0}
    began = time.perf_counter()
    function = sg.import_onnx(path).compile("last_hidden_state")
    [result] = function(feeds).values()
    print(f"from the file to the first result: {time.perf_counter() - began:.2f} s")
    session = onnxruntime.InferenceSession(path)
    np.testing.assert_allclose(result, session.run(None, feeds)[0], atol=1e-4)
    runs = (lambda: function(feeds), lambda: session.run(None, feeds))
    ours, theirs = map(statistics.median, zip(*([*map(turn, runs)] for _ in range(5)), strict=True))
    print(f"symgraph {ours * 1e3:.1f} ms, onnxruntime {theirs * 1e3:.1f} ms ({ours / theirs:.2f}x)")


if __name__ == "__main__":
    main()
