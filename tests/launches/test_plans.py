"""Launch plans through REST and the command. None of this needs a GPU."""

import json

import numpy as np
import pytest

from app.running.devices import list_gpus
from tests.support import FIXTURES

DUMPS = FIXTURES / "dumps"
without_gpu = pytest.mark.skipif(bool(list_gpus()), reason="This machine has a GPU")


def sizes(plan):
    return [buffer["bytes"] for buffer in plan["buffers"].values()]


def stage_file(dump, stage):
    return next((DUMPS / dump).glob(f"*.{stage}"))


@pytest.mark.parametrize("dump", ["2.0-sm_80-add", "2.2-sm_90-add", "3.9-gfx942-add", "3.9-sm_90-dump-add"])
@pytest.mark.parametrize("stage", ["ttir", "ttgir"])
def test_a_size_gives_the_grid_and_the_buffers(api, dump, stage):
    kernel = api.kernel(stage_file(dump, stage))
    [name] = api.plan(kernel)["scalars"]
    plan = api.plan(kernel, scalars={name: 100_000})
    assert (plan["grid"], sizes(plan)) == ([98], [400_000] * 3)
    assert [buffer["role"] for buffer in plan["buffers"].values()] == ["input", "input", "output"]
    assert (plan["origins"][name]["basis"], plan["grid_origin"]["basis"]) == ("user", "derived")


def test_a_grid_gives_the_size(api):
    plan = api.plan(api.kernel("3.9-sm_80-add"), grid=[7])
    assert (plan["scalars"], sizes(plan)) == ({"n": 7168}, [28672] * 3)


def test_a_mask_in_the_middle_of_a_huge_grid_is_found(api):
    plan = api.plan(api.kernel("3.9-sm_80-add"), grid=[2_000_000], scalars={"n": 777_777_776})
    assert sizes(plan) == [4 * 777_777_776] * 3


def test_an_offset_that_overflows_is_noted(api):
    plan = api.plan(api.kernel("3.9-sm_80-transpose"), grid=[4096, 1], scalars={"width": 1 << 15})
    assert "overflows 32 bits" in plan["notes"][0]


@pytest.mark.parametrize("dump", ["2.2-sm_90-matmul", "3.9-sm_80-matmul"])
@pytest.mark.parametrize("stage", ["ttir", "ttgir"])
def test_a_matmuls_sizes_and_strides_fit_each_other(api, dump, stage):
    """The TTGIR loads through a pipeline, whose masks keep the last copies from running ahead."""
    kernel = api.kernel(stage_file(dump, stage))
    _, depth = api.plan(kernel)["scalars"]
    plan = api.plan(kernel, grid=[3, 5], scalars={depth: 65536})
    assert list(plan["scalars"].values()) == [320, 65536]
    assert sizes(plan) == [2 * 192 * 65536, 2 * 65536 * 320, 2 * 192 * 320]


def test_a_given_stride_bounds_the_grid(api):
    assert api.plan(api.kernel("3.9-sm_80-matmul"), scalars={"N": 448})["grid"][1] == 7


def test_a_row_kernel_fills_its_tile_and_the_gpu(api):
    kernel = api.kernel("2.3-sm_80-softmax")
    plan = api.plan(kernel)
    assert (plan["grid"], list(plan["scalars"].values())) == ([8192], [512, 512])
    assert list(api.plan(kernel, scalars={list(plan["scalars"])[1]: 208})["scalars"].values()) == [208, 208]


def test_locks_start_at_zero_and_an_address_from_inline_assembly_is_a_guess(api):
    plan = api.plan(api.kernel("3.9-sm_80-control"))
    assert (plan["buffers"]["lock_ptr"]["fill"], plan["buffers"]["lock_ptr"]["bytes"]) == ("zeros", 4)
    assert plan["buffers"]["bins_ptr"]["reach"] is None
    assert "elementwise_inline_asm" in plan["origins"]["bins_ptr"]["text"]


def test_a_plan_can_be_sent_back_as_it_is(api):
    kernel = api.kernel("3.9-sm_80-noinline")
    plan = api.plan(kernel)
    again = api.plan(kernel, **plan)
    assert (again["grid"], again["scalars"], sizes(again)) == (plan["grid"], plan["scalars"], sizes(plan))
    assert plan["buffers"]["w_ptr"]["role"] == "in-place"


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"scalars": {"n": 1000}}, "multiple of 16"),
        ({"scalars": {"n": 16.5}}, "n is an integer"),
        ({"scalars": {"n": 1 << 40}}, "cannot hold"),
        ({"scalars": {"BLOCK": 16}}, "no scalar named 'BLOCK'. It has: n."),
        ({"buffers": {"n": {}}}, "no buffer named 'n'"),
        ({"buffers": {"x_ptr": {"low": 2, "high": 1}}}, "range for x_ptr is empty"),
        ({"buffers": {"x_ptr": {"dtype": "float16"}}}, "not as wide"),
        ({"buffers": {"x_ptr": {"fill": "file"}}}, "names none"),
        ({"grid": [1, 70000]}, "at most 65,535"),
        ({"grid": [0]}, "grid"),
        ({"recorded_launch": 0}, "no recorded launch 0"),
    ],
)
def test_bad_overrides_name_their_cause(api, body, said):
    reply = api.post(api.kernel("3.9-sm_80-add"), "launch-plan", **body)
    assert (reply.status_code, said in reply.json()["detail"]) == (422, True), reply.text


