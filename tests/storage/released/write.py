"""Write `version_1.tar.xz` with the first release, commit 19e866c. No later commit can run this.

    cd <checkout of 19e866c> && PYTHONPATH=. python <this file>

For each graph the archive holds `<name>.model`, as `save` wrote it; `<name>.json`, its variables
and the steps taken after saving; and `<name>.arrays`, their feeds and results. The results are the
interpreter's, for the graph that was saved and never loaded. `manual.json` has the manual's code.
"""

import io
import json
import lzma
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy
from steps import perform
from user_ops import GatedPositives, Wave

import symgraph as sg
from tests.ops.case import Case, all_feeds
from tests.ops.test_records import RECORDS, define
from tests.project.test_documents import PAGES, python_blocks

random = np.random.default_rng(0)


def normal(*shape, dtype="float64"):
    return random.normal(size=shape).astype(dtype)


def name_of(variable):
    return getattr(variable, "name", variable)


def step(feeds, outputs=(), *, call="output", raises=None, **options):
    feeds = {name_of(x): np.array(value, order="C") for x, value in feeds.items()}
    outputs = [name_of(y) for y in outputs]
    return {"call": call, "outputs": outputs, "options": options, "raises": raises}, feeds


def gradients(feeds, wrt):
    """Differentiates the loaded ops, where the other steps run the formulas that were saved."""
    return step(feeds, wrt, call="calculate_gradients")


def with_derivatives(sd, y, wrt):
    """`y`, and the first and second gradients of a loss that is made from it."""
    loss = sd.math.sin(y).sum()
    sd.add_loss_variable(loss)
    first = sd.grad(wrt, of=loss)
    return [y, *first, *sd.grad(wrt, of=sum((gradient * gradient).sum() for gradient in first))]


# Every op


def op_graph(record):
    sd = sg.SameDiff(seed=1)
    cases = define(sd, record, record.dtypes[:1], named=True)
    for dtype in record.dtypes[:2]:
        cases.append(Case(sd, record, record.samples[0], dtype, named=False).define())
    outputs = [y for case in cases for y in case.outputs]
    for case in cases:
        if record.differentiable and case.has_gradient and case.dtype == "float64":
            values = sd.output(case.feeds, case.outputs)
            floats = [y for y in case.outputs if y.dtype.kind == "f"]
            weights = [case.feed_like(y, values[y.name].shape) for y in floats]
            wrt = [x for x in case.inputs if x.dtype.kind == "f"]
            outputs += sd.grad(wrt, floats, seed=weights)
    return [step(all_feeds(cases), outputs)], sd


# Models in mid-training


def weights(sd, **shapes):
    return [sd.var(name, shape=shape, init="xavier") for name, shape in shapes.items()]


def half_trained(sd, logits, data, updater, **settings):
    labels = sd.placeholder("labels", logits.shape[:1], "int64")
    loss = sd.loss.sparse_softmax_cross_entropy(labels, logits, name="loss")
    sd.set_loss_variables(loss)
    sd.set_training_config(sg.TrainingConfig(updater=updater, **settings))
    data = data | {"labels": np.arange(14) % 3}
    sd.fit(data, epochs=2, batch_size=5, compiled=False)
    inference = step(data, [logits, loss])
    return [inference, step(data, call="fit", epochs=2, batch_size=5), inference]


def dense(sd):
    first, second = weights(sd, first=(4, 6), second=(6, 3))
    x = sd.placeholder("x", ("batch", 4))
    hidden = sg.BatchNormalization(momentum=0.7, name="norm")(x @ first)
    logits = sd.nn.dropout(sd.math.tanh(hidden), 0.25) @ second
    updater = sg.Adam(sg.ExponentialSchedule(0.05, 0.9))
    data = {"x": normal(14, 4, dtype="float32")}
    return half_trained(sd, logits, data, updater, l2=0.01, weight_decay=0.01, clip_norm=0.5)


