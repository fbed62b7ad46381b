"""The evaluator, against the same arithmetic written out in Python."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.evaluation.addresses import Evaluator, Launch, Ramp
from parsers.mlir import parse_mlir
from tests.support import FIXTURES


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


OPERATIONS = {
    "addi": lambda a, b: a + b,
    "subi": lambda a, b: a - b,
    "muli": lambda a, b: a * b,
    "divsi": truncated,
    "remsi": lambda a, b: a - b * truncated(a, b),
    "divui": lambda a, b: a % 2**32 // (b % 2**32),
    "remui": lambda a, b: a % 2**32 % (b % 2**32),
    "andi": lambda a, b: a & b,
    "ori": lambda a, b: a | b,
    "xori": lambda a, b: a ^ b,
    "minsi": min,
    "maxsi": max,
    "shli": lambda a, b: a << b,
    "shrsi": lambda a, b: a >> b,
    "shrui": lambda a, b: a % 2**32 >> b,
}
integers = st.integers(-(2**31), 2**31 - 1) | st.integers(-40, 40)


def evaluator_of(body, arguments="%a: i32, %b: i32"):
    head = f"module {{\ntt.func public @k(%out: !tt.ptr<i8>, {arguments}) {{\n"
    return Evaluator(parse_mlir(f"{head}{body}\ntt.return\n}}\n}}\n"))


def loading_at(value):
    return f"%p = tt.addptr %out, {value} : !tt.ptr<i8>, i32\n%v = tt.load %p : !tt.ptr<i8>"


def right_answer(name, a, b):
    return (OPERATIONS[name](a, b) + 2**31) % 2**32 - 2**31


@pytest.mark.parametrize("name", OPERATIONS)
@given(a=integers, b=integers.filter(bool))
def test_arithmetic_is_exact_in_32_bits(name, a, b):
    b = b % 32 if name.startswith("sh") else b
    evaluator = evaluator_of(f"%r = arith.{name} %a, %b : i32\n{loading_at('%r')}")
    [access] = evaluator.accesses(Launch((1, 1, 1), {1: a, 2: b}), np.zeros((1, 3)))
    assert access.offsets.tolist() == [right_answer(name, a, b)]


@pytest.mark.parametrize("name", OPERATIONS)
@given(values=st.lists(integers, min_size=3, max_size=3), b=integers.filter(bool))
def test_bounds_hold_for_every_loaded_value(name, values, b):
    b = b % 32 if name.startswith("sh") else b
    low, a, high = sorted(values)
    body = f"%a = tt.load %ids : !tt.ptr<i32>\n%r = arith.{name} %a, %b : i32\n{loading_at('%r')}"
    launch = Launch((1, 1, 1), {2: b}, contents={1: (low, high)})
    _, access = evaluator_of(body, "%ids: !tt.ptr<i32>, %b: i32").accesses(launch, np.zeros((1, 3)))
    assert access.address.low <= right_answer(name, a, b) <= access.address.high
    assert (access.offsets, access.unknown) == (None, "depends on values loaded from ids")


def loading_through_an_index(load="tt.load %q"):
    body = f"""%twice = arith.addi %b, %b : i32
%inside = arith.cmpi slt, %a, %b : i32
%q = tt.addptr %ids, %a : !tt.ptr<i32>, i32
%r = {load} : !tt.ptr<i32>
{loading_at("%r")}"""
    return evaluator_of(body, "%ids: !tt.ptr<i32>, %a: i32, %b: i32")


@pytest.mark.parametrize(("index", "value"), [(0, 5), (2, 11), (3, 14), (4, 5), (9, 8)])
def test_ascending_contents_are_known_exactly(index, value):
    launch = Launch((1, 1, 1), {2: index}, contents={1: Ramp(5, 15, 3)})
    _, access = loading_through_an_index().accesses(launch, np.zeros((1, 3)))
    assert access.offsets.tolist() == [value]


@pytest.mark.parametrize(("index", "bounds"), [(3, (1, 7)), (30, (40, 40))])
def test_a_masked_load_gives_its_other_value(index, bounds):
    launch = Launch((1, 1, 1), {2: index, 3: 20}, contents={1: (1, 7)})
    _, access = loading_through_an_index("tt.load %q, %inside, %twice").accesses(launch, np.zeros((1, 3)))
    assert (access.address.low, access.address.high) == bounds


def test_a_long_loop_keeps_its_ends_and_its_weight():
    evaluator = Evaluator(parse_mlir(next((FIXTURES / "dumps/3.9-sm_80-matmul").glob("*.ttir")).read_text()))
    launch = Launch((2, 2, 1), {3: 128, 4: 32_000})
    of_b = [each for each in evaluator.accesses(launch, launch.programs([3]), 16) if each.buffer == 1]
    assert (len(of_b), sum(each.weight[0] for each in of_b)) == (16, 1000)
    rows, columns = np.ogrid[32_000 - 32 : 32_000, 64:128]
    assert np.array_equal(of_b[-1].offsets[0], 2 * (128 * rows + columns))


def test_each_program_runs_its_own_number_of_passes():
    body = f"%n = tt.get_program_id x : i32\nscf.for %i = %a to %n step %b : i32 {{\n{loading_at('%i')}\n}}"
    launch = Launch((1001, 1, 1), {1: 0, 2: 1})
    accesses = list(evaluator_of(body).accesses(launch, launch.programs([0, 3, 1000]), 8))
    assert sum(each.weight * each.mask for each in accesses).tolist() == [0, 3, 1000]
    assert np.max([np.where(each.mask, each.offsets, -1) for each in accesses], axis=0).tolist() == [
        -1,
        2,
        999,
    ]


def test_a_while_loop_is_followed():
    body = f"""%r = scf.while (%i = %a) : (i32) -> i32 {{
    %go = arith.cmpi slt, %i, %b : i32
    scf.condition(%go) %i : i32
    }} do {{
    ^bb0(%j: i32):
    {loading_at("%j")}
    %next = arith.addi %j, %j : i32
    scf.yield %next : i32
    }}"""
    accesses = evaluator_of(body).accesses(Launch((1, 1, 1), {1: 3, 2: 40}), np.zeros((1, 3)))
    assert [each.offsets[0] for each in accesses] == [3, 6, 12, 24]


def test_a_block_pointer_advances_and_checks_its_bounds():
    tile = "!tt.ptr<tensor<4xi8>>"
    body = f"""%one = arith.constant 1 : i64
    %p = tt.make_tensor_ptr %out, [%n], [%one], [%a] {{order = array<i32: 0>}} : <tensor<4xi8>>
    %q = tt.advance %p, [%a] : <tensor<4xi8>>
    %v = tt.load %q {{boundaryCheck = array<i32: 0>}} : {tile}"""
    launch = Launch((1, 1, 1), {1: 4, 2: 10})
    [access] = evaluator_of(body, "%a: i32, %n: i64").accesses(launch, np.zeros((1, 3)))
    assert (access.offsets.tolist(), access.mask.tolist()) == ([[8, 9, 10, 11]], [[True, True, False, False]])
