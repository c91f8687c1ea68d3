"""The checks that every record gets. A record's samples share one graph, and one compilation."""

import importlib
import inspect
import itertools
from pathlib import Path

import numpy as np
import pytest

import symgraph as sg
from symgraph.core.composite import Composite
from symgraph.core.control_flow import ControlFlow
from symgraph.core.registry import BUILT_IN_OPS
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.primitives.base import Primitive
from symgraph.training.fitting import Fitting
from symgraph.transforms.autodiff import masking
from tests.ops.case import Case, all_feeds, draw, is_floating
from tests.ops.record import BadData
from tests.snapshots import unchanged

RECORDS = [
    record
    for path in sorted(Path(__file__).with_name("records").glob("*.py"))
    for record in importlib.import_module(f"tests.ops.records.{path.stem}").RECORDS
]
STEP = 1e-6
# Loops themselves; ops with sizes that depend on the data; a sampler; and one that has no gradient.
IN_A_LOOP = ("sd.rnn", "sd.scan", "sd.dynamic_", "sd.image.roi_align", "binomial", "sd.nn.fused_")


def for_each(records):
    return pytest.mark.parametrize("record", records, ids=lambda record: record.name)


def define(sd, record, dtypes, named):
    return [
        Case(sd, record, sample, dtype, named=named).define()
        for dtype in dtypes
        for sample in record.samples
        if sample.fits(dtype)
    ]


def assert_close(actual, expected, tolerance, case):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), case
    if is_floating(expected):
        close = np.isclose(actual, expected, tolerance, tolerance, equal_nan=True)
    else:
        close = actual == expected
    assert close.all(), f"{case}: got {actual[~close]} instead of {expected[~close]}"


def tolerance(record, dtype):
    return record.roundings * float(np.finfo(dtype).eps) if dtype.kind == "f" else 0


def assert_declared(case, variable, actual):
    assert (variable.dtype, variable.ndim) == (actual.dtype, actual.ndim), case
    for inferred, size in zip(case.inferred_shape(variable), actual.shape, strict=True):
        depends_on_data = inferred is None and variable.op.has_data_dependent_shape
        assert inferred == size or depends_on_data, case


def assert_values(case, results):
    for output, expected in zip(case.outputs, case.expected(), strict=True):
        actual = results[output.name]
        assert_close(actual, expected, tolerance(case.record, expected.dtype), case)
        assert_declared(case, output, actual)


def test_every_built_in_op_has_a_record():
    sd = sg.SameDiff()
    cases = [Case(sd, r, r.samples[0], r.dtypes[0], named=False).define() for r in RECORDS]
    assert not set(BUILT_IN_OPS) - {case.outputs[0].op.opName for case in cases}


def test_the_folder_of_an_op_tells_its_kind():
    kinds = {"primitives": Primitive, "composites": Composite, "control_flow": ControlFlow}
    for op in BUILT_IN_OPS.values():
        found = [folder for folder, kind in kinds.items() if issubclass(op, kind)]
        assert found == [op.__module__.split(".")[2]], op


def test_every_namespace_method_has_a_record():
    members = vars(sg.SameDiff()).items()
    namespaces = {f"sd.{name}": type(item) for name, item in members if isinstance(item, Namespace)}
    bases = [("sd", base) for base in sg.SameDiff.__bases__ if base is not Fitting]
    methods = {
        f"{prefix}.{name}"
        for prefix, namespace in [*bases, *namespaces.items()]
        for name, _ in inspect.getmembers(namespace, inspect.isfunction)
        if not name.startswith("_")
    }
    assert not methods - {record.name for record in RECORDS}


@for_each(RECORDS)
def test_values_dtypes_and_shapes(record):
    sd = sg.SameDiff()
    cases = define(sd, record, record.dtypes, False) + define(sd, record, record.dtypes[:1], True)
    results = sd.output(all_feeds(cases), [y for case in cases for y in case.outputs])
    for case in cases:
        assert_values(case, results)


def reference_gradient(case, variable):
    """Central differences of the reference's weighted outputs."""
    arrays = [array.copy() for array in case.arrays]
    point = arrays[case.inputs.index(variable)]
    weights = [case.feeds[case.weights[y]] if y in case.weights else 0 for y in case.outputs]
    result = np.empty(point.shape)
    for index in np.ndindex(point.shape):
        centre, totals = point[index], []
        for point[index] in (centre + STEP, centre - STEP):
            values = case.record.expected(arrays, case.sample.options)
            totals.append(sum(np.sum(w * y) for w, y in zip(weights, values, strict=True)))
        point[index] = centre
        result[index] = (totals[0] - totals[1]) / (2 * STEP)
    return result


def moved(cases, distance):
    """The feeds, with each floating input moved in its direction."""
    return all_feeds(cases) | {
        x: case.feeds[x] + distance * case.feeds[direction]
        for case in cases
        for x, direction in zip(case.wrt, case.directions, strict=True)
    }


