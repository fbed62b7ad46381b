"""Real TTGIR against NumPy: as it was compiled, and with its waits spoilt."""

import re

import ml_dtypes
import numpy as np
import pytest

from app.interpreter import Buffer, HangError, RefusedError
from app.interpreter.arguments import Descriptor
from tests.interpreter.gpu.harness import HERE, assert_close, normal, run

M, N, K = 272, 144, 208  # no multiple of a tile


def named(*cases):
    return sorted(each.name for case in cases for each in HERE.glob(f"{case}*.tt*ir"))


def matmul(name, edit=None):
    a, b, c = normal(M, K), normal(K, N), np.zeros((M, N), np.float16)
    grid, given = ([3, 2], b) if name.startswith("blockptr") else ([4], b.T.copy())
    problems = run(name, grid, a, given, c, M, N, K, edit=edit)
    return c, a.astype(float) @ b.astype(float), problems


@pytest.mark.parametrize("name", named("blockptr", "persistent", "clc"))
def test_a_matmul_with_ragged_edges(name):
    got, wanted, problems = matmul(name)
    assert_close(got, wanted)
    assert problems == ()


@pytest.mark.parametrize("name", named("flash"))
def test_attention_whose_programs_make_different_numbers_of_passes(name):
    (q, k, v), out = normal(3, 384, 64), np.zeros((384, 64), np.float16)
    assert run(name, [3], q, k, v, out, 384) == ()
    weights = np.tril(2 ** (q.astype(float) @ k.astype(float).T * 0.18))
    assert_close(out, weights @ v.astype(float) / weights.sum(1, keepdims=True))


@pytest.mark.parametrize("name", named("rows"))
def test_rows_are_gathered_scattered_and_summed_through_descriptors(name):
    table, picks = normal(64, 32, dtype=np.float32), np.arange(64, dtype=np.int32) * 7 % 70
    out, sums = np.ones((64, 32), np.float32), np.ones((32, 32), np.float32)
    assert run(name, [2], table, picks, out, sums, 64) == ()
    picked = np.pad(table, ((0, 6), (0, 0)))[picks]
    assert np.array_equal(out, picked[::-1])
    assert np.array_equal(sums, 1 + picked[:32] + picked[32:])


@pytest.mark.parametrize("name", named("mixed"))
def test_a_scaled_dot_of_fp8_and_fp4(name):
    random, c = np.random.default_rng(0), np.zeros((128, 128), np.float32)
    a, codes = normal(128, 256, dtype=ml_dtypes.float8_e4m3fn), random.integers(0, 16, (128, 256), np.uint8)
    scales = random.integers(124, 130, (2, 128, 8), np.uint8)
    assert run(name, [1], a, codes[:, ::2] | codes[:, 1::2] << 4, *scales, c, 256) == ()
    b = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])[codes & 7] * np.where(codes & 8, -1, 1)
    left, right = np.repeat(2.0 ** (scales.astype(int) - 127), 32, axis=2)
    assert_close(c, (a.astype(float) * left) @ (b * right).T, 1e-5)


@pytest.mark.parametrize("name", named("chunked"))
def test_scales_that_come_in_chunks(name):
    (a, b), c = normal(2, 128, 512, dtype=ml_dtypes.float8_e4m3fn), np.zeros((128, 128), np.float32)
    scales = np.random.default_rng(0).integers(124, 130, (2, 128, 16), np.uint8)
    chunks = scales.reshape(2, 4, 32, 4, 4).transpose(0, 3, 2, 1, 4).copy()
    assert run(name, [1], a, b, *chunks, c, 512) == ()
    left, right = np.repeat(2.0 ** (scales.astype(int) - 127), 32, axis=2)
    assert_close(c, (a.astype(float) * left) @ (b.astype(float) * right).T, 1e-5)


def test_a_threads_number_may_decide_only_where_it_waits():
    a, b = (normal(rows, K, dtype=ml_dtypes.bfloat16) for rows in (M, N))
    launch = ("pingpong-3.9-gfx950.ttgir", [4], a, b, c := np.zeros((M, N), np.float32), M, N, K)
    assert run(*launch) == ()
    assert_close(c, a.astype(float) @ b.astype(float).T, 1e-5)
    with pytest.raises(RefusedError, match="workitem"):
        run(*launch, edit=lambda text: re.sub(r"amdg.cond_barrier (%\w+)", r'tt.assert \1, "" : i1', text))


