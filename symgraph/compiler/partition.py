"""Splitting a plan into as few native regions as its NumPy-only ops allow."""

from __future__ import annotations

from collections import defaultdict

from symgraph.compiler.execute.library_calls import shared_kernel
from symgraph.compiler.execute.region import Region
from symgraph.compiler.execute.scans import running_kernel
from symgraph.compiler.lower.lowering import Rule
from symgraph.compiler.lower.rules import rule_for
from symgraph.core.dtypes import FLOAT16
from symgraph.runtime.interpreter import Block, Interpreter
from symgraph.runtime.kernels import Kernel
from symgraph.runtime.plan import Instruction, Plan


def partition(plan: Plan) -> list[Instruction | Block]:
    """Each round is one region, then the NumPy ops whose inputs are ready after it."""
    native: dict[int, list[tuple[Instruction, Rule]]] = defaultdict(list)
    in_numpy: dict[int, list[Instruction]] = defaultdict(list)
    made_in: dict[int, int] = {}  # the round of each value
    usable_in: dict[int, int] = {}  # the first round whose region can read it
    sizes_known_in = 0
    for instruction in plan.instructions:
        rule = rule_for(instruction, plan)
        rounds = usable_in if rule else made_in
        round_ = max([sizes_known_in, *(rounds.get(number, 0) for number in instruction.inputs)])
        for number in instruction.outputs:
            made_in[number], usable_in[number] = round_, round_ + (rule is None)
        if rule:
            native[round_].append((instruction, rule))
        else:
            in_numpy[round_].append(instruction)
            op = instruction.op
            if plan.has_late_sizes and (op.has_data_dependent_shape or not op.is_built_in):
                sizes_known_in = round_ + 1

    read_in: dict[int, set[int]] = defaultdict(set)  # -1 stands for any reader outside a region
    for round_, work in native.items():
        for instruction, _ in work:
            for number in instruction.inputs:
                read_in[number].add(round_)
    for number in (
        *plan.results,
        *(n for group in in_numpy.values() for i in group for n in i.inputs),
    ):
        read_in[number].add(-1)

    steps: list[Instruction | Block] = []
    for round_ in sorted({*native, *in_numpy}):
        if work := native.get(round_, []):
            made = dict.fromkeys(instruction.outputs[0] for instruction, _ in work)
            read = dict.fromkeys(number for instruction, _ in work for number in instruction.inputs)
            inputs = tuple(n for n in read if n not in made and n not in plan.constants)
            outputs = tuple(number for number in made if read_in[number] - {round_})
            steps.append(Block(Region(plan, work, inputs, outputs), inputs, outputs))
        for instruction in in_numpy[round_]:
            kernel = running_kernel(instruction, plan) or shared_kernel(instruction)
            steps.append(Block(kernel, *instruction[1:], instruction.op) if kernel else instruction)
    return steps


def compile_plan(plan: Plan) -> Kernel:
    work = [(i, rule) for i in plan.instructions if (rule := rule_for(i, plan)) is not None]
    can_copy_results = all(plan.dtypes[number] != FLOAT16 for number in plan.results)
    if work and len(work) == len(plan.instructions) and can_copy_results:
        return Region(plan, work, plan.arguments, plan.results)  # the whole call is native
    return Interpreter(plan, partition(plan), compile_plan)
