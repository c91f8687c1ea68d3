import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import symgraph as sg

X = np.random.default_rng(0).normal(size=(22, 3)).astype(np.float32)
DATA = {"x": X, "y": X.argmax(1)}


def network(layer=None, training=None):
    sd = sg.SameDiff(seed=1)
    x, y = sd.placeholder("x", ("n", 3)), sd.placeholder("y", ("n",), "int64")
    hidden = sd.nn.dropout((layer or sg.BatchNormalization(name="bn"))(x, training), 0.2)
    logits = hidden @ sd.var("w", shape=(3, 3), init="xavier")
    sd.nn.softmax(logits, name="p")
    sd.set_loss_variables(sd.loss.sparse_softmax_cross_entropy(y, logits, name="loss"))
    sd.set_training_config(sg.TrainingConfig(sg.Adam(0.05)))
    return sd


def everything(sd):
    document, arrays = sd.trainer.snapshot()
    arrays |= {v.name: v.value for v in sd.variables if v.array is not None}
    return json.dumps(document), {name: array.tobytes() for name, array in arrays.items()}


@pytest.mark.parametrize("compiled", [False, True])
def test_resuming_gives_the_same_bits(compiled, capsys):
    whole, half = network(), network()
    names = [v.name for v in whole.variables]
    history = whole.fit(DATA, 4, 8, compiled=compiled)
    half.fit(DATA, 2, 8, compiled=compiled)
    twin = half.dup()
    assert twin.fit(DATA, 2, 8, compiled=compiled).loss == history.loss[2:]
    assert everything(twin) == everything(whole)
    assert (whole.trainer.iteration, half.trainer.iteration) == (12, 6)
    assert [v.name for v in whole.variables] == names
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (DATA | {"x": X * np.nan}, sg.NonFiniteError),
        (DATA | {"y": DATA["y"] + 1}, sg.OutOfRangeError),
        (DATA | {"x": X[:5]}, sg.ShapeError),
        (iter([DATA]), sg.InvalidArgumentError),
        ([(X, X)], sg.FeedError),
    ],
)
def test_bad_data_changes_nothing(data, error):
    sd = network()
    sd.fit(DATA, compiled=False)
    before = everything(sd)
    with pytest.raises(error):
        sd.fit(data, 2, compiled=False)
    assert everything(sd) == before


@pytest.mark.parametrize("compiled", [False, True])
def test_clipping_does_not_hide_an_infinite_gradient(compiled):
    sd = sg.SameDiff()
    sd.set_loss_variables(sd.math.sqrt(sd.var("root", 0.0)) + sd.var("other", 1.0))
    sd.set_training_config(sg.TrainingConfig(sg.Sgd(1), clip_value=1))
    with pytest.raises(sg.NonFiniteError, match="'root'"):
        sd.fit({}, compiled=compiled)
    assert (sd["other"].value, sd.trainer.iteration) == (1, 0)


@pytest.mark.parametrize("compiled", [False, True])
def test_statistics_that_overflow_are_not_stored(compiled):
    sd, huge = network(), X.copy()
    huge[3, 1] = 1e20
    sd.fit(DATA, compiled=compiled)
    before = everything(sd)
    with pytest.raises(sg.NonFiniteError, match="'bn/moving_variance'"):
        sd.fit(DATA | {"x": huge}, compiled=compiled)
    assert everything(sd) == before


def test_statistics_are_watched_where_the_loss_holds_only_their_layers_gradient():
    sd, layer = sg.SameDiff(), sg.BatchNormalization()
    x = sd.placeholder("x", ("n", 3))
    sd.set_loss_variables(sd.grad(x, of=layer(x), seed=sd.placeholder("y", ("n", 3))) ** 2)
    sd.set_training_config(sg.TrainingConfig(sg.Sgd(0.1)))
    huge = X.copy()
    huge[3, 1] = 1e20
    with pytest.raises(sg.NonFiniteError):
        sd.fit({"x": huge, "y": X}, compiled=False)
    assert (layer.moving_variance.value == 1).all()


def test_early_stopping_passes_over_a_variable_that_has_left():
    class Redefine(sg.Listener):
        def epoch_done(self, sd, epoch):
            with sd.redefining():
                sd.var("spare", 2.0)

    sd = network()
    sd.var("spare", 1.0)
    sd.fit(DATA, listeners=[sg.EarlyStopping(), Redefine()], compiled=False)
    assert sd["spare"].value == 2


