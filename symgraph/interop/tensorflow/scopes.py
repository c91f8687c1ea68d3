"""Importing nodes in order, with the checks that they wait for, in the graph or in a body."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial, reduce
from operator import and_
from typing import Any

from symgraph.core.dtypes import BOOL, as_dtype, is_floating
from symgraph.core.errors import ModelError, UnsupportedOperationError
from symgraph.core.variable import SDVariable
from symgraph.interop.building import ImportTarget, dependency_order
from symgraph.interop.inputs import InputOptions
from symgraph.interop.tensorflow import control_flow
from symgraph.interop.tensorflow.custom_gradients import has_custom_gradient
from symgraph.interop.tensorflow.lists import Value
from symgraph.interop.tensorflow.needs import Needs, Part
from symgraph.interop.tensorflow.node import OPERATORS, RESULT_TYPES, TensorFlowNode
from symgraph.interop.tensorflow.operators.elementwise import finiteness_check
from symgraph.interop.tensorflow.structure import DEEPEST, PASS, Body, Node, Output, original
from symgraph.ops.composites.foreign_gradient import ForeignGradient
from symgraph.ops.primitives.bounds import checked, provided
from symgraph.ops.primitives.elementwise import cast

FED = ("Placeholder", "PlaceholderWithDefault")
_MEASURING = ("Shape", "ShapeN", "Size", "Rank")
_MOST_REPEATS = 100
"""A loop's body may be imported several times, and so nested ones exponentially often."""


class Import:
    """What all the scopes of one import share."""

    def __init__(
        self,
        needs: Needs,
        options: InputOptions,
        input_keys: Mapping[str, Output],
        output_keys: Collection[str],
    ) -> None:
        self.needs, self.options, self.target = needs, options, ImportTarget()
        self.keys = {output: key for key, output in input_keys.items()}
        self.reserved = {*input_keys, *output_keys}
        self.remaining = _MOST_REPEATS * len(needs.live)
        # Made once and first, so that a weight within a body is one variable of the graph.
        self.constants: dict[str, SDVariable] = {}
        for node in needs.computed:
            if node.load or node.op == "Const":
                with self.target.node(node.op, node.name):
                    made = self.target.constant(node.load()) if node.load else self.entry(node)[0]
                    self.constants[node.name] = made
        self.unnamed = dict(self.constants)

    def name_of(self, output: Output) -> str:
        """A signature's keys come before the names of nodes."""
        name = f"{output[0]}:{output[1]}" if output[1] else output[0]
        return self.keys.get(output, f"{name}:0" if name in self.reserved else name)

    def name_inner_constants(self) -> None:
        for name, constant in self.unnamed.items():
            self.target.named(constant, self.name_of((name, 0)))

    def state_weights(self) -> None:
        """A model that has variables tells which of all its constants are weights."""
        graph, stored = self.target.sd.graph, [n for n in self.needs.computed if n.load]
        trainable = {self.constants[node.name] for node in stored if node.is_trainable}
        if stored:
            graph.stated_weights = {
                v: v in trainable for v in graph.variables.values() if v.array is not None
            }

    def view(self, node: Node) -> TensorFlowNode:
        return TensorFlowNode(self.target, node.op, node.attr, read=set(node.defaults))

    def entry(self, node: Node, inputs: Sequence[Value] = ()) -> list[Any]:
        view, name = self.view(node), self.name_of((node.name, 0))
        if node.op == "Placeholder" or (node.op in FED and name in self.options):
            made = OPERATORS["Placeholder"](view, name, self.options)
        elif name in self.options:
            raise UnsupportedOperationError(f"shapes= and constants= cannot change {name!r}")
        else:
            made = OPERATORS[node.op](view, *inputs)
        results = list(made) if isinstance(made, Sequence) else [made]
        view.refuse_unread()
        if node.has_unknown_outputs and len(results) > 1:
            raise UnsupportedOperationError("the order of its outputs in a function is not known")
        # Our ops widen some integer results, where TensorFlow's keep their dtype.
        is_number = results and isinstance(results[0], SDVariable) and results[0].dtype != BOOL
        if is_number and (dtype := view.attribute(*RESULT_TYPES[node.op])) is not None:
            results[0] = cast(results[0], as_dtype(dtype))
        return results


