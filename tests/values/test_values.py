"""Values over REST, against NumPy."""

import ml_dtypes
import numpy as np
import pytest

import tritonscope
from app.core.errors import NotFoundError
from tests.values.looking import Looker, numbers, place_of

X = np.random.default_rng(0).uniform(1, 9, (24, 40)).astype(np.float32)
PADDED = np.pad(X, ((0, 0), (0, 8)), constant_values=1).reshape(3, 8, 3, 16)  # program, row, pass, column


def test_expressions_hold_what_numpy_computes_in_each_program_and_pass(api, compiled):
    looker = Looker(api, compiled["root_sums"], [3], x_ptr=X, cols=40)
    sums = np.cumsum(np.sqrt(PADDED) * 2, axis=2)
    for stage, program, number in [("ttir", 0, 0), ("ttir", 2, 1), ("ttgir", 1, 2), ("ttgir", 1, 0)]:
        tile = PADDED[program, :, number]
        expected = {
            "tl.load(x_ptr + rows": tile,
            "tl.|sqrt": np.sqrt(tile),
            "acc |+= tl.sqrt": sums[program, :, number],
        }
        for text, values in expected.items():
            reply = looker.see(text, program, [number], stage)
            np.testing.assert_allclose(numbers(reply), values, rtol=1e-6)
            assert (reply["layout"] is not None) == (stage == "ttgir")
    total = looker.see("tl.sum(acc", 2, stage=looker.run["stage"])
    assert numbers(total).tolist() == api.output(looker.run, "out_ptr")[16:24].tolist()
    assert numbers(looker.see("tl.argmax", 1), int).tolist() == sums[1, :, 2].argmax(axis=1).tolist()
    assert looker.choice("tl.store(out_ptr + rows")["name"] == looker.choice("tl.sum(acc")["name"]

    last = looker.see("tl.load(x_ptr + rows", 1, [2])
    assert last["tensor"]["masked"] == [row * 16 + column for row in range(8) for column in range(8, 16)]
    assert np.float32(last["tensor"]["minimum"]) == X[8:16, 32:].min()
    assert [(each["number"], each["count"], each["counter"]) for each in last["loops"]] == [
        (2, 3, "%start = 32")
    ]
    pointers = looker.see("rows[:, None] * cols |+ at", 2, [2])["tensor"]
    assert pointers["elements"][:2] == ["x_ptr+672", "x_ptr+673"]
    assert pointers["outside"] == list(range(120, 128))

    loop = [each for each in looker.offered("for start in")["choices"] if each["role"] == "argument"]
    assert numbers(looker.see(loop[0], 0, [2]), int) == 32
    np.testing.assert_allclose(numbers(looker.see(loop[1], 1, [2])), sums[1, :, 1], rtol=1e-6)
    assert numbers(looker.see("out_ptr, |cols,"), int) == 40
    assert looker.see("root_sums(x_ptr, |out_ptr")["tensor"]["elements"] == ["out_ptr+0"]
    dropped = looker.offered("acc |- 7")
    assert "the run never computed it" in dropped["note"]
    np.testing.assert_allclose(numbers(looker.see(dropped["choices"][0], 1)), sums[1, :, 2] - 7, rtol=1e-5)
    assert looker.offered("ROWS: tl.constexpr, COLS")["choices"][0]["op"] == "tt.func"
    assert "No op comes from here" in looker.offered("import os")["note"]