def recurrent(sd):
    x = sd.placeholder("x", ("batch", "time", 2))
    lengths = sd.placeholder("lengths", ("batch",), "int64")
    lstm = weights(sd, lstm_input=(2, 12), lstm_recurrent=(3, 12))
    gru = weights(sd, gru_input=(3, 9), gru_recurrent=(3, 9))
    bias = sd.var("lstm_bias", normal(12, dtype="float32"))
    states, _, cell = sd.rnn.lstm_layer(x.permute((1, 0, 2)), *lstm, bias, lengths=lengths)
    _, last = sd.rnn.gru(states, *gru, lengths=lengths, reverse=True)
    data = {"x": normal(14, 4, 2, dtype="float32"), "lengths": np.arange(14) % 4 + 1}
    updater = sg.RmsProp(sg.InverseSchedule(0.02, 0.5, by="epoch"))
    return half_trained(sd, last + cell, data, updater)


def convolutional(sd):
    kernel, readout = weights(sd, kernel=(3, 3, 3, 3), readout=(3, 3))
    x = sd.placeholder("x", ("batch", 3, "height", "width"))
    maps = sg.BatchNormalization(axis=1, momentum=0.5)(sd.cnn.conv2d(x, kernel, padding="same"))
    pooled = sd.cnn.max_pooling2d(sd.nn.relu(maps), 2)
    data = {"x": normal(14, 3, 6, 5, dtype="float32")}
    return half_trained(sd, pooled.mean(axis=(2, 3)) @ readout, data, sg.Nesterovs(0.05))


def imported(model, shape, updater):
    sd = sg.import_onnx(f"tests/data/onnx_models/{model}.onnx")
    sd.make_trainable()
    sd.enable_batch_norm_training()
    data = {"input": normal(14, *shape, dtype="float32")}
    return half_trained(sd, sd["output"], data, updater), sd


def linear(updater):
    sd = sg.SameDiff(seed=2)
    logits = sd.placeholder("x", ("batch", 2), "float64") @ sd.var("w", normal(2, 3))
    return half_trained(sd, logits, {"x": normal(14, 2)}, updater, l1=0.01, clip_value=0.2), sd


# With the models above, these use every updater and every schedule. Saving comes after six steps.
UPDATERS = [
    sg.Sgd(sg.MapSchedule({0: 0.1, 4: 0.3, 9: 0.05})),
    sg.AdaMax(sg.StepSchedule(0.1, 0.5, 4)),
    sg.Nadam(sg.SigmoidSchedule(0.1, 0.5, 7)),
    sg.AMSGrad(sg.PolySchedule(0.1, 2, 5, by="epoch")),
    sg.AdaBelief(sg.RampSchedule(sg.ExponentialSchedule(0.05, 0.9), 9)),
    sg.AdaGrad(sg.CycleSchedule(0.02, 0.2, 10)),
    sg.AdaDelta(sg.FixedSchedule(0.8)),
]


# Graphs that stress the format


def image_layers(sd):
    x = sd.placeholder("x", ("batch", "height", "width", 3), "float64")
    maps = sd.cnn.local_response_normalization(x, 1, alpha=0.3, beta=0.75, data_format="NHWC")
    maps = sd.nn.dropout(maps, 0.25)
    methods = ["nearest", "bilinear", "bicubic", "area"]
    y = sum(sd.image.image_resize(maps, (3, 2), method=method) for method in methods)
    outputs, feeds = with_derivatives(sd, y / 4, [x]), {x: normal(1, 2, 5, 3)}
    return [step(feeds, outputs, training=True), step({x: normal(2, 4, 1, 3)}, outputs)]


def imported_with_gradient(model, shape):
    sd = sg.import_onnx(f"tests/data/onnx_models/{model}.onnx")
    x, y = sd["input"], sd["output"]
    feeds = {x: normal(*shape, dtype="float32")}
    return [step(feeds, [y, sd.grad(x, of=sd.math.sin(y).sum())])], sd


