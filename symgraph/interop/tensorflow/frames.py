"""TensorFlow 1's control flow, rewritten as nodes that hold bodies.

A loop is a frame: each variable passes `Enter`, `Merge` and `Switch`, and then `NextIteration` or
`Exit`. A conditional sends values through `Switch` nodes, of which only one output is live, and
takes the live result at a `Merge`. What fits neither form is left, to be refused by its op.
"""

from collections import defaultdict
from typing import TypeAlias

from symgraph.core.errors import ModelError
from symgraph.interop.building import dependency_order
from symgraph.interop.tensorflow.structure import (
    ARGUMENT,
    DEEPEST,
    PASS,
    Body,
    Node,
    Nodes,
    Output,
    original,
    reached,
)

Guards: TypeAlias = frozenset[tuple[Output, int]]
"""What makes a value live: conditions, each with the output of a `Switch` that it must choose."""

_SWITCHES = ("Switch", "RefSwitch", "_SwitchN")


def rewrite_loops(nodes: Nodes) -> None:
    frames, readers = defaultdict(list), defaultdict(list)
    for node in nodes.values():
        if node.op in ("Enter", "RefEnter") and "frame_name" in node.attr and len(node.inputs) == 1:
            frames[node.attr["frame_name"].s].append(node)
        for output in node.inputs:
            readers[output].append(node)
    for enters in frames.values():
        _rewrite_loop(nodes, enters, readers)


def _rewrite_loop(nodes: Nodes, enters: list[Node], readers: dict[Output, list[Node]]) -> None:
    def reading(name: str, *kinds: str) -> list[Node]:
        return [node for node in readers[name, 0] if node.op in kinds]

    def is_back_edge(output: Output) -> bool:
        return nodes[output[0]].op == "NextIteration"

    # What each input is called within the loop, and its value for the next step.
    parameters, results, switches = [], [], []
    for position, enter in enumerate(enters):
        merges = [m for m in reading(enter.name, "Merge") if any(map(is_back_edge, m.inputs))]
        is_constant = "is_constant" in enter.attr and enter.attr["is_constant"].b
        if len(merges) != (0 if is_constant else 1):
            return
        parameters.append(merges[0].name if merges else enter.name)
        results.append(next(filter(is_back_edge, merges[0].inputs)) if merges else (enter.name, 0))
        switches += [
            (position, switch)
            for switch in reading(parameters[-1], "Switch")
            if len(switch.inputs) == 2 and nodes[switch.inputs[1][0]].op == "LoopCond"
        ]
    tests = {switch.inputs[1] for _, switch in switches}
    if len(tests) != 1:
        return
    name, inputs = f"{enters[0].name}/^loop", [enter.inputs[0] for enter in enters]
    bodies = [Body([*tests], [], parameters), Body(results, [n for n, _ in results], parameters)]
    waits = [other for enter in enters for other in enter.waits]
    nodes[name] = Node(name, "While", inputs, waits, bodies=bodies)
    for position, parameter in enumerate(parameters):
        nodes[parameter] = Node(parameter, ARGUMENT, owner=(name, position))
    for copy, _ in (*tests, *filter(is_back_edge, results)):
        nodes[copy].op = "Identity"
    for position, switch in switches:
        nodes[switch.name] = Node(switch.name, PASS, switch.inputs[:1], switch.waits)
        for leaving in reading(switch.name, "Exit"):
            nodes[leaving.name] = Node(leaving.name, "Identity", [(name, position)])


def rewrite_conditionals(nodes: Nodes) -> set[str]:
    """Returns the nodes that lie in a branch, and so have no value in some runs."""
    if not any(node.op in _SWITCHES for node in nodes.values()):
        return set()
    guards: dict[str, Guards] = {}
    conditions: dict[str, Output] = {}

    def guards_of(output: Output) -> Guards:
        name, position = output
        return guards[name] | {(conditions[name], position)} if name in conditions else guards[name]

    def sources(name: str) -> list[str]:
        return [] if nodes[name].op == "NextIteration" else nodes[name].sources

    groups = defaultdict(list)
    for name in dependency_order(nodes, sources, repr):
        node, guards[name] = nodes[name], frozenset()
        if node.op == "NextIteration":
            continue
        each = [*map(guards_of, node.inputs)]
        guards[name] = guards[name].union(*each, *(guards[other] for other in node.waits))
        if len(guards[name]) > 4 * DEEPEST and node.op != "Merge":
            raise ModelError(f"the node {name!r} lies in too many conditionals")
        if node.op in _SWITCHES and len(node.inputs) == 2:
            conditions[name] = original(nodes, node.inputs[1])
        elif node.op == "Merge" and (condition := _deciding(each)):
            node.inputs = [
                output
                for _, output in sorted(
                    (dict(own)[condition], output)
                    for own, output in zip(each, node.inputs, strict=True)
                )
            ]
            guards[name] = frozenset(guard for guard in guards[name] if guard[0] != condition)
            # The results of one conditional share a scope, and should share their work.
            groups[condition, guards[name], name.rpartition("/")[0] or name].append(node)
    indices = {conditions[name] for name in conditions if nodes[name].op == "_SwitchN"}
    for name in conditions:
        nodes[name] = Node(name, PASS, nodes[name].inputs[:1], nodes[name].waits)

    def rewrite(condition: Output, merges: list[Node]) -> None:
        def is_inside(own: Guards) -> bool:
            return any(guard[0] == condition for guard in own)

        def is_member(name: str) -> bool:
            return conditions.get(name) == condition or is_inside(guards[name])

        name = f"{merges[0].name}/^if"
        if len({len(merge.inputs) for merge in merges}) > 1:
            raise ModelError(f"the results of the conditional at {name!r} differ in their branches")
        bodies = [
            Body([*results], [other for other, _ in results])
            for results in zip(*(merge.inputs for merge in merges), strict=True)
        ]
        roots = [other for body in bodies for other in body.waits]
        members = reached(roots, lambda other: filter(is_member, nodes[other].sources))
        inputs = {x: None for m in members for x in nodes[m].inputs if x[0] not in members}
        waits = {x: None for m in members for x in nodes[m].waits if x not in members}
        kind, bodies = ("Case", bodies) if condition in indices else ("If", bodies[::-1])
        nodes[name] = Node(name, kind, [condition, *inputs], [*waits], bodies=bodies)
        guards[name] = guards[merges[0].name]
        for position, merge in enumerate(merges):
            nodes[merge.name] = Node(merge.name, "Identity", [(name, position)], merge.waits)

    for key in sorted(groups, key=lambda key: -len(key[1])):
        rewrite(key[0], groups[key])
    return {name for name, own in guards.items() if own} | conditions.keys()


def _deciding(each: list[Guards]) -> Output | None:
    """The condition by which exactly one of a `Merge`'s inputs is live."""
    for condition, _ in sorted(each[0]) if len(each) > 1 else ():
        choices = [[choice for other, choice in own if other == condition] for own in each]
        if sorted(choices) == [[choice] for choice in range(len(each))]:
            return condition
    return None