def test_an_interrupt_just_before_storing_changes_nothing(monkeypatch):
    sd = network()
    sd.fit(DATA, compiled=False)
    before = everything(sd)

    def interrupted(*calls):
        raise KeyboardInterrupt

    monkeypatch.setattr("symgraph.training.step_function.at_once", interrupted)
    with pytest.raises(KeyboardInterrupt):
        sd.fit(DATA, compiled=False)
    assert everything(sd) == before


@pytest.mark.parametrize("training", [None, False])
def test_trainable_is_apart_from_the_mode(training):
    layer = sg.BatchNormalization(trainable=False)
    sd = network(layer, training)
    sd.fit(DATA, compiled=False)
    assert (layer.gamma.value == 1).all()
    assert layer.moving_mean.value.any() == (training is None)
    layer.trainable = True
    sd.fit(DATA, compiled=False)
    np.testing.assert_allclose(abs(layer.gamma.value - 1), 0.05, rtol=1e-4)  # Adam's first step


def test_pandas_and_batches_train_like_arrays():
    framed = {"x": pd.DataFrame(X).astype({0: "Float32"}), "y": pd.Series(DATA["y"], dtype="Int64")}
    batches = [{key: a[i : i + 8] for key, a in DATA.items()} for i in (0, 8, 16)]
    losses = [
        network().fit(data, 2, 8, shuffle=False, compiled=False).loss
        for data in (DATA, framed, batches, lambda: iter(batches))
    ]
    assert losses[1:] == losses[:1] * 3


def test_a_frame_as_the_data():
    sd = sg.SameDiff()
    y = sd.placeholder("a", ("n", 1)) * 2
    frame = pd.DataFrame({"a": [1, 2], "note": ["p", "q"], "goal": [2, 6]})
    assert sd.evaluate(frame, y, "goal", compiled=False).mean_squared_error == 2


def test_listeners(tmp_path, capsys):
    sd, wrong = network(), DATA | {"y": X.argmin(1)}
    profile, checkpoint = sg.ProfilingListener(), sg.Checkpoint(tmp_path / "{epoch}.sg")
    listeners = [sg.EarlyStopping(2), profile, checkpoint, sg.ScoreListener(3)]
    history = sd.fit(DATA, 50, 8, validation=wrong, listeners=listeners, compiled=False)
    best = int(np.argmin(history.validation_loss))
    assert len(history.loss) == best + 3 == len(profile.epochs)
    assert sd["loss"].eval(wrong) == pytest.approx(history.validation_loss[best], rel=1e-5)
    assert (sg.SameDiff.load(tmp_path / f"{best + 1}.sg")["w"].value == sd["w"].value).all()
    assert capsys.readouterr().out.startswith("iteration 3: loss")


def test_plot_and_progress(capsys):
    from matplotlib.figure import Figure

    history = network().fit(DATA, 2, compiled=False, progress=True)
    assert list(history.plot(Figure().subplots()).lines[0].get_ydata()) == history.loss
    assert "2/2" in capsys.readouterr().err


@pytest.mark.parametrize("key", ["config", "iteration", "history", "slots"])
@pytest.mark.parametrize("value", [-1, "x", [1], {"class": "os.system", "fields": {}}])
def test_a_malformed_snapshot_is_refused(key, value):
    sd = network()
    document, arrays = sd.trainer.snapshot()
    with pytest.raises(sg.SymgraphError):
        sd.trainer.restore(document | {key: value}, arrays)


def test_figures_match_scikit_learn():
    sd, y = network(), DATA["y"]
    result, p = sd.evaluate(DATA, "p", "y", 5, compiled=False), sd["p"].eval(DATA)
    guess = p.argmax(1)
    assert result.accuracy == metrics.accuracy_score(y, guess)
    assert (result.confusion_matrix == metrics.confusion_matrix(y, guess)).all()
    expected = metrics.precision_recall_fscore_support(y, guess, average="macro", zero_division=0)
    assert (result.precision, result.recall, result.f1) == pytest.approx(expected[:3])
    assert result.auc == pytest.approx(metrics.roc_auc_score(y, p, multi_class="ovr"))
    tied = X[:, 0].round()
    assert sg.Evaluation(tied, y == 0).auc == pytest.approx(metrics.roc_auc_score(y == 0, tied))
    result = sg.Evaluation(p, X)
    assert result.r_squared == pytest.approx(metrics.r2_score(X, p), abs=1e-6)
    assert result.mean_absolute_error == pytest.approx(metrics.mean_absolute_error(X, p))