def test_nested_loops_branches_and_calls(api, compiled):
    looker = Looker(api, compiled["nested"], [4, 2], count=4)
    term = "10 * outer |+ inner"
    reply = looker.see(term, [2, 1], [3, 4])
    assert numbers(reply, int) == 134
    assert [(each["number"], each["count"]) for each in reply["loops"]] == [(3, 4), (4, 5)]
    assert [each["number"] for each in looker.see(term)["loops"]] == [1, 0]  # the first passes that have it

    assert numbers(looker.see("outer |% 3", 1, [1]), int) == 1  # and not the `if` that has its location

    paths = looker.see("term |* step")["call_paths"]
    assert len(paths) == 2
    assert numbers(looker.see("term |* step", 2, [3, 2], call=paths[0]), int) == 4
    assert numbers(looker.see("term |* step", 2, [3], call=paths[1]), int) == 12

    def why(text, program, passes=()):
        reply = looker.see(text, program, passes)
        assert reply["tensor"] is None
        return reply["missing"]

    assert "There is no pass 5" in why(term, [2, 1], [3, 5])
    assert "makes 5 passes" in why(term, [2, 1], [3, 5])
    assert "makes no pass" in why(term, 0, [0])
    assert "goes the other way" in why("total |* 3", 1, [1])
    assert "returns" in why(term, 3)
    assert "There is no program (0, 2, 0)" in why(term, [0, 2])
    assert looker.see("total |* 3", 1, [1])["first_computed"] == [2]
    assert numbers(looker.see("total |* 3", [1, 1]), int) == api.output(looker.run, "out_ptr")[19]


@pytest.mark.parametrize("build", ["locked", "tickets"])
def test_a_program_sees_what_the_others_wrote_before_it(api, compiled, build):
    x, zero = X[:6, :8].copy(), np.zeros(1, np.int32)
    buffers = {
        "x_ptr": x,
        "total_ptr": np.zeros(8, np.float32),
        "lock_ptr": zero,
        "ticket_ptr": zero.repeat(2),
    }
    looker = Looker(api, compiled[build], [6], **buffers)
    tickets = api.output(looker.run, "seen_ptr")
    assert sorted(tickets) == list(range(6))
    assert numbers(looker.see("tl.atomic_xor", 3), int) == 1  # which the kernel itself does not use
    for program in (4, 0, 5, 4):
        assert numbers(looker.see("tl.atomic_add", program), int) == tickets[program]
        assert numbers(looker.see("tl.load(own) |* 2", program)).tolist() == (x[program] * 2).tolist()
        if build == "locked":
            earlier = (x * 2)[tickets < tickets[program]].sum(axis=0)
            np.testing.assert_allclose(numbers(looker.see("tl.load(total_ptr", program)), earlier, rtol=1e-6)


def test_each_kind_of_element_comes_through_exactly(api, compiled):
    big = (2**63 - 1 - np.arange(64) * 2**58).astype(np.int64)
    half = np.array([65504, np.nan, -np.inf, -0.0, 0.1, 3, 5, 6], np.float16)
    looker = Looker(api, compiled["kinds"], [1], big_ptr=big, half_ptr=half, count=6)
    cube = looker.see("big_ptr + cube) |- 1")
    assert numbers(cube, np.int64).tolist() == (big - 1).reshape(2, 4, 8).tolist()
    assert cube["tensor"]["maximum"] == "9223372036854775806"

    loaded = looker.see("tl.load(half_ptr")["tensor"]
    assert loaded["elements"] == ["65504.0", "nan", "-inf", "-0.0", "0.099975586", "3.0", "?", "?"]
    assert [loaded[each] for each in ("nan", "infinite", "masked", "undefined")] == [[1], [2], [6, 7], [6, 7]]
    brain = looker.see("half.to(tl.bfloat16)")["tensor"]
    assert (
        np.array(brain["elements"][3:6], np.float32).tolist() == half[3:6].astype(ml_dtypes.bfloat16).tolist()
    )
    assert (brain["masked"], brain["undefined"]) == ([], [6, 7])
    small = looker.see("tl.store(small_ptr")["tensor"]
    assert (small["elements"][0], small["elements"][4], small["masked"]) == ("448.0", "0.1015625", [6, 7])
    mask = looker.see("half_ptr + lanes, mask=lanes |< count")["tensor"]
    assert mask["elements"] == ["true"] * 6 + ["false"] * 2

    line = cube["choice"]["place"]["line"]
    for query, status, cause in [
        ({"stage": "ttir", "line": 9999}, 404, "There is no line 9999"),
        ({"stage": "ttir", "line": 1}, 404, "has no value"),
        ({"stage": "ttir", "line": line, "name": "%nothing"}, 404, "It has: %"),
        ({"stage": "ttir", "line": line, "program": -1}, 422, "program"),
        ({"stage": "ptx", "line": line}, 422, "stage"),
    ]:
        reply = looker.get(**query)
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text


