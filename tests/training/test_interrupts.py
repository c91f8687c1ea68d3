"""Ctrl-C during `fit` leaves whole steps behind, and nothing else."""

import gc
import io
import itertools
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tqdm import tqdm

import symgraph as sg
from symgraph.training import step

DATA = {"x": np.ones((1, 2))}


@pytest.fixture(autouse=True)
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def model():
    """Every gradient is 1, so each of Adam's steps lowers each weight by the rate."""
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("batch", 2), "float64")
    sd.set_loss_variables((x * sd.var("w", np.zeros(2))).sum() + sd.var("b", np.zeros(())))
    sd.set_training_config(sg.TrainingConfig(sg.Adam(1.0, epsilon=1e-14)))
    return sd


def interrupted_fit(sd, compiled, moment):
    """Sends SIGINT at the `moment`th start or end of a function, where Python handles signals."""
    events, sent = itertools.count(), []

    def profile(frame, event, argument):
        # Closing a generator expression counts as a call too, but Python ignores errors there.
        is_counted = event in ("call", "c_return") and frame.f_code.co_name != "<genexpr>"
        if is_counted and next(events) == moment:
            sent.append(True)
            signal.raise_signal(signal.SIGINT)

    errors, thresholds = np.geterr(), gc.get_threshold()
    gc.set_threshold(0)  # or the signal could land in the finalizer of another test's garbage
    try:
        sys.setprofile(profile)
        sd.fit(DATA, compiled=compiled, shuffle=False, progress=False)
        sys.setprofile(None)
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
        gc.set_threshold(*thresholds)
        assert gc.isenabled() and np.geterr() == errors
    assert not sent, "Ctrl-C was swallowed"
    return False


def assert_whole_steps(sd):
    np.testing.assert_allclose([*sd["w"].value, sd["b"].value], -sd.trainer.iteration)
    document, arrays = sd.trainer.snapshot()
    assert len(document["slots"]) in (0, 6)
    assert arrays.get("steps/w", 0) == arrays.get("steps/b", 0) == sd.trainer.iteration
    np.testing.assert_allclose(arrays.get("mean/w", 0), 1 - 0.9**sd.trainer.iteration)


def assert_usable(sd, compiled):
    graph, steps = sd.graph, sd.trainer.iteration
    assert not graph.journal.lock._is_owned() and not graph.state_lock._is_owned()
    assert not graph.journal._undo and graph.builder is graph and graph.origin is None
    assert_whole_steps(sd)
    with ThreadPoolExecutor(1) as other:
        other.submit(sd.fit, DATA, compiled=compiled, progress=False).result(timeout=60)
    sd.fit(DATA, compiled=compiled, progress=False)
    assert sd.trainer.iteration == steps + 2
    assert_whole_steps(sd)


def test_while_the_first_step_is_planned():
    model().fit(DATA, compiled=False, progress=False)  # so that no import is interrupted
    for moment in itertools.count(0, 197):
        if not interrupted_fit(sd := model(), False, moment):
            break
        assert_usable(sd, compiled=False)
    assert moment > 5000


@pytest.mark.parametrize(("compiled", "in_place"), [(False, False), (True, False), (True, True)])
def test_at_every_moment_of_a_later_step(compiled, in_place, monkeypatch):
    if in_place:
        monkeypatch.setattr(step, "_LARGE_VARIABLE", 2)
        monkeypatch.setattr(step, "_LARGE_MODEL", 2)
    sd = model()
    sd.fit(DATA, 2, compiled=compiled, progress=False)
    for moment in itertools.count():
        if not interrupted_fit(sd, compiled, moment):
            break
        assert_usable(sd, compiled)
    assert moment > 50


def test_while_the_progress_bar_is_drawn(monkeypatch):
    class Terminal(io.StringIO):
        def write(self, text):
            if "1/2" in text:
                monkeypatch.undo()
                raise KeyboardInterrupt

    class Slow(sg.Listener):
        def iteration_done(self, sd, iteration, loss):
            time.sleep(0.11)  # tqdm draws at most ten times a second

    monkeypatch.setattr(sys, "stderr", Terminal())
    with pytest.raises(KeyboardInterrupt):
        model().fit(DATA, 2, listeners=Slow(), compiled=False, progress=True)
    assert not tqdm.get_lock().th_lock._is_owned()
