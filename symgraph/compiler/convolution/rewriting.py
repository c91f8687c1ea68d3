"""The pass: each convolution is written anew, and the other ops follow its layout."""

from collections.abc import Callable
from functools import partial

from symgraph.compiler.convolution import direct, small_groups, winograd
from symgraph.compiler.convolution.folding import Folded, Folder
from symgraph.compiler.convolution.propagation import FEWEST_CHANNELS, Propagation, channels_last
from symgraph.compiler.convolution.recognition import Convolution, Role, recognised
from symgraph.compiler.ir.pairs import PairedContract
from symgraph.core.program import Instruction, Program
from symgraph.core.sizes import Size, substitute
from symgraph.ops.primitives.arithmetic import Add
from symgraph.ops.primitives.windows import Overlap, Windows


def _has_enough_channels(job: Convolution) -> bool:
    return job.groups * max(job.inward, job.outward) >= FEWEST_CHANNELS


def with_fast_convolutions(program: Program, is_one: Callable[[Size], bool]) -> Program:
    """It keeps the parameters, and the results keep their order and their row-major memory.

    Threads share a batch's images, but one image's rows. So a batch of unknown size has code of its
    own for when `is_one` holds.
    """
    if program.kinds.isdisjoint((Windows, Overlap)):
        return program
    marked, jobs = recognised(program, _has_enough_channels)
    if not jobs:
        return program
    batches = {job.batch for job in jobs.values()}
    ones = {
        size.text: 1
        for size in batches
        if isinstance(size, Size) and size.is_symbol and is_one(size)
    }
    if ones:
        program = program.with_sizes(partial(substitute, values=ones))
        marked, jobs = recognised(program, _has_enough_channels)
    writer, folder = Propagation(marked), Folder(marked)
    for instruction in marked.instructions:
        if job := jobs.get(instruction.outputs[0]):
            _write(writer, job, instruction, folder.fold(job, instruction))
        elif not writer.has_replaced(instruction.outputs[0]):
            writer.visit(instruction)
    return writer.finished([*map(writer.value, program.results)])


def _write(
    writer: Propagation, job: Convolution, instruction: Instruction, folded: Folded | None
) -> None:
    writer.source, inputs, [result] = instruction
    rank = len(job.slides)
    orders = {Role.IMAGE: [*range(rank + 2)], Role.OUTPUT: [*range(rank + 3)]}
    if job.channels_first:
        orders = {Role.IMAGE: channels_last(rank), Role.OUTPUT: [0, *range(3, rank + 3), 1, 2]}

    def operand(role: Role, number: int) -> int:
        if role is Role.WEIGHTS:
            return writer.constant(folded.weights) if folded else writer.value(number)
        memory = writer.ordered(number, orders[role])
        if role is Role.OUTPUT:
            memory = writer.reshape(memory, (job.batch, *job.positions, job.groups * job.outward))
        return memory if writer.lies_in(number, orders[role]) else writer.copy(memory)

    method = next((method for method in (winograd, small_groups) if method.suits(job)), direct)
    method = direct if isinstance(writer.source, PairedContract) else method
    forms = method.image_gradient, method.weights_gradient, method.output
    operands = map(operand, [role for role in Role if role is not job.computes], inputs)
    memory = forms[job.computes](writer, job, *operands)
    if folded:
        shifted = writer.add(Add, [memory, writer.constant(folded.shift)], writer.shapes[memory])
        writer.define_ordered(folded.result, shifted, orders[Role.IMAGE])
    elif job.computes is Role.WEIGHTS:  # the updater's arrays keep the stored layout
        writer.alias(result, memory)
    else:
        writer.define_ordered(result, memory, orders[job.computes])