def test_shared_memory_shows_what_was_copied_there_and_nothing_else(api, compiled):
    a, b = np.split(np.arange(2 * 32 * 96).astype(np.float16).reshape(64, 96) / 1024, 2)
    looker = Looker(api, compiled["product"], [1], a_ptr=a, b_ptr=b, depth=96)
    choices = [
        each for each in looker.offered("tl.load(a_ptr")["choices"] if each["place"]["stage"] == "ttgir"
    ]
    ring = next(each for each in choices if each["op"] == "ttg.local_alloc")
    assert set(looker.see(ring)["tensor"]["elements"]) == {"?"}
    in_loop = (looker.see(each, 0, [1]) for each in choices if each["op"] == "ttg.local_load")
    assert numbers(next(each for each in in_loop if each["loops"])).tolist() == a[:, 32:64].tolist()
    slot = next(each for each in choices if each["op"] == "ttg.memdesc_index")
    assert looker.see(slot)["layout"]["space"] == "shared"
    assert "includes its accumulator" in looker.offered("tl.dot(left")["note"]


def test_the_python_api_gives_a_masked_array(compiled, tmp_path):
    [kernel] = tritonscope.load(compiled["root_sums"])
    np.save(tmp_path / "x.npy", X)
    run = kernel.run(device="cpu", grid=3, args={"cols": 40}, inputs={"x_ptr": tmp_path / "x.npy"})
    line, _ = place_of("tile = tl.load")
    tile = kernel.value(run, line, program=1, passes=2)
    assert tile.compressed().tolist() == X[8:16, 32:].ravel().tolist()
    with pytest.raises(NotFoundError, match="There is no pass 3"):
        kernel.value(run, line, passes=3)


def test_descriptors_and_barriers_are_not_taken_for_numbers(api, compiled):
    looker = Looker(api, compiled["described"], [1], x_ptr=X, height=24)
    assert "shape = [24, 40]\nstrides = [40, 1]" in looker.see("tl.make_tensor_descriptor")["description"]
    assert "tensor map" in looker.see("tl.make_tensor_descriptor", stage="ttgir")["description"]
    corner = looker.see("source.load")
    assert numbers(corner)[:4, :8].tolist() == X[20:, 32:].tolist()
    assert len(corner["tensor"]["masked"]) == 8 * 16 - 4 * 8
    text = api.client.get(f"/api/v1/kernels/{looker.kernel}/stages/ttgir/text").text
    wait = text[: text.index("ttng.wait_barrier")].count("\n") + 1
    assert "Barrier" in looker.get(stage="ttgir", line=wait).json()["description"]


DOUBLE = """
import triton
import triton.language as tl


@triton.jit
def double(src, dst, n):
    i = tl.arange(0, 64)
    x = tl.load(src + i, i < n)
    y = x + x
    tl.store(dst + i, y, i < n)
"""


@pytest.mark.triton
def test_what_an_amd_buffer_load_masks_off_is_undefined_further_on(tmp_path):
    (tmp_path / "double.py").write_text(DOUBLE)
    [kernel] = tritonscope.load(tmp_path / "double.py")
    kernel = kernel.compile(target="gfx942", signature={"src": "*fp32:16:small", "n": "i32"})
    lines = kernel.text("ttgir").split("\n")
    assert any("buffer_load" in line for line in lines)
    [sum_line] = (number for number, line in enumerate(lines, 1) if "arith.addf" in line)
    run = kernel.run(device="cpu", args={"n": 40})
    assert kernel.value(run, sum_line, stage="ttgir").count() == 40