def has_gradient(record):
    case = Case(sg.SameDiff(), record, record.samples[0], record.dtypes[0], named=False)
    return case.define().has_gradient


@for_each([record for record in RECORDS if record.differentiable and has_gradient(record)])
def test_first_and_second_gradients(record):
    sd = sg.SameDiff()
    cases = define(sd, record, ["float64"], False) + define(sd, record, ["float64"], True)
    cases = [case.differentiate() for case in cases if case.has_gradient]
    wanted = [v for case in cases for v in (*case.first, *case.weights, *case.second)]
    results, ahead, behind = (sd.output(moved(cases, step), wanted) for step in (0, STEP, -STEP))
    for case in cases:
        for x, gradient in zip(case.wrt, case.first, strict=True):
            assert_close(results[gradient.name], reference_gradient(case, x), 1e-6, case)
            assert_declared(case, gradient, results[gradient.name])
        # Second derivatives are symmetric, so along the direction these change at these rates.
        for changing, rate in zip([*case.first, *case.weights], case.second, strict=True):
            quotient = (ahead[changing.name] - behind[changing.name]) / (2 * STEP)
            assert_close(results[rate.name], quotient, 1e-6, f"second order, {case}")


@for_each([record for record in RECORDS if record.differentiable and has_gradient(record)])
def test_the_where_rule(record, monkeypatch):
    """A mask passes through the op by exact rules, and changes no finite gradient."""
    monkeypatch.delattr(masking, "_general")
    for sample, named in itertools.product(record.samples, [False, True]):
        sd = sg.SameDiff()
        case = Case(sd, record, sample, "float64", named=named)
        plain = list(case.inputs)
        # The slope of each root is infinite, so an element that loses its mask shows as NaN.
        roots = {
            x: case.feed(np.zeros(case.feeds[x].shape), x.shape) for x in filter(is_floating, plain)
        }
        case.inputs = [x + sd.math.sqrt(roots[x]) if x in roots else x for x in plain]
        if not case.define().has_gradient:
            continue
        pairs = [
            (y, e.shape)
            for y, e in zip(case.outputs, case.expected(), strict=True)
            if is_floating(y)
        ]
        weights = {y: case.feed_like(y, shape) for y, shape in pairs}
        chosen = {y: w > 1 for y, w in weights.items()}
        loss = sum((sd.where(chosen[y], y, 0) * w).sum() for y, w in weights.items())
        masked, steep = sd.grad([*roots], loss), sd.grad([*roots.values()], loss)
        seeded = sd.grad([*roots], [*weights], seed=[w * chosen[y] for y, w in weights.items()])
        results = sd.output(case.feeds, masked + seeded)
        for one, other in zip(masked, seeded, strict=True):
            assert_close(results[one.name], results[other.name], 1e-9, case)
        nothing = case.feeds | {w: case.feeds[w] * 0 for w in weights.values()}
        assert not any(slope.any() for slope in sd.output(nothing, steep).values()), case


@for_each([record for record in RECORDS if not record.differentiable])
def test_a_gradient_is_refused(record):
    case = Case(sg.SameDiff(), record, record.samples[0], "float64", named=False).define()
    with unchanged(case.sd), pytest.raises(sg.UnsupportedOperationError):
        case.sd.grad(case.inputs[0], case.outputs[0], seed=1)


@for_each(RECORDS)
def test_compiled(record):
    """Every sample runs in the second dtype (float32, as a rule), and the first in all dtypes."""
    sd, first, dtypes = sg.SameDiff(), record.samples[0], record.dtypes
    cases = define(sd, record, dtypes[:2][-1:], named=True)
    if record.differentiable and cases[0].has_gradient:
        cases[0].differentiate()
    cases += [Case(sd, record, first, dtype, named=False).define() for dtype in dtypes]
    gradients = [*cases[0].first, *cases[0].second]
    results = sd.compile([y for case in cases for y in case.outputs] + gradients)(all_feeds(cases))
    for case in cases:
        assert_values(case, results)
    for name, interpreted in sd.output(cases[0].feeds, gradients).items():
        assert_close(results[name], interpreted, 1e-4, f"{name}, {cases[0]}")


@for_each(RECORDS)
def test_save_and_load(record, tmp_path):
    sd = sg.SameDiff()
    cases = define(sd, record, record.dtypes[:1], named=True)
    if record.differentiable and cases[0].has_gradient:
        cases[0].differentiate()
    cases += [Case(sd, record, record.samples[0], d, named=False).define() for d in record.dtypes]
    sd.save(tmp_path / "model")
    loaded = sg.SameDiff.load(tmp_path / "model")
    assert [*map(repr, loaded.variables)] == [*map(repr, sd.variables)]
    feeds = {x.name: value for x, value in all_feeds(cases).items()}
    gradients = [v.name for v in (*cases[0].first, *cases[0].second)]
    names = [y.name for case in cases for y in case.outputs] + gradients
    results, original = loaded.output(feeds, names), sd.output(feeds, names)
    for case in cases:
        assert_values(case, results)
    for name in names:
        assert results[name].tobytes() == original[name].tobytes(), name


