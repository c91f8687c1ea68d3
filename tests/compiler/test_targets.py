"""The code generator assumes no particular processor."""

import numpy as np
import pytest

import symgraph as sg
from symgraph.compiler.execute import pool
from symgraph.compiler.llvm import machine

X86 = "x86_64-unknown-linux-gnu"
AVX512 = machine.Target(X86, "skylake-avx512", "+avx,+avx2,+fma,+avx512f")
AARCH64 = machine.Target("aarch64-unknown-linux-gnu", "generic", "+neon")


def check_a_training_step():
    sd = sg.SameDiff(seed=0)
    x, labels = sd.placeholder("x", ("batch", 37)), sd.placeholder("labels", ("batch",), "int64")
    w = sd.var("w", shape=(37, 21), init="xavier")
    logits = sd.nn.gelu(sg.BatchNormalization()(sd.math.floor(x) @ w, training=True))
    loss = sd.loss.sparse_softmax_cross_entropy(labels, logits)
    outputs = [loss, sd.grad(w, of=loss)]
    feeds = {x: np.random.default_rng(0).normal(size=(1003, 37)), labels: np.arange(1003) % 21}
    expected = sd.output(feeds, outputs)
    for name, result in sd.compile(outputs)(feeds).items():
        np.testing.assert_allclose(result, expected[name], rtol=1e-4, atol=1e-6)


@pytest.mark.skipif(not machine.host().is_x86, reason="needs an x86-64 processor")
def test_the_baseline_x86_build_runs(monkeypatch):
    baseline = machine.Target(machine.host().triple, "x86-64")
    monkeypatch.setattr(machine, "host", lambda: baseline)
    check_a_training_step()


@pytest.mark.parametrize(("target", "register"), [(AVX512, "zmm"), (AARCH64, ".4s")])
def test_code_is_emitted_for_other_processors(monkeypatch, target, register):
    """The target's IR also runs here, since LLVM splits vectors that are too wide."""
    host, load, texts = machine.host(), machine.Library.__init__, []
    pool.the_pool()

    def emit_and_load(self, functions, _):
        texts.append(machine.assembly(functions, target))
        load(self, functions, host)

    monkeypatch.setattr(machine, "host", lambda: target)
    monkeypatch.setattr(machine.Library, "__init__", emit_and_load)
    check_a_training_step()
    assert register in "".join(texts)
    assert "run_part" in machine.assembly(pool.pool_functions(target), target)