def nested_control_flow(sd):
    xs, w = sd.placeholder("xs", ("time", "n"), "float64"), sd.var("w", np.float64(0.7))

    def outer(total, row):
        def body(count, v):
            branches = (lambda: sd.math.tanh(v * w) + row, lambda: v * v * w - row)
            return [count + 1, sd.if_cond(v.sum() > 0, *branches)]

        _, value = sd.while_loop([0, total], lambda count, v: count < 2, body)
        return value * 0.5, value.sum()

    last, each = sd.scan(outer, xs[0], xs, reverse=True)
    outputs = [each, *with_derivatives(sd, last, [xs, w])]
    feeds = [{xs: normal(3, 2) / 2}, {xs: normal(2, 3) / 2}]
    return [*(step(feed, outputs) for feed in feeds), gradients(feeds[0], [w])]


def loop_in_a_branch(sd):
    x = sd.placeholder("x", (), "float64")

    def shrink():
        return sd.while_loop([x], lambda v: v > 1, lambda v: [sd.math.sqrt(v) - 0.1])[0]

    outputs = with_derivatives(sd, sd.if_cond(x > 0, shrink, lambda: x**3), [x])
    return [step({x: value}, outputs) for value in (9.0, 0.5, -1.5)]


def random_draws_in_loops(sd):
    x = sd.placeholder("x", ("n",), "float64")

    def inner(v, _):
        return v * sd.random.uniform(0.5, 1.5, x.shape, "float64"), v

    def outer(v, _):
        noisy = sd.nn.dropout(v, 0.3) + sd.random.normal(0.0, 1.0, x.shape, "float64")
        return sd.scan(inner, noisy, length=2)[0], noisy

    last, each = sd.scan(outer, x, length=3)
    feeds, outputs = {x: normal(5)}, [each, last, sd.grad(x, of=(last * last).sum())]
    sd.output(feeds, outputs, training=True)  # so that the saved generator has advanced
    return [step(feeds, outputs, training=training) for training in (True, True, False)]


def jacobians_and_hessians(sd):
    x, w = sd.placeholder("x", ("batch", 3), "float64"), sd.var("w", normal(3, 2))
    y = sd.nn.softmax(sd.math.tanh(x @ w))
    looped, _ = sd.scan(lambda v, row: (sd.math.sin(v * row.sum()), v), w, x)
    outputs = [sd.jacobian(y, x), sd.jacobian(y, w), sd.jacobian(looped, x), sd.jvp(y, x, x * x)]
    outputs += [sd.hessian((y * y).sum(), x), sd.hessian(looped.sum(), w)]
    return [step({x: normal(rows, 3)}, outputs) for rows in (2, 1)]


def sizes_from_data(sd):
    x, count = sd.placeholder("x", ("n",), "float64"), sd.placeholder("count", (), "int64")
    positive = x[x > 0]
    either = sd.if_cond(x.sum() > 0, lambda: x[x < 1] * 2, lambda: x[1:])
    looped, _ = sd.scan(lambda total, edge: (total + (x[x > edge] ** 2).sum(), total), 0.0, x)
    outputs = [sd.range(0, count), sd.shape(positive), sd.concat([positive, either], 0)]
    outputs += with_derivatives(sd, positive[:, None] * either + looped, [x])
    feeds = [{x: [1.5, -0.2, 0.3, 0.8], count: 3}, {x: [-1.0, -2.0, -0.5], count: 0}]
    return [*(step(feed, outputs) for feed in feeds), gradients(feeds[0], [x])]


def size_expressions(sd):
    x = sd.placeholder("x", ("batch", 2, "length"), "float64")
    kernel, u = sd.var("kernel", normal(3, 2, 2) / 3), x
    for _ in range(2):
        u = u[..., 2:] - 2 * u[..., 1:-1] + u[..., :-2]
    strided = sd.cnn.conv1d(x[..., 1:-2:2], kernel, stride=2, dilation=2, padding="same")
    pooled = sd.cnn.max_pooling1d(strided, 2, 2)
    joined = sd.concat([pooled, x[..., ::-3], x[..., -4:20]], 2).reshape((-1,))
    other = sd.placeholder("other", ("rows", 1, 1), "float64")
    outputs = [u, sd.grad(x, of=(u * u).sum()), sd.shape(joined), (x + other).reshape((-1, 2))]
    outputs += with_derivatives(sd, joined, [kernel])
    feeds = [{x: normal(b, 2, n), other: normal(1, 1, 1)} for b, n in [(1, 23), (2, 14), (1, 10)]]
    return [*(step(feed, outputs) for feed in feeds), gradients(feeds[0], [x])]


