"""Which instructions can be part of a region."""

import weakref
from collections import Counter

from symgraph.compiler.lower.lowering import form_for
from symgraph.core.dtypes import FLOAT16
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Instruction, Program
from symgraph.core.shapes import symbols_of
from symgraph.ops.control_flow import While
from symgraph.ops.primitives.bounds import CheckRange
from symgraph.ops.primitives.elementwise import Cast, Where
from symgraph.ops.primitives.indexing import TakeAlong
from symgraph.ops.primitives.reductions import First
from symgraph.ops.primitives.sources import Source
from symgraph.ops.primitives.views import Concat, Pad, View

_MOVING = (Source, View, Pad, Concat, TakeAlong, First, Where, Cast, CheckRange)
_NEEDED_SYMBOLS = weakref.WeakKeyDictionary[Program, set[str]]()


def can_lower(instruction: Instruction, program: Program) -> bool:
    """Whether an instruction can be part of a region."""
    numbers = (*instruction.inputs, *instruction.outputs)
    for dtype, shape in program.types(numbers):
        if 0 in shape or (dtype == FLOAT16 and not only_moves(instruction.op)):
            return False
    return not finds_needed_size(instruction, program) and bool(form_for(instruction, program))


def only_moves(op: DynamicCustomOp) -> bool:
    """Whether its own code only makes, copies, picks or casts elements, as suits float16."""
    return isinstance(op, _MOVING) or bool(op.bodies)


def finds_needed_size(instruction: Instruction, program: Program) -> bool:
    """Whether only running it tells a size that matters. A region knows its sizes beforehand."""
    op, _, outputs = instruction
    if not op.has_data_dependent_shape:
        return False
    if not isinstance(op, While):
        results = {tuple(body.shapes[number] for number in body.results) for body in op.bodies}
        return results != {tuple(program.shapes[number] for number in outputs)}
    steps = symbols_of([program.shapes[outputs[-1]][:1]])
    return not steps or not steps.isdisjoint(_needed_symbols(program))


def _needed_symbols(program: Program) -> set[str]:
    """Those that occur anywhere but in the unused outputs of one instruction."""
    if program not in _NEEDED_SYMBOLS:
        uses = Counter(name for item in program.instructions for name in program.symbols([item]))
        needed = {name for name, count in uses.items() if count > 1}
        needed |= symbols_of(program.shapes[number] for number in program.used)
        needed |= symbols_of((condition.left, condition.right) for condition in program.conditions)
        _NEEDED_SYMBOLS[program] = needed
    return _NEEDED_SYMBOLS[program]