def test_damaged_ir_gives_a_guess_and_not_a_crash(api):
    text = stage_file("3.9-sm_80-transpose", "ttir").read_text()
    plan = api.plan(
        api.kernel(text.replace("axis = 1 ", f"axis = {10**23} ").replace("arith.muli", "my.mul"))
    )
    assert "my.mul" in plan["origins"]["src_ptr"]["text"]


def test_a_loop_of_branches_asks_for_sizes(api):
    kernel = api.kernel("""module {
tt.func public @count(%out: !tt.ptr<i32>, %n: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  cf.br ^bb1(%zero : i32)
^bb1(%i: i32):
  %more = arith.cmpi slt, %i, %n : i32
  %next = arith.addi %i, %one : i32
  cf.cond_br %more, ^bb1(%next : i32), ^bb2
^bb2:
  tt.store %out, %i : !tt.ptr<i32>
  tt.return
}
}""")
    assert "Give the TTIR, or a size for out." in api.plan(kernel)["needs"][0]
    assert api.plan(kernel, buffers={"out": {"bytes": 4}})["needs"] == []


def test_ptx_alone_tells_uses_and_asks_for_sizes(api):
    kernel = api.kernel(stage_file("3.6-sm_90-layer_norm", "ptx"))
    plan = api.plan(kernel)
    assert [(each["kind"], each["dtype"]) for each in plan["arguments"]] == [
        *[("pointer", "float16")] * 4,
        ("scalar", "int32"),
        ("scalar", "float32"),
    ]
    assert [buffer["role"] for buffer in plan["buffers"].values()] == ["input"] * 3 + ["output"]
    assert plan["grid"] is None
    assert "Give a value for arg4, arg5." in api.post(kernel, "runs").json()["detail"]


def test_a_file_settles_its_buffers_size_and_range(api):
    kernel = api.kernel("3.9-sm_80-control")
    given = api.send(kernel, np.arange(-3, 29).reshape(4, 8))
    plan = api.plan(kernel, scalars={"n": 64}, buffers={"x_ptr": given})
    buffer = plan["buffers"]["x_ptr"]
    assert (buffer["bytes"], buffer["shape"], buffer["low"], buffer["high"]) == (128, [4, 8], -3, 28)
    assert "x_ptr has 128 bytes, but the kernel can reach 256." in plan["notes"]
    assert "The assert at control_flow.py:10 may fail with these values." in plan["notes"]
    refused = api.post(kernel, "launch-plan", buffers={"x_ptr": api.send(kernel, np.array([0.5]))})
    assert "do not fit" in refused.json()["detail"]


@pytest.mark.parametrize(
    "header", ["'descr': '|O', 'shape': (1,)", f"'descr': '<f4', 'shape': ({1 << 40},)", "'descr': ((("]
)
def test_a_bad_npy_file_is_refused(api, header):
    text = f"{{{header}, 'fortran_order': False}}\n".encode()
    content = b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text + bytes(8)
    reply = api.client.post(f"/api/v1/kernels/{api.kernel('3.9-sm_80-add')}/inputs", content=content)
    assert (reply.status_code, ".npy" in reply.json()["detail"]) == (422, True)


def test_an_amd_kernel_has_a_plan_and_does_not_run(api):
    kernel = api.kernel("3.9-gfx942-layer_norm")
    assert "gfx942" in api.plan(kernel)["cannot_run"]
    assert api.post(kernel, "runs").status_code == 409


def test_kernels_with_other_arguments_cannot_be_compared(api):
    reply = api.post(api.kernel("3.9-sm_80-add"), "runs", against=api.kernel("3.9-sm_80-matmul"))
    assert "take different arguments" in reply.json()["detail"]


@without_gpu
def test_with_no_gpu_the_plan_is_still_given(api, tritonscope):
    reply = api.post(api.kernel("3.9-sm_80-add"), "runs")
    assert (reply.status_code, "no NVIDIA GPU" in reply.json()["detail"]) == (409, True)
    done = tritonscope("run", DUMPS / "3.9-sm_80-add", "--arg", "n=2048")
    assert (done.returncode, "no NVIDIA GPU" in done.stderr) == (3, True)
    assert "8,192 B of float32, output" in done.stdout


def test_the_command_prints_a_plan(tritonscope):
    flags = [
        "--kernel",
        "3.9-sm_80-transpose",
        "--grid",
        "2,3",
        "--range",
        "src_ptr=-1:1",
        "--plan",
        "--json",
    ]
    plan = json.loads(tritonscope("run", DUMPS, *flags).stdout)
    assert (plan["scalars"], plan["buffers"]["src_ptr"]["low"]) == ({"height": 64, "width": 96}, -1)
    several = tritonscope("run", DUMPS, "--kernel", "80-layer_norm")
    assert (several.returncode, "holds 2 such kernels" in several.stderr) == (2, True)


