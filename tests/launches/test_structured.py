"""Plans for kernels whose work depends on counts, offsets, lengths and tables in memory."""

import numpy as np
import pytest

from app.launches import BufferPlan
from app.running.arrays import generate

pytestmark = pytest.mark.triton


@pytest.fixture
def plan_of(api, structured):
    return lambda name, **overrides: api.plan(api.kernel(structured[name]), **overrides)


def contents(plan, *names):
    return [generate(name, BufferPlan(**plan["buffers"][name]), plan["seed"]) for name in names]


def size(plan, name):
    return plan["buffers"][name]["bytes"]


def test_every_program_of_a_mixture_of_experts_has_tokens_and_an_expert(plan_of):
    plan = plan_of("experts")
    tokens, experts, [count] = contents(plan, "token_ids", "expert_ids", "padded_count")
    n, k = plan["scalars"]["N"], plan["scalars"]["K"]
    assert count == plan["scalars"]["EM"] == plan["scalars"]["valid"] == 64 * len(experts)
    assert plan["grid"] == [count // 64 * n // 64]
    assert sorted(tokens) == list(range(count))
    assert len(set(experts)) >= 8
    assert size(plan, "b") == (plan["buffers"]["expert_ids"]["high"] + 1) * n * k * 2
    assert (size(plan, "a"), size(plan, "c")) == (count // 2 * k * 2, count * n * 2)


def test_a_count_stays_within_the_room_that_was_given(plan_of):
    plan = plan_of("experts", scalars={"EM": 640, "N": 128})
    assert (contents(plan, "padded_count")[0].tolist(), plan["grid"]) == ([640], [20])


def test_a_count_follows_the_grid(plan_of):
    plan = plan_of("counted", grid=[7])
    assert (contents(plan, "count")[0].tolist(), size(plan, "out")) == ([7 * 256], 7 * 1024)


def test_each_sequence_has_pages_of_its_own(plan_of):
    plan = plan_of("paged_decode", grid=[8, 4])
    table, lengths = contents(plan, "table", "lengths")
    assert lengths.tolist() == [256] * 8
    assert (plan["scalars"]["stride_table"], sorted(table)) == (16, list(range(8 * 16)))
    assert size(plan, "keys") == 8 * 256 * 4 * 64 * 2


def test_offsets_give_each_block_of_each_sequence_a_program(plan_of):
    plan = plan_of("varlen_attention")
    blocks, sequences, heads = plan["grid"]
    [offsets] = contents(plan, "cu_seqlens")
    assert offsets.tolist() == [64 * blocks * each for each in range(sequences + 1)]
    assert size(plan, "out") == offsets[-1] * heads * 64 * 2


def test_offsets_follow_a_grid_and_fit_the_buffers_that_were_given(plan_of):
    assert contents(plan_of("varlen_attention", grid=[10, 2, 1]), "cu_seqlens")[0].tolist() == [0, 640, 1280]
    plan = plan_of("spmv", grid=[4], buffers={"weights": {"bytes": 4 * 64}, "x": {"bytes": 4 * 10}})
    starts, columns = contents(plan, "row_starts", "columns")
    assert (starts.tolist(), plan["buffers"]["columns"]["high"], len(columns)) == ([0, 16, 32, 48, 64], 9, 64)


@pytest.mark.parametrize(
    ("name", "starts", "data"),
    [
        ("embedding_bag", "offsets", "ids"),
        ("starts_and_ends", "starts", "x"),
        ("starts_and_lengths", "starts", "x"),
    ],
)
def test_segments_lie_end_to_end(plan_of, name, starts, data):
    plan = plan_of(name)
    [segments] = plan["grid"]
    firsts, values = contents(plan, starts, data)
    length = len(values) // segments
    assert min(segments, length) >= 64
    assert np.array_equal(firsts[:segments], np.arange(segments) * length)
    if "ends" in plan["buffers"]:
        assert np.array_equal(*contents(plan, "ends"), firsts + length)


def test_stores_go_to_different_slots_while_there_are_enough(plan_of):
    assert sorted(*contents(plan_of("write_cache", grid=[40]), "slots")) == list(range(40))
    plan = plan_of("write_cache", grid=[40], buffers={"cache": {"bytes": 32 * 256}})
    assert contents(plan, "slots")[0].tolist() == [*range(32), *range(8)]


def test_lists_of_blocks_repeat_to_stay_inside_given_buffers(plan_of):
    plan = plan_of("block_sparse", grid=[8, 4], buffers={"x": {"bytes": 4 * 4096}, "blocks": {"bytes": 256}})
    counts, blocks = contents(plan, "counts", "blocks")
    assert (counts.tolist(), blocks.tolist()) == ([7] * 8, [*range(8)] * 8)
    assert plan["buffers"]["x"]["reach"] <= 4 * 4096


def test_a_gathers_stride_steps_over_a_row(plan_of):
    rows, columns = plan_of("gather_rows"), plan_of("gather_columns")
    assert (rows["scalars"], size(rows, "table")) == ({"row_stride": 128}, 1024 * 512)
    assert (columns["scalars"], columns["buffers"]["ids"]["high"]) == ({"stride_x": 1024}, 1023)


def test_nested_loops_are_short_enough_to_fit(plan_of):
    plan = plan_of("conv3d")
    assert [plan["scalars"][name] for name in ("C", "KD", "KH", "KW")] == [3] * 4
    assert (plan["grid"], plan["notes"], size(plan, "w")) == ([8192], [], 4 * 81)
    assert size(plan, "x") < 512 << 20


def test_a_plan_that_cannot_fit_is_not_said_to(plan_of):
    plan = plan_of("embedding_bag", scalars={"stride_row": 1 << 20}, buffers={"ids": {"low": 0, "high": 999}})
    assert size(plan, "table") > 512 << 20
    assert "The launch was made smaller, but its buffers still take more than 512 MiB." in plan["notes"]
    assert not any("within" in note for note in plan["notes"])


def test_a_proposal_that_stores_nothing_asks_for_data(api, structured):
    kernel = api.kernel(structured["tagged"])
    assert "nothing is stored. Give a file or a range for tags." in api.post(kernel, "runs").json()["detail"]
    plan = api.plan(kernel, grid=[2], buffers={"tags": api.send(kernel, np.array([123456, 0]))})
    assert (plan["needs"], size(plan, "out")) == ([], 1024)


@pytest.mark.parametrize(
    ("name", "overrides", "said"),
    [
        ("counted", {"buffers": {"count": {"fill": "zeros"}}}, "nothing is stored"),
        ("embedding_bag", {"buffers": {"offsets": {"low": 3, "high": 3}}}, "no input data is read"),
        ("gather_rows", {"scalars": {"row_stride": 0}}, "every index leads to the same row of table"),
        ("conv3d", {"scalars": {"C": 0}}, "no input data is read"),
        (
            "write_cache",
            {"grid": [8], "buffers": {"slots": {"low": 5, "high": 5}}},
            "all programs store to the same place in cache",
        ),
    ],
)
def test_the_users_own_values_get_a_note(plan_of, name, overrides, said):
    plan = plan_of(name, **overrides)
    assert (plan["needs"], f"With these values, {said}." in plan["notes"]) == ([], True), plan["notes"]


@pytest.mark.parametrize("name", ["experts", "paged_decode", "varlen_attention", "starts_and_ends"])
def test_a_whole_plan_gives_itself_again(plan_of, name):
    plan = plan_of(name)
    again = plan_of(name, **plan)
    for kept in ("fill", "low", "high", "step", "bytes", "reach"):
        assert [each[kept] for each in again["buffers"].values()] == [
            each[kept] for each in plan["buffers"].values()
        ]
    assert again["needs"] == again["notes"] == []


def test_a_lowered_descriptors_flags_are_tritons_defaults(plan_of):
    plan = plan_of("copy_tiles")
    flags = [plan["scalars"][each["name"]] for each in plan["arguments"] if each["dtype"] == "bool"]
    assert set(flags) == {0}
    assert (plan["grid"], size(plan, "dst")) == ([64, 128], 4 * 4096 * 4096)


def test_the_command_takes_and_shows_ascending_values(tritonscope, structured):
    done = tritonscope("run", structured["spmv"], "--plan", "--grid", "5", "--range", "row_starts=0::7")
    assert "24 B of int32, input, 0 to 35 in steps of 7" in done.stdout
    refused = tritonscope("run", structured["spmv"], "--plan", "--range", "x=0:9:1")
    assert (refused.returncode, "only integers can be ascending" in refused.stderr) == (2, True)
