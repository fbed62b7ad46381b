"""Proposed plans for kernels that are steered by data, run on a GPU and compared with NumPy."""

import subprocess
import sys

import numpy as np
import pytest

from app.launches import BufferPlan
from app.running.arrays import generate
from app.running.devices import list_gpus
from tests.support import FIXTURES

pytestmark = [pytest.mark.gpu, pytest.mark.triton]


def attention(q, k, v, scale):
    scores = q.astype(np.float32) @ k.astype(np.float32).T * scale
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights @ v.astype(np.float32) / weights.sum(-1, keepdims=True)


# Each takes the grid, the inputs and the scalars, and gives a part of the output with what it should be.
def experts(out, grid, a, b, token_ids, expert_ids, N, K, **_):
    tokens = token_ids[-64:]
    weights = b.reshape(-1, N, K)[expert_ids[-1]].astype(np.float32)
    return out.reshape(-1, N)[tokens], a.reshape(-1, K)[tokens // 2].astype(np.float32) @ weights.T


def paged_decode(out, grid, q, keys, values, table, lengths, scale, **_):
    sequences, heads = grid
    pages = table.reshape(sequences, -1)[-1]
    k, v = (
        each.reshape(-1, heads, 16, 64)[pages, -1].reshape(-1, 64)[: lengths[-1]] for each in (keys, values)
    )
    return out[-64:], attention(q[-64:], k, v, scale)


def varlen_attention(out, grid, q, k, v, cu_seqlens, scale, **_):
    out, q, k, v = (
        each.reshape(-1, grid[2], 64)[cu_seqlens[-2] : cu_seqlens[-1], -1] for each in (out, q, k, v)
    )
    return out, attention(q, k, v, scale)


def spmv(out, grid, row_starts, columns, weights, x):
    return out, np.add.reduceat(weights * x[columns], row_starts[:-1])


def embedding_bag(out, grid, table, ids, offsets, stride_row):
    return out[-64:], table.reshape(-1, stride_row)[ids[offsets[-2] : offsets[-1]]].sum(0)


def write_cache(out, grid, x, slots, **_):
    return out.reshape(-1, 128)[slots], x.reshape(-1, 128)


def grouped_matmul(out, grid, a, b, group_sizes, N, K, **_):
    last = slice(-group_sizes[-1], None)
    weights = b.reshape(-1, N, K)[-1].astype(np.float32)
    return out.reshape(-1, N)[last], a.reshape(-1, K)[last].astype(np.float32) @ weights.T


REFERENCES = [experts, paged_decode, varlen_attention, spmv, embedding_bag, write_cache, grouped_matmul]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled")
    architecture = list_gpus()[0].arch.removeprefix("sm_")
    names = [each.__name__ for each in REFERENCES]
    subprocess.run(
        [sys.executable, FIXTURES / "running/structured.py", folder, architecture, *names], check=True
    )
    return folder


@pytest.mark.parametrize("reference", REFERENCES, ids=lambda each: each.__name__)
def test_a_proposed_plan_writes_all_of_its_output_and_matches_numpy(api, compiled, reference):
    run = api.run(api.kernel(compiled / reference.__name__))
    plan = run["plan"]
    [(name, output)] = run["outputs"].items()
    assert (output["unwritten"], output["nan"]) == (0, 0)
    # Made again from the seed, as a download is, without sending hundreds of megabytes.
    inputs = {
        each: generate(each, BufferPlan(**buffer), plan["seed"])
        for each, buffer in plan["buffers"].items()
        if buffer["role"] == "input"
    }
    got, expected = reference(api.output(run, name), plan["grid"], **inputs, **plan["scalars"])
    assert np.abs(got - expected).max() < 1e-2 * np.abs(expected).max()
