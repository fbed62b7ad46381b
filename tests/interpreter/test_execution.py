import tracemalloc

import numpy as np
import pytest

from app.core.errors import BadInputError
from app.interpreter import Buffer, HangError, Listener, RefusedError, StopRun, interpret
from parsers.mlir import parse_mlir
from tests.interpreter.test_as_recorded import RECORDED, contents
from tests.support import FIXTURES

POINTERS = "tensor<4x!tt.ptr<i32>>"
FOUR = f"""%range = tt.make_range {{end = 4 : i32, start = 0 : i32}} : tensor<4xi32>
%base = tt.splat %a : !tt.ptr<i32> -> {POINTERS}
%four = tt.addptr %base, %range : {POINTERS}, tensor<4xi32>
"""


def kernel(body):
    """The body starts on line 6. `%own` points at this program's element of `%a`."""
    return parse_mlir(f"""tt.func public @k(%a: !tt.ptr<i32>, %b: !tt.ptr<i32>, %n: i64) {{
%zero = arith.constant 0 : i32
%one = arith.constant 1 : i32
%id = tt.get_program_id x : i32
%own = tt.addptr %a, %id : !tt.ptr<i32>, i32
{body}
tt.return
}}""")


def run(body, a=(0, 0, 0, 0), b=(0,), n=0, grid=(1,), **options):
    buffers = [Buffer("a", np.array(a, np.int32)), Buffer("b", np.array(b, np.int32))]
    outcome = interpret(kernel(body), grid, [*buffers, n], **options)
    return *(each.array.tolist() for each in buffers), outcome


class Accesses(Listener):
    def __init__(self):
        self.heard = []

    def access(self, frame, access):
        self.heard.append(access)


@pytest.mark.parametrize("offset", [-1, 4, 2**31, 2**46, -(2**46), 2**62 + 9])
def test_an_access_outside_its_buffer_touches_nothing(offset):
    body = """%p = tt.addptr %a, %n : !tt.ptr<i32>, i64
    %v = tt.load %p : !tt.ptr<i32>
    tt.store %p, %one : !tt.ptr<i32>
    %old = tt.atomic_rmw add, acq_rel, gpu, %p, %one : (!tt.ptr<i32>, i32) -> i32"""
    listener = Accesses()
    a, b, _ = run(body, a=[5] * 4, b=[6], n=offset, listeners=[listener])
    assert (a, b) == ([5] * 4, [6])
    assert [each.outside.tolist() for each in listener.heard] == [[True]] * 3


def test_an_element_is_outside_if_one_of_its_bytes_is():
    buffer, listener = Buffer("a", np.full(15, 9, np.uint8), before=4), Accesses()
    body = f"""{FOUR}%back = arith.constant dense<-1> : tensor<4xi32>
    %p = tt.addptr %four, %back : {POINTERS}, tensor<4xi32>
    tt.store %p, %back : {POINTERS}"""
    interpret(kernel(body), (1,), [buffer, buffer, 0], [listener])
    assert buffer.array.tolist() == [255] * 12 + [9] * 3
    assert listener.heard[0].outside.tolist() == [[False, False, False, True]]


def test_a_misaligned_access_is_told_and_left_out():
    body = """%address = tt.ptr_to_int %a : !tt.ptr<i32> -> i64
    %odd = arith.addi %address, %n : i64
    %p = tt.int_to_ptr %odd : i64 -> !tt.ptr<i32>
    tt.store %p, %one : !tt.ptr<i32>"""
    listener = Accesses()
    assert run(body, n=6, listeners=[listener])[0] == [0] * 4
    assert (listener.heard[0].misaligned.tolist(), listener.heard[0].outside) == ([True], None)


def test_the_run_goes_on_after_a_division_by_zero():
    body = """%v = tt.load %own : !tt.ptr<i32>
    %seven = arith.constant -7 : i32
    %q = arith.divsi %seven, %v : i32
    tt.store %own, %q : !tt.ptr<i32>"""
    assert run(body, a=[2, 0, -2, 7], grid=(4,))[0] == [-3, -1, 3, -1]


def test_only_the_chosen_programs_run():
    assert run("tt.store %own, %id : !tt.ptr<i32>", grid=(4,), programs=[1, 3])[0] == [0, 1, 0, 3]