def unified_sizes(sd):
    a, b = sd.placeholder("a", ("n", "d"), "float64"), sd.placeholder("b", ("e", "m"), "float64")
    outputs = with_derivatives(sd, a @ b @ normal(3, 2), [a, b])
    return [
        step({a: normal(2, 4), b: normal(4, 3)}, outputs),
        step({a: normal(2, 4), b: normal(5, 3)}, outputs, raises=sg.SymgraphError),
        step({a: normal(2, 4), b: normal(4, 2)}, outputs, raises=sg.SymgraphError),
    ]


def replaced_and_renamed(sd):
    x, w = sd.placeholder("x", ("n",), "float64"), sd.var("w", np.float64(1.5))
    mean, variance = sd.math.moments(x, 0)
    hidden = sd.nn.relu(x * w, name="hidden")
    looped, _ = sd.scan(lambda total, item: (total * mean + item, total), 0.0, hidden)
    sd.replace_variable(mean, x.max())
    sd.replace_variable(hidden, sd.math.tanh(x) * w)
    outputs = [mean, variance, hidden, *with_derivatives(sd, looped + variance, [x, w])]
    for variable, name in [(x, "input"), (w, "scope/gain"), (variance, "spread"), (looped, "x")]:
        sd.rename_variable(variable, name)
    feeds = {x: normal(4)}
    return [
        step(feeds, outputs),
        step(feeds | {hidden: normal(4)}, [looped]),
        gradients(feeds, [w]),
    ]


def extracted():
    whole = sg.SameDiff(seed=3)
    x, w = whole.placeholder("x", ("n", 3), "float64"), whole.var("w", normal(3, 2))
    hidden = whole.math.tanh(x[1:], name="hidden")
    y, _ = whole.scan(lambda v, row: (whole.math.sin(v + row @ w), v), w[0], hidden)
    outputs = [y, whole.grad(w, of=y.sum())]
    return [step({hidden: normal(4, 3)}, outputs)], whole.extract([hidden], outputs)


def redefined(sd):
    x = sd.placeholder("x", ("n", 3), "float64")
    for columns in (2, 4):
        with sd.redefining():
            w = sd.var("w", normal(3, columns))
            outputs = with_derivatives(sd, sd.math.tanh(x @ w, name="y"), [w])
    feeds = {x: normal(2, 3)}
    return [step(feeds, outputs), gradients(feeds, [w])]


def bypassed_softmax(sd):
    x = sd.placeholder("x", ("n",), "float64")
    probabilities = sd.nn.softmax(x, name="probabilities")
    gradient = sd.grad(x, of=sd.math.log(probabilities)[1])
    return [
        step({x: [0.0, -2000.0, 1.0]}, [gradient]),
        step({x: np.ones(3), probabilities: np.ones(3)}, [gradient], raises=sg.GraphError),
    ]


def gradient_checks_forward_sizes(sd):
    """The values of these gradients need nothing of the forward ops."""
    x, y = sd.placeholder("x", ("n",), "float64"), sd.placeholder("y", ("m",), "float64")
    indexed, reshaped = sd.grad(x, of=x[3]), sd.grad(y, of=y.reshape((-1, 3)).sum())
    return [
        step({x: normal(5), y: normal(6)}, [indexed, reshaped]),
        step({x: normal(2)}, [indexed], raises=sg.OutOfRangeError),
        step({y: normal(4)}, [reshaped], raises=sg.ShapeError),
    ]