@pytest.mark.triton
class TestFeatures:
    def test_an_early_return_bounds_the_grid(self, api, builds):
        plan = api.plan(api.kernel(builds["early-return"]), scalars={"rows": 48})
        assert (plan["grid"], sizes(plan)) == ([48], [48 * 512] * 2)

    def test_a_persistent_kernel_covers_all_with_few_programs(self, api, builds):
        plan = api.plan(api.kernel(builds["persistent"]), scalars={"n": 100_000_016})
        assert (plan["grid"], sizes(plan)) == ([512], [400_000_064] * 2)

    def test_indices_stay_within_the_assert_or_a_smaller_table(self, api, builds):
        kernel = api.kernel(builds["gather"])
        buffers = api.plan(kernel)["buffers"]
        assert (buffers["ids"]["low"], buffers["ids"]["high"], buffers["table"]["bytes"]) == (
            0,
            776,
            777 * 256,
        )
        assert api.plan(kernel, buffers={"table": {"bytes": 100 * 256}})["buffers"]["ids"]["high"] == 99

    @pytest.mark.parametrize("stage", ["ttir", "ttgir"])
    def test_a_split_sum_gets_one_program_for_each_slice(self, api, builds, stage):
        kernel = api.kernel(next(builds["split-sum"].glob(f"*/*.{stage}")))
        assert api.plan(kernel, scalars={"K": 4096})["grid"][1] == 4

    def test_an_unmasked_axis_ends_where_the_next_head_begins(self, api, builds):
        scalars = {"stride_batch": 16 * 1024, "stride_head": 1024, "heads": 16}
        assert api.plan(api.kernel(builds["by-head"]), scalars=scalars)["grid"][0] == 8

    def test_a_stride_steps_over_all_heads_when_the_last_batch_is_partial(self, api, builds):
        scalars = api.plan(api.kernel(builds["by-head"]), grid=[8, 24], scalars={"heads": 16})["scalars"]
        assert (scalars["stride_head"], scalars["stride_batch"]) == (1024, 16 * 1024)

    def test_a_page_tables_rows_hold_the_longest_sequence(self, api, builds):
        plan = api.plan(api.kernel(builds["paged"]))
        assert (plan["buffers"]["lengths"]["high"], plan["scalars"]["stride_table"]) == (63, 32)

    @pytest.mark.parametrize(
        ("build", "longest", "entries"),
        [("paged", 4000, 2000), ("paged", 20, 16), ("masked-pages", 2048, 128)],
    )
    def test_a_page_tables_rows_follow_the_given_lengths(self, api, builds, build, longest, entries):
        lengths = {"low": 1, "high": longest}
        plan = api.plan(api.kernel(builds[build]), grid=[8], buffers={"lengths": lengths})
        assert plan["scalars"]["stride_table"] == entries

    def test_strides_under_a_quotient(self, api, builds):
        """One multiplies a loaded index // 4, and the other a counter that takes 16 passes to step."""
        plan = api.plan(api.kernel(builds["routed"]), grid=[8], scalars={"K": 8192})
        assert (plan["scalars"]["stride_x"], plan["scalars"]["stride_scales"]) == (8192, 32)

    def test_room_is_left_below_a_pointer(self, api, builds):
        plan = api.plan(api.kernel(builds["shifted"]), scalars={"n": 160})
        assert (plan["buffers"]["x"]["bytes_before"], sizes(plan)) == (256, [4 * 156, 4 * 159])

    def test_a_table_of_pointers_is_said_to_be_needed(self, api, builds):
        assert "loaded from table" in api.plan(api.kernel(builds["pointer-table"]))["needs"][0]

    def test_the_shapes_of_descriptors_follow_the_grid_together(self, api, builds):
        scalars = api.plan(api.kernel(builds["host-descriptors"]), grid=[64, 1])["scalars"]
        assert [scalars[f"{name}.shape.0"] for name in "abc"] == [8192, 128, 8192]

    @pytest.mark.parametrize("build", ["host-descriptors", "device-descriptors", "warp-specialized"])
    @pytest.mark.parametrize("stage", ["ttir", "ttgir"])
    def test_descriptors(self, api, builds, build, stage):
        plan = api.plan(api.kernel(next(builds[build].glob(f"*/*.{stage}"))), grid=[2, 4])
        tile = 64 if build == "device-descriptors" else 128
        assert sizes(plan) == [2 * 2 * tile * 2048, 2 * 4 * tile * 2048, 2 * 8 * tile * tile]


@pytest.mark.parametrize(
    ("name", "scalars", "expected"),
    [
        ("snapshot", {"n": 1008}, [4032, 4032]),
        ("publish", {"n": 1024}, [4096, 4096, 32]),
        ("gfx1250-double_tiles", {"M": 96, "N": 128}, [24576, 24576]),
    ],
)
def test_atomic_loads_and_stores_and_amds_tile_copies_size_their_buffers(api, name, scalars, expected):
    plan = api.plan(api.kernel(FIXTURES / f"ops/{name}.ttgir"), scalars=scalars)
    assert sizes(plan) == expected
