"""Which ops run in NumPy. A fallback gives right values, so no other test notices a new one."""

from collections import defaultdict

import symgraph as sg
from symgraph.compiler.lower.rules import can_lower
from symgraph.compiler.rewrite.float16 import without_float16_arithmetic
from tests.ops.case import Case, all_feeds
from tests.ops.test_records import RECORDS

# By op, NumPy's letters for the dtypes of the first input that have no native code.
IN_NUMPY = {
    **dict.fromkeys(["abs", "add", "maximum", "minimum", "multiply"], "b"),
    **dict.fromkeys(["ceil", "floor", "power"], "iu"),
    **dict.fromkeys(["is_finite", "is_infinite", "is_nan"], "biu"),
    **dict.fromkeys(["cumprod", "cumsum", "matmul"], "biu"),
    "contract": "i",
    "bitcast": "i",
    "binomial": "iu",
    # Sorting and searching
    "argsort": "fiu",
    "invert_permutation": "i",
    "is_in": "fi",
    "non_max_suppression": "f",
    "true_positions": "b",
    # LAPACK
    **dict.fromkeys(["eigh", "divided_differences", "expm", "pinv"], "f"),
    **dict.fromkeys(["lu", "qr", "svd", "pseudo_inverse", "fourier_transform"], "f"),
}


def fallbacks(program):
    """Apart from empty arrays, which never have native code."""
    program = without_float16_arithmetic(program)
    for instruction in program.instructions:
        numbers = (*instruction.inputs, *instruction.outputs)
        is_exempt = any(0 in program.shapes[n] for n in numbers)
        if not (is_exempt or can_lower(instruction, program)):
            yield instruction.op.opName, program.dtypes[numbers[0]].kind


def test_just_the_listed_ops_run_in_numpy():
    found = defaultdict(set)
    for record in RECORDS:
        sd, sample = sg.SameDiff(), record.samples[0]
        cases = [Case(sd, record, sample, dtype, named=False).define() for dtype in record.dtypes]
        function = sd.compile([y for case in cases for y in case.outputs])
        for name, kind in fallbacks(function.checked(all_feeds(cases))[0].plan.program):
            found[name].add(kind)
    assert {name: "".join(sorted(kinds)) for name, kinds in found.items()} == IN_NUMPY