class Scope:
    def __init__(self, shared: Import, depth: int = 0) -> None:
        if depth > DEEPEST:
            raise ModelError(f"loops and branches nest over {DEEPEST} deep")
        self.shared, self.depth = shared, depth
        self.target, self.needs, self.nodes = shared.target, shared.needs, shared.needs.nodes
        self.given: set[str] = set()
        """The nodes whose values come from outside."""
        self.values: dict[str, Mapping[int, Value]] = {}
        self.checks: dict[str, SDVariable | None] = {}
        self.own_checks: dict[str, SDVariable] = {}
        """Those that the bodies of a node make."""
        self.fixed: set[str] = set()
        """The nodes that depend only on constants and shapes."""
        self.deferred: dict[str, SDVariable | None] = {}
        """The checks that a node leaves to those that read it."""

    def value(self, output: Output) -> Value:
        name, position = output
        if position not in self.values.get(name, ()):
            raise UnsupportedOperationError(
                f"the node {name!r} has no output {position} that can be imported"
            )
        return self.values[name][position]

    def tensor(self, output: Output) -> SDVariable:
        if not isinstance(value := self.value(output), SDVariable):
            raise ModelError(f"{output[0]!r} is a list, where a tensor is needed")
        return value

    def add(self, names: Iterable[str], waits: Iterable[str] = ()) -> None:
        """Import these nodes and the checks of `waits`, with all that they need."""

        def needs(part: Part) -> list[Part]:
            return [] if part.name in self.given else self.needs.of_part(part)

        roots = [*map(Part, names), *(Part(name, True) for name in self.needs.checks(waits))]
        order = dependency_order(roots, needs, lambda part: repr(part.name))
        self.shared.remaining -= len(order)
        if self.shared.remaining < 0:
            raise ModelError(f"nested loops would repeat the nodes over {_MOST_REPEATS} times")
        for name, is_checks in order:
            if name not in self.given:
                with self.target.node(self.nodes[name].op, name):
                    (self._add_checks if is_checks else self._add_values)(self.nodes[name])

    def _add_checks(self, node: Node) -> None:
        checks = [*map(self.checks.get, node.sources), self.own_checks.get(node.name)]
        if node.op == "Assert":
            data = (self.nodes[original(self.nodes, output)[0]] for output in node.inputs[1:])
            checks.append(checked(self.tensor(node.inputs[0]), _message(node.name, data)))
        elif node.op.startswith("CheckNumerics"):
            checks.append(finiteness_check(self.shared.view(node), self.tensor(node.inputs[0])))
        self.checks[node.name] = _joined(checks)

    def _add_values(self, node: Node) -> None:
        name, results = node.name, self._results(node)
        sources = [other for other, _ in node.inputs]
        waited = [*map(self.checks.get, node.waits), self.own_checks.get(name)]
        check = _joined([*waited, *map(self.deferred.get, sources)])
        is_fed = (
            node.op in FED and self.shared.name_of((name, 0)) not in self.shared.options.constants
        )
        if node.op in _MEASURING or (not is_fed and self.fixed.issuperset(sources)):
            self.fixed.add(name)
        tensors = {p: result for p, result in results.items() if isinstance(result, SDVariable)}
        if has_custom_gradient(self.nodes, node):
            read = [x for x in map(self.value, node.inputs) if isinstance(x, SDVariable)]
            for position, x in tensors.items():
                if is_floating(x.dtype):
                    tensors[position] = ForeignGradient.of(x, *read)
        # Axes, shapes and weights must stay constants, so the checks move on to what reads them.
        defers = is_fed or (name in self.fixed and name in self.needs.read)
        if defers or len(tensors) < len(results):
            self.deferred[name] = check
        if check is not None and not defers:
            tensors = {position: provided(x, check) for position, x in tensors.items()}
        if not self.depth:
            self.shared.unnamed.pop(name, None)
            for position, x in tensors.items():
                tensors[position] = self.target.named(x, self.shared.name_of((name, position)))
        self.values[name] = {**results, **tensors}

    def _results(self, node: Node) -> Mapping[int, Value]:
        if node.name in self.shared.constants:
            return {0: self.shared.constants[node.name]}
        if node.bodies:
            return self._loop(node) if node.op == "While" else self._branch(node)
        inputs = [*map(self.value, node.inputs)]
        if node.op == PASS:  # whichever output a body reads is the live one
            return dict.fromkeys(self.needs.positions(node), inputs[0])
        if node.op == "IdentityN" or (node.op == "Identity" and len(inputs) == 1):
            return dict(enumerate(inputs))  # these also copy lists and variables' handles
        if node.owner:
            raise ModelError("it is read outside its loop")
        return dict(enumerate(self.shared.entry(node, inputs)))

    def _run(self, body: Body, positions: Sequence[int]) -> tuple[list[Value], SDVariable]:
        """These results of the body, and its check."""
        outputs = [body.results[position] for position in positions]
        self.add([name for name, _ in outputs], body.waits)
        deferred = (self.deferred.get(name) for name, _ in outputs)
        check = _joined([*map(self.checks.get, body.waits), *deferred])
        passed = self.target.sd.scalar(True, BOOL) if check is None else check
        return [*map(self.value, outputs)], passed

    def _branch(self, node: Node) -> Mapping[int, Value]:
        positions, has_checks = self.needs.positions(node), self.needs.has_checks(node)

        def run(body: Body) -> list[Value]:
            inner = Scope(self.shared, self.depth + 1)
            inner.given, inner.fixed = set(node.sources), self.fixed.intersection(node.sources)
            inner.values = {name: self.values.get(name, {}) for name in inner.given}
            inner.checks = {name: self.checks.get(name) for name in inner.given}
            results, check = inner._run(body, positions)
            return [*results, check] if has_checks else results

        choice, branches = self.tensor(node.inputs[0]), [partial(run, b) for b in node.bodies]
        if node.op == "Case":
            results: Any = control_flow.case(self.target, choice, branches)
        else:
            condition = control_flow.truth(self.target, choice)
            results = control_flow.branch(self.target, condition, *branches)
        if has_checks:
            self.own_checks[node.name] = results.pop()
        return dict(zip(positions, results, strict=True))

    def _loop(self, node: Node) -> Mapping[int, Value]:
        (test, step), has_checks = node.bodies, self.needs.has_checks(node)
        given = {p: self.value(node.inputs[p]) for p in self.needs.positions(node)}
        fixed = {
            position: value
            for position, value in given.items()
            if original(self.nodes, step.results[position], ("Identity", PASS))
            == (step.parameters[position], 0)
        }
        start = {position: value for position, value in given.items() if position not in fixed}
        changing, extra = [*start], len(node.inputs)
        if has_checks:
            start[extra] = self.target.sd.scalar(True, BOOL)

        def inside(body: Body, values: control_flow.Values) -> Scope:
            inner = Scope(self.shared, self.depth + 1)
            inner.given = set(body.parameters)
            inner.values = {body.parameters[p]: {0: values[p]} for p in given}
            inner.fixed = {body.parameters[p] for p in fixed if node.inputs[p][0] in self.fixed}
            return inner

        def goes_on(values: control_flow.Values) -> SDVariable:
            [result], check = inside(test, values)._run(test, [0])
            condition = control_flow.truth(self.target, result)
            return provided(condition, check) if has_checks else condition

        def advance(values: Any) -> control_flow.Values:
            results, check = inside(step, values)._run(step, changing)
            found = dict(zip(changing, results, strict=True))
            return found | {extra: values[extra] & check} if has_checks else found

        results: Any = dict(
            control_flow.Loop(self.target, goes_on, advance, fixed, start).results()
        )
        if has_checks:
            self.own_checks[node.name] = results.pop(extra)
        return {position: results[position] for position in given}


def _joined(checks: Iterable[SDVariable | None]) -> SDVariable | None:
    distinct = [check for check in dict.fromkeys(checks) if check is not None]
    return reduce(and_, distinct) if distinct else None


def _message(name: str, data: Iterable[Node]) -> str:
    """With the constant texts that TensorFlow would print."""
    texts = [
        text.decode(errors="replace")
        for node in data
        if node.op == "Const"
        for text in node.attr["value"].tensor.string_val
    ]
    return f"{name}: the assertion failed" + (f": {' '.join(texts)[:300]!r}" if texts else "")