@pytest.mark.parametrize("padding", [0, np.nan])
def test_descriptors_from_the_host_pad_as_they_are_told(padding):
    a, b, c = normal(100, 96), normal(32, 96), np.ones((128, 32), np.float16)
    first = Descriptor(Buffer("a", a), pads_with_nan=padding != 0)
    arguments = [first, 100, 96, 96, 1, b, 32, 96, 96, 1, c, 128, 32, 32, 1, 96]
    assert run("../../loops/specialized/specialized.ttgir", [1], *arguments) == ()
    assert_close(c[:100], a.astype(float) @ b.astype(float).T)
    assert np.array_equal(c[100:], np.full((28, 32), padding), equal_nan=True)


def test_gluon_partitions_hand_tiles_over_through_barriers():
    tiles, total = normal(5, 32, 32, dtype=np.float32), np.zeros((32, 32), np.float32)
    assert run("ring_sum-3.9-sm_100.ttgir", [1], tiles, total, 5) == ()
    assert np.array_equal(total, sum(tiles))


def test_gluon_indexes_shared_memory():
    x, out = normal(32, 32, dtype=np.float32), np.zeros((4, 32, 32), np.float32)
    picks = np.random.default_rng(0).permuted(np.tile(np.arange(32, dtype=np.int32), (32, 1)), axis=1)
    assert run("shuffle-3.9-sm_100.ttgir", [1], x, picks, out) == ()
    assert np.array_equal(out[0], np.take_along_axis(x, picks, 1))
    assert np.array_equal(np.take_along_axis(out[1], picks, 1), x)
    assert_close(out[2] - out[1], np.pad(out[1].reshape(32, 16, 2).sum(2), ((0, 0), (0, 16))), 1e-5)
    assert np.array_equal(out[3].ravel()[:256], x[:16, 16:].T.ravel())


def twice(edit=None):
    a, b, out = normal(128, 64), normal(64, 64), np.zeros((128, 64), np.float32)
    problems = run("twice-3.9-sm_100.ttgir", [1], a, b, out, edit=edit)
    first = a.astype(float) @ b.astype(float)
    return out, first @ b.astype(float) - first.max(1, keepdims=True), problems


def test_gluon_reuses_tensor_memory_as_another_type():
    got, wanted, problems = twice()
    assert_close(got, wanted)
    assert problems == ()


def without(pattern):
    return lambda text: re.sub(rf"(?m)^.*{pattern}.*$", "", text)


def test_bytes_that_were_written_in_another_layout_are_not_guessed():
    with pytest.raises(RefusedError, match=r"tc_gen5_mma.*reinterpreted"):
        twice(without("ttng.tmem_store"))


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("blockptr-2.1-sm_80.ttgir", without("async_wait")),
        ("blockptr-3.2-sm_80.ttgir", lambda text: text.replace("num = 2", "num = 3")),
        ("persistent-3.9-sm_90.ttgir", without("ttng.wait_barrier")),
        ("persistent-3.9-sm_90.ttgir", without("async_tma_store_wait")),
        ("persistent-3.9-sm_90.ttgir", lambda text: re.sub(r"(dot_wait.*pendings = )\d", r"\g<1>9", text)),
        ("persistent_2cta-3.9-sm_100.ttgir", without("ttng.wait_barrier.* deps ")),
    ],
)
def test_a_missing_wait_is_a_race(name, edit):
    assert matmul(name, edit)[2][0].kind == "race"


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("persistent-3.9-sm_90.ttgir", lambda text: text.replace(", 32768,", ", 32784,")),
        ("persistent_ws-3.6-sm_100.ttgir", without("ttng.arrive_barrier")),
    ],
)
def test_a_barrier_that_nothing_completes_is_a_hang(name, edit):
    with pytest.raises(HangError, match="wait_barrier"):
        matmul(name, edit)


def test_a_signal_to_other_blocks_is_refused():
    with pytest.raises(RefusedError, match=r"tc_gen5_mma.*other blocks"):
        matmul(
            "persistent_2cta-3.9-sm_100.ttgir",
            lambda text: text.replace("{is_async}", "{is_async, multicast}"),
        )


def test_a_slot_past_the_last_is_outside_its_buffer():
    def shrink(text):
        return text.replace("memdesc<2x128x32", "memdesc<1x128x32")

    assert matmul("blockptr-3.2-sm_80.ttgir", shrink)[2][0].kind == "out-of-bounds"
