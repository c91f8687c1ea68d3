"""`evaluate`, `predict` and the figures, against scikit-learn."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

import symgraph as sg

RANDOM = np.random.default_rng(0)
LOGITS, LABELS = RANDOM.normal(size=(40, 3)), RANDOM.integers(3, size=40)
SHIFTED = LOGITS + 5 * RANDOM.normal(size=(40, 1))


def area(labels, probabilities):
    return metrics.roc_auc_score(labels, probabilities, multi_class="ovr")


def test_the_roc_of_logits_is_that_of_their_softmax():
    assert sg.Evaluation([[5.0, 4], [3, 2], [-2, -1], [-4, -3]], [0, 0, 1, 1]).auc == 1
    for logits in (SHIFTED, expit(SHIFTED), SHIFTED.round()):
        expected = area(LABELS, softmax(logits, 1).round(12))
        assert sg.Evaluation(logits, LABELS).auc == pytest.approx(expected)
    expected = metrics.roc_curve(LABELS == 2, softmax(LOGITS, 1)[:, 2], drop_intermediate=False)
    np.testing.assert_allclose(sg.Evaluation(SHIFTED, LABELS).roc_curve(2), expected)


def test_saturated_scores_keep_their_order():
    logits = np.array([[0, 800], [0, 900], [900, 0], [800, 0]], "f")
    assert sg.Evaluation(logits, [0, 1, 0, 1]).auc == 0.75
    false, true, _ = sg.Evaluation([1e-30, 1e-20], [0, 1]).roc_curve(0)
    assert np.trapezoid(true, false) == 1


def test_independent_sigmoids_are_ranked_as_they_are():
    sd = sg.SameDiff()
    output = sd.nn.sigmoid(sd.placeholder("x", ("n", 3), "float64"))
    result = sd.evaluate({"x": SHIFTED, "y": LABELS}, output, "y", compiled=False)
    assert result.auc == pytest.approx(metrics.roc_auc_score(np.eye(3)[LABELS], SHIFTED))


def test_masked_classes():
    logits = np.where(LOGITS.max(1, keepdims=True) - 1 > LOGITS, -np.inf, LOGITS)
    result = sg.Evaluation(logits, LABELS)
    assert result.accuracy == metrics.accuracy_score(LABELS, LOGITS.argmax(1))
    assert result.auc == pytest.approx(area(LABELS, softmax(logits, 1)))
    with pytest.raises(sg.InvalidArgumentError, match="infinity"):
        _ = sg.Evaluation(logits, LOGITS).mean_squared_error


@pytest.mark.parametrize("label", [0.1, 1e9 / 7, np.float32(0.7)])
def test_r_squared_of_constant_labels(label):
    labels = np.full(3, label)
    assert sg.Evaluation(labels * [1, 2, 1], labels).r_squared == 0
    assert sg.Evaluation(labels, labels).r_squared == 1


def test_ignored_targets_of_a_regression():
    missing = RANDOM.random(LOGITS.shape) < 0.3
    result = sg.Evaluation(
        np.where(missing, np.nan, SHIFTED), np.where(missing, -100, LOGITS), ignore_label=-100
    )
    columns = [(LOGITS[kept, i], SHIFTED[kept, i]) for i, kept in enumerate(~missing.T)]
    assert result.r_squared == pytest.approx(np.mean([metrics.r2_score(*c) for c in columns]))
    assert result.mean_squared_error == pytest.approx(((LOGITS - SHIFTED)[~missing] ** 2).mean())


def test_ignored_one_hot_rows():
    labels = np.eye(3)[LABELS]
    labels[:9] = -1
    expected = metrics.accuracy_score(LABELS[9:], LOGITS[9:].argmax(1))
    assert sg.Evaluation(LOGITS, labels, ignore_label=-1).accuracy == expected
    with pytest.raises(sg.InvalidArgumentError, match="all of them are ignored"):
        sg.Evaluation(LOGITS[:9], labels[:9], ignore_label=-1)


def test_axes_of_size_one():
    expected = metrics.accuracy_score(LABELS, LOGITS.argmax(1))
    assert sg.Evaluation(LOGITS[:, None], LABELS[:, None]).accuracy == expected
    assert sg.Evaluation(LOGITS, LABELS[:, None]).accuracy == expected
    chances, truth = expit(LOGITS[:, 0]), LABELS == 0
    for shape in ((40, 1), (8, 5)):
        result = sg.Evaluation(chances.reshape(*shape, 1), truth.reshape(shape))
        assert result.f1 == pytest.approx(metrics.f1_score(truth, chances > 0.5))
        assert result.auc == pytest.approx(metrics.roc_auc_score(truth, chances))


def tagger():
    sd = sg.SameDiff()
    sd.placeholder("labels", ("n", "length"), "int64")
    return sd, sd.placeholder("x", ("n", "length", 3), "float64") * 2


def padded_batches(labels):
    cuts = [(slice(0, 3), (3, 1)), (slice(3, 24), (3, 7)), (slice(24, 40), (4, 4))]
    return [{"x": LOGITS[c].reshape(*s, 3), "labels": labels[c].reshape(s)} for c, s in cuts]


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("ignored", [None, -100])
def test_evaluating_batches_of_different_lengths(ignored, compiled):
    sd, logits = tagger()
    kept = np.arange(40) >= (0 if ignored is None else 9)
    batches = padded_batches(np.where(kept, LABELS, -100))
    result = sd.evaluate(batches, logits, "labels", ignore_label=ignored, compiled=compiled)
    expected = metrics.confusion_matrix(LABELS[kept], LOGITS[kept].argmax(1))
    np.testing.assert_array_equal(result.confusion_matrix, expected)
    assert result.auc == pytest.approx(area(LABELS[kept], softmax(2 * LOGITS[kept], 1)))


def test_evaluating_flattened_positions():
    sd, logits = tagger()
    flat = logits.reshape((-1, 3)), sd["labels"].reshape((-1,))
    result = sd.evaluate(padded_batches(LABELS), *flat, compiled=False)
    assert result.accuracy == metrics.accuracy_score(LABELS, LOGITS.argmax(1))


def test_a_bad_label_names_the_cure_and_the_users_line():
    sd, logits = tagger()
    with pytest.raises(sg.OutOfRangeError, match="ignore_label") as caught:
        sd.evaluate(padded_batches(LABELS - 1), logits, "labels", compiled=False)
    assert caught.value.line.file == __file__


@pytest.mark.parametrize("compiled", [False, True])
def test_predicting_batches_of_different_lengths(compiled):
    sd, logits = tagger()
    batches = padded_batches(LABELS)
    rows = [np.pad(2 * b["x"], [(0, 0), (0, 7 - b["x"].shape[1]), (0, 0)]) for b in batches]
    result = sd.predict(batches, logits, compiled=compiled)[logits.name]
    np.testing.assert_array_equal(result, np.concatenate(rows))


def test_rows_on_another_axis_are_refused_even_if_the_sizes_agree():
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("n", 3))
    for output in (x.T, x @ x.T):
        with pytest.raises(sg.ShapeError, match="cannot be joined"):
            sd.predict({"x": LOGITS[:6]}, output, 3, compiled=False)


@pytest.mark.parametrize("ignored", range(3))
@pytest.mark.parametrize("smoothing", [0, 0.3])
def test_an_ignored_class_of_one_hot_labels(ignored, smoothing):
    labels, kept = np.eye(3)[LABELS] * (1 - smoothing) + smoothing / 3, ignored != LABELS
    labels[:4], kept[:4] = ignored, False
    result = sg.Evaluation(softmax(LOGITS, 1), labels, ignore_label=ignored)
    expected = metrics.confusion_matrix(LABELS[kept], LOGITS[kept].argmax(1), labels=range(3))
    np.testing.assert_array_equal(result.confusion_matrix, expected)


@pytest.mark.parametrize("logits", [LOGITS[:, 0], LOGITS[:, :1], expit(LOGITS[:, 0])])
def test_a_single_logit(logits):
    labels, flat = LABELS % 2, logits.ravel()
    result = sg.Evaluation(logits, labels, from_logits=True)
    assert result.f1 == pytest.approx(metrics.f1_score(labels, flat > 0))
    for positive, scores in enumerate([expit(-flat), expit(flat)]):
        expected = metrics.roc_curve(labels == positive, scores, drop_intermediate=False)
        np.testing.assert_allclose(result.roc_curve(positive), expected)