def test_atomics_on_one_cell_take_effect_in_order_of_program():
    for how, found, left in (("add", [10, 10, 11, 13], 16), ("exch", [10, 0, 1, 2], 3)):
        body = f"""%old = tt.atomic_rmw {how}, acq_rel, gpu, %b, %id : (!tt.ptr<i32>, i32) -> i32
        tt.store %own, %old : !tt.ptr<i32>"""
        assert run(body, b=[10], grid=(4,))[:2] == (found, [left])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('%x = "my.op"(%id) : (i32) -> i32', "`my.op` on line 6: the interpreter does not know"),
        ("%x = arith.addi %id, %nowhere : i32", "`arith.addi` on line 6.*%nowhere is not defined"),
        ("%x = arith.trunci %id : i32 to i4", "`arith.trunci` on line 6.*i4 is not known"),
        ("tt.store %own, %n : !tt.ptr<i32>", "`tt.store` on line 6.*not of the type"),
        ("tt.call @elsewhere() : () -> ()", "`tt.call` on line 6.*body of elsewhere"),
        ("tt.call @k(%a, %b, %n) : (!tt.ptr<i32>, !tt.ptr<i32>, i64) -> ()", "nested more than 50 deep"),
    ],
)
def test_what_cannot_run_is_refused_by_name_and_line(body, message):
    with pytest.raises(RefusedError, match=message):
        run(body)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tt.return\n}", "", "line 1. A block of this tt.func does not end"),
        ("tt.store %own, %id", "...\ntt.store %own, %id", "line 6. Lines are left out"),
        ("%own, %id :", "%own, %id, :", "line 6. This tt.store is malformed"),
        ("%a, %id", "%a, %n", "line 5. %n is used as i32"),
    ],
)
def test_damaged_ir_does_not_run_as_if_it_were_whole(old, new, message):
    text = kernel("tt.store %own, %id : !tt.ptr<i32>").text.replace(old, new)
    buffer = Buffer("a", np.zeros(4, np.int32))
    with pytest.raises(BadInputError, match=message):
        interpret(parse_mlir(text), (4,), [buffer, buffer, 0])


def test_an_unknown_op_that_no_program_reaches_is_no_obstacle():
    body = """%far = arith.cmpi sgt, %id, %one : i32
    scf.if %far {
      "my.op"() : () -> ()
    }
    tt.store %own, %one : !tt.ptr<i32>"""
    assert run(body, grid=(2,))[0] == [1, 1, 0, 0]
    with pytest.raises(RefusedError):
        run(body, grid=(3,))


def waiting_for(read):
    return f"""scf.while : () -> () {{
      {read}
      %unset = arith.cmpi eq, %flag, %zero : i32
      scf.condition(%unset)
    }} do {{
      scf.yield
    }}"""


READS = [
    "%flag = tt.atomic_cas acq_rel, gpu, %b, %one, %one : (!tt.ptr<i32>, i32, i32) -> i32",
    "%flag = tt.atomic_load acquire, gpu, %b : (!tt.ptr<i32>) -> i32",
    "%flag = tt.load %b : !tt.ptr<i32>",
]
POLL = "%seen = tt.atomic_poll acquire, gpu, %b, %one{} : !tt.ptr<i32>, i32 -> i1"


@pytest.mark.parametrize("wait", [*map(waiting_for, READS), POLL.format("")])
def test_programs_wait_for_a_later_one_and_say_so_if_there_is_none(wait):
    body = f"""%two = arith.constant 2 : i32
    %last = arith.cmpi eq, %id, %two : i32
    tt.atomic_store release, gpu, %b, %one, %last : !tt.ptr<i32>
    {wait}
    tt.store %own, %one : !tt.ptr<i32>"""
    assert run(body, grid=(3,))[0] == [1, 1, 1, 0]
    with pytest.raises(HangError, match=r"never ends.*on line 9"):
        run(body, grid=(2,))


def test_a_poll_with_a_time_limit_gives_up():
    body = (
        POLL.format(" timeout %n") + "\n%r = arith.extui %seen : i1 to i32\ntt.store %own, %r : !tt.ptr<i32>"
    )
    assert run(body, a=[7, 7], grid=(2,))[0] == [0, 0]
    assert run(body, a=[7, 7], b=[1], grid=(2,))[0] == [1, 1]


def test_a_loop_that_changes_nothing_names_its_program():
    body = """%start = tt.load %own : !tt.ptr<i32>
    %end = scf.while (%x = %start) : (i32) -> i32 {
      %more = arith.cmpi ne, %x, %one : i32
      scf.condition(%more) %x : i32
    } do {
    ^bb0(%y: i32):
      %half = arith.shrsi %y, %one : i32
      scf.yield %half : i32
    }"""
    run(body, a=[8, 2**30, 1], grid=(3,))
    with pytest.raises(HangError, match=r"line 7.*program \(2, 0, 0\)"):
        run(body, a=[8, 2**30, 0], grid=(3,))


def test_a_loop_of_branches_runs_each_program_as_often_as_it_asks():
    body = """cf.br ^test(%zero, %zero : i32, i32)
    ^test(%i: i32, %sum: i32):
    %more = arith.cmpi sle, %i, %id : i32
    cf.cond_br %more, ^pass, ^done
    ^pass:
    %next = arith.addi %i, %one : i32
    %total = arith.addi %sum, %i : i32
    cf.br ^test(%next, %total : i32, i32)
    ^done:
    tt.store %own, %sum : !tt.ptr<i32>"""
    assert run(body, grid=(4,))[0] == [0, 1, 3, 6]