@for_each([record for record in RECORDS if record.bad])
def test_bad_input(record):
    for bad in record.bad:
        case = Case(sg.SameDiff(), record, bad, "float32", named=False)
        if isinstance(bad, BadData):
            case.define()
            attempts = [case.sd.compile(case.outputs), case.outputs[0].eval]
        else:
            attempts = [lambda feeds, case=case: case.define()]
        for attempt in attempts:
            with unchanged(case.sd), pytest.raises(bad.error) as caught:
                attempt(case.feeds)
            assert isinstance(caught.value, sg.SymgraphError)
            assert Path(caught.value.line.file).is_relative_to(Path(__file__).parent), case
            assert not case.inputs or any(repr(x.name) in str(caught.value) for x in case.inputs)

        # With named sizes, the fault may come to light only in the run.
        case = Case(sg.SameDiff(), record, bad, "float32", named=True)
        with pytest.raises(sg.SymgraphError):
            case.sd.output(case.feeds, case.define().outputs)


def in_a_loop(record, sample, rows):
    """The op on each row of each input, by a graph of its own for one row."""
    single = sg.SameDiff()
    case = Case(single, record, sample, record.dtypes[0], named=False).define()
    runs = [single.output(dict(zip(case.inputs, row, strict=True)), case.outputs) for row in rows]
    return [np.stack([run[y.name] for run in runs]) for y in case.outputs]


@for_each(RECORDS)
def test_batching_against_a_plain_loop(record):
    """Each input is mapped alone, and then all at once, over a named number of rows."""
    for sample in [sample for sample in record.samples if sample.fits(record.dtypes[0])][:3]:
        sd, dtype = sg.SameDiff(), record.dtypes[0]
        case = Case(sd, record, sample, dtype, named=False).define()
        if sd.graph.generator is not None or not case.inputs:
            return  # each row has its own draws, which tests/core checks
        if any(not isinstance(size, int) for y in case.outputs for size in y.shape):
            return  # rows of different sizes cannot be stacked
        other = [draw(item, dtype, record.domain, case.random) for item in sample.inputs]
        everything = range(len(case.inputs))
        for mapped in {*((position,) for position in everything[:3]), tuple(everything)}:
            rows = [case.arrays, [other[p] if p in mapped else case.arrays[p] for p in everything]]
            stacks = {p: np.stack([row[p] for row in rows]) for p in mapped}
            given = [case.feed(stack, ("rows", *stack.shape[1:])) for stack in stacks.values()]

            def function(*slices, mapped=mapped, case=case):
                inputs = dict(enumerate(case.inputs)) | dict(zip(mapped, slices, strict=True))
                return list(record.build(case.sd, [*inputs.values()], case.sample.options))

            count = len(sd.variables)
            outputs = sd.vmap(function, *given)
            loops = [v for v in sd.variables[count:] if v.op and v.op.opName == "scan"]
            assert not loops or record.name.startswith(IN_A_LOOP), case
            results = sd.output(case.feeds, outputs)
            for y, expected in zip(outputs, in_a_loop(record, sample, rows), strict=True):
                assert_close(results[y.name], expected, 1e-9, f"{case}, mapping {mapped}")


@for_each([record for record in RECORDS if record.differentiable and has_gradient(record)])
def test_jacobians_in_both_modes_against_the_gradient(record):
    sample = next(s for s in record.samples if s.has_gradient and s.fits("float64"))
    sd = sg.SameDiff()
    case = Case(sd, record, sample, "float64", named=True).define().differentiate()
    blocks = [sd.jacobian(y, case.wrt) for y in case.weights]
    pushed = sd.jvp([*case.weights], case.wrt, case.directions)
    results = sd.output(case.feeds, [*case.first, *pushed, *itertools.chain(*blocks)])
    weights = [case.feeds[weight] for weight in case.weights.values()]
    for position, gradient in enumerate(case.first):
        rows = zip(weights, blocks, strict=True)
        pulled = sum(np.tensordot(w, results[row[position].name], w.ndim) for w, row in rows)
        assert_close(np.asarray(pulled), results[gradient.name], 1e-9, case)
    for tangent, row in zip(pushed, blocks, strict=True):
        pairs = zip(row, map(case.feeds.get, case.directions), strict=True)
        expected = sum(np.tensordot(results[block.name], v, v.ndim) for block, v in pairs)
        assert_close(results[tangent.name], np.asarray(expected), 1e-9, case)