def gradient_updates_statistics(sd):
    x = sd.placeholder("x", ("batch", 3))
    y = sg.BatchNormalization(momentum=0.5, name="norm")(x)
    shift = next(v for v in sd.variables if "beta" in v.name)
    outputs = [sd.grad(x, of=(y**3).sum()), sd.grad(shift, of=y.sum())]
    feeds = {x: normal(5, 3, dtype="float32") + 2}
    runs = [step(feeds, [output], training=mode) for mode in (True, False) for output in outputs]
    return [*runs, step(feeds, [y])]


def user_ops(sd):
    x = sd.placeholder("x", ("n",), "float64")
    looped, _ = sd.scan(lambda v, _: (Wave(v, 0.5, -1).outputVariable(), v), x, length=2)
    y = GatedPositives(Wave(x, 2.0, 1).outputVariable("wave") + looped).outputVariable("gated")
    feeds = {x: np.linspace(-2, 2, 7)}
    return [step(feeds, with_derivatives(sd, y, [x])), gradients(feeds, [x])]


MODELS = [dense, recurrent, convolutional]
GRAPHS = [
    image_layers,
    nested_control_flow,
    loop_in_a_branch,
    random_draws_in_loops,
    jacobians_and_hessians,
    sizes_from_data,
    size_expressions,
    unified_sizes,
    replaced_and_renamed,
    redefined,
    bypassed_softmax,
    gradient_checks_forward_sizes,
    gradient_updates_statistics,
    user_ops,
]


def everything():
    """Each graph's name, its steps and itself."""
    for folder, builders in [("models", MODELS), ("graphs", GRAPHS)]:
        for build in builders:
            sd = sg.SameDiff(seed=5)
            yield f"{folder}/{build.__name__}", build(sd), sd
    yield "graphs/extracted", *extracted()
    yield "models/imported_dense", *imported("mlp_bn_softmax", (10,), sg.Sgd(0.1))
    yield "models/imported_resnet", *imported("resnet_legacy", (3, 12, 12), sg.Nesterovs(0.01))
    for model, shape in [("lstm_classifier", (3, 6, 5)), ("transformer_dynamo", (3, 5, 16))]:
        yield f"graphs/imported_{model}", *imported_with_gradient(model, shape)
    for updater in UPDATERS:
        yield f"models/{type(updater).__name__}", *linear(updater)
    for position, record in enumerate(RECORDS):
        earlier = [other.name for other in RECORDS[:position]].count(record.name)
        yield f"ops/{record.name}" + (f"-{earlier + 1}" if earlier else ""), *op_graph(record)


def recorded(name, steps, sd):
    """The three members of the archive for one graph."""
    with tempfile.TemporaryDirectory() as folder:
        sd.save(Path(folder, "model"))
        model = Path(folder, "model").read_bytes()
    variables = {v.name: [v.variable_type.name, v.dtype.name, v.ndim] for v in sd.variables}
    # Constants cannot change, and the results already depend on them.
    stored = [v for v in sd.variables if v.array is not None]
    watched = [v.name for v in stored if v.variable_type != sg.VariableType.CONSTANT]
    arrays, described = {}, []
    for position, (call, feeds) in enumerate(steps):
        call, expected, results = call | {"watched": watched}, call["raises"] or (), {}
        try:
            results = perform(sd, call, feeds)
        except expected as error:
            call["raises"] = type(error).__name__
        else:
            assert not expected, (name, position)
        described.append(call)
        arrays |= {f"{position}/feeds/{key}": value for key, value in feeds.items()}
        arrays |= {f"{position}/results/{key}": value for key, value in results.items()}
    return {
        f"{name}.model": model,
        f"{name}.json": json.dumps({"variables": variables, "steps": described}).encode(),
        f"{name}.arrays": safetensors.numpy.save(arrays),
    }


def main():
    internal = ("architecture.md", "compiler.md")
    pages = {page.name: python_blocks(page) for page in PAGES if page.name not in internal}
    members = {"manual.json": json.dumps({k: v for k, v in pages.items() if v}).encode()}
    for item in everything():
        members |= recorded(*item)
    path = Path(__file__).with_name("version_1.tar.xz")
    with tarfile.open(path, "w:xz", preset=6 | lzma.PRESET_EXTREME) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    main()