@pytest.mark.parametrize(("number", "result"), [(1, 3), (4, 5), (6, -4), (7, 1), (8, 2), (10, 1), (15, -7)])
def test_the_numbered_reductions_of_triton_2_0(number, result):
    body = f"""{FOUR}%v = tt.load %four : {POINTERS}
    %r = tt.reduce %v {{axis = 0 : i32, redOp = {number} : i32}} : tensor<4xi32> -> i32
    tt.store %b, %r : !tt.ptr<i32>"""
    assert run(body, a=[1, -4, 5, 1])[1] == [result]


def test_prints_look_as_on_a_gpu_and_are_bounded():
    body = f"""{FOUR}%v = tt.load %four : {POINTERS}
    %f = arith.constant -1.5 : f32
    tt.print " v: " {{hex = false, isSigned = array<i32: 0, 1>}} : %v, %f : tensor<4xi32>, f32
    tt.print " h: " {{hex = true, isSigned = array<i32: 1>}} : %id : i32"""
    printed = run(body, a=[-1, 2, 3, 4], grid=(2,), programs=[1])[2].printed
    assert printed[0] == "pid (1, 0, 0) idx (0) v: (operand 0) 4294967295"
    assert printed[4:] == [
        "pid (1, 0, 0) idx () v: (operand 1) -1.500000",
        "pid (1, 0, 0) idx () h: 0x00000001",
    ]
    assert run(body, grid=(9000,))[2].printed[1000:] == ["Only the first 1,000 lines are kept."]


def divergent(listener, **options):
    case = RECORDED["divergent"]
    buffers = [Buffer("", contents(each, "before")) for each in case["buffers"]]
    return interpret(parse_mlir(case["ttir"]), case["grid"], buffers, [listener], **options)


class Trace(Listener):
    def __init__(self):
        self.steps = {}

    def after_op(self, frame, op, operands, results):
        where = op.line, [(loop.line, number) for loop, number in frame.passes], len(frame.calls)
        for row, program in enumerate(frame.programs.tolist()):
            pairs = zip(results, op.results, strict=True)
            values = [frame.full(array, value.type)[row].tolist() for array, value in pairs]
            self.steps.setdefault(program, []).append((where, values))


def test_a_program_is_heard_the_same_in_company_as_alone():
    together, alone = Trace(), Trace()
    divergent(together)
    divergent(alone, batch=1)
    assert len({len(steps) for steps in alone.steps.values()}) > 10
    assert together.steps == alone.steps


class Twins(Listener):
    """Shadows some integers with themselves, so a shadow that went astray differs from its value."""

    compared = 0

    def after_op(self, frame, op, operands, results):
        for value, array in zip(op.results, results, strict=True):
            if op.kind in ("arith.addi", "arith.subi"):
                frame.set_shadow(value, "twin", array)
            elif (twin := frame.shadow(value, "twin")) is not None:
                assert ((twin == 0) | (twin == array)).all()
                self.compared += np.count_nonzero(twin)


def test_a_shadow_goes_with_its_value_through_loops_branches_and_calls():
    together, alone = Twins(), Twins()
    divergent(together)
    divergent(alone, batch=1)
    assert together.compared >= alone.compared > 100


def test_a_listener_can_stop_the_run():
    class Impatient(Listener):
        def before_op(self, frame, op, operands):
            if op.has("store") and frame.programs[0] == 2:
                raise StopRun

    a, _, outcome = run("tt.store %own, %one : !tt.ptr<i32>", grid=(4,), batch=1, listeners=[Impatient()])
    assert (a, outcome.stopped) == ([1, 1, 0, 0], True)


def test_memory_grows_neither_with_the_grid_nor_with_the_ops():
    tile = "tensor<4096xi32>"
    body = f"%v0 = tt.splat %id : i32 -> {tile}\n"
    body += f"%r = tt.make_range {{end = 4096 : i32, start = 0 : i32}} : {tile}\n"
    body += "".join(f"%v{at + 1} = arith.addi %v{at}, %r : {tile}\n" for at in range(100))
    tracemalloc.start()
    run(body, grid=(1024,))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 << 20  # one value of all programs has 16 MiB, and all values of one batch 50


def test_the_add_of_triton_2_0():
    [path] = (FIXTURES / "dumps/2.0-sm_80-add").rglob("*.ttir")
    x, out = np.arange(3000, dtype=np.float32), np.zeros(3000, np.float32)
    interpret(
        parse_mlir(path.read_text()), (8,), [Buffer("x", x), Buffer("y", x * 2), Buffer("out", out), 2500]
    )
    assert (out == np.where(x < 2500, x * 3, 0)).all()
