"""Sweeps with no GPU: what is varied, that the work stays the same, and what is kept."""

import json
import shutil
import time

import numpy as np
import pytest

from app.cli.text.tuning import tuning_lines
from app.cli.writing import write_kernel
from app.core.errors import BadInputError, ForbiddenError
from app.core.progress import Silent
from app.core.settings import Settings
from app.ingest.local import load_kernels
from app.running.outputs import Captured
from app.running.rounding import compare_builds
from app.services.tuning import tune_job
from tests.support import FIXTURES
from tests.tuning.sweeps import SCALE, SOURCE, built, swept
from tritonscope import load

pytestmark = pytest.mark.triton


def rows(tuning, name):
    return {each.values[name]: each for each in tuning.candidates}


def test_with_nothing_given_it_finds_the_tiles_and_their_grids():
    tuning = swept(built("row_sums", "cols", ROWS=4, STEP=64), grid=[4], scalars={"cols": 256})
    assert (tuning.varied, tuning.tiles) == (("ROWS", "STEP", "num_warps", "maxnreg"), ("ROWS", "STEP"))
    assert all(each.grid == (16 // each.values["ROWS"],) for each in tuning.candidates)
    assert set(rows(tuning, "ROWS")) > {1, 4}
    # With no mask, a longer step would run into the next row.
    assert max(rows(tuning, "STEP")) <= 256
    assert "would do other work" in tuning.notes[-1]
    assert {each.outputs for each in tuning.candidates if each.values["STEP"] != 64} <= {"identical", "close"}
    assert (tuning.ended, tuning.gpu, tuning.winner) == ("finished", None, None)
    assert all(each.median_us is None and each.registers and each.verdict for each in tuning.candidates)


@pytest.mark.parametrize(
    ("function", "scalars", "why"),
    [
        ("whole_row", {"cols": 112}, "It reaches 1,600 bytes into x, and the original 1,792."),
        ("fixed_row", {}, "BLOCK decides which elements are combined, so the results would change."),
        ("rising_steps", {"cols": 256}, "On the CPU it writes other values to out than the original."),
        ("atomic_sum", {}, None),
        ("sum_of_maxima", {}, "On the CPU it writes other values to out than the original."),
    ],
)
def test_a_constexpr_that_only_looks_like_a_tile_is_refused(function, scalars, why):
    kernel = built(function, " ".join(scalars), BLOCK=128)
    [halved] = swept(kernel, grid=[4], scalars=scalars, vary={"BLOCK": [64]}).candidates
    assert (halved.status, halved.error) == ("other-work" if why else "built", why)
    assert halved.grid == (8,) or why


def test_atomics_are_compared_on_a_part_of_a_large_launch():
    [halved] = swept(built("sum_of_maxima", BLOCK=1024), grid=[9000], vary={"BLOCK": [512]}).candidates
    assert (halved.status, halved.grid, halved.outputs) == ("other-work", (18000,), "different")


def test_outputs_that_show_nothing_do_not_pass_silently():
    zeros = {"x": {"fill": "zeros"}}
    tuning = swept(built("sum_of_maxima", BLOCK=128), grid=[4], buffers=zeros, vary={"BLOCK": [64]})
    [halved] = tuning.candidates
    assert (halved.status, halved.outputs) == ("built", None)
    assert "the original changes nothing" in halved.unchecked
    assert "1 of them may give other results" in tuning.message
    assert any(line.endswith("(outputs not compared)") for line in tuning_lines(tuning))


def test_a_grid_that_is_mapped_to_tiles_follows_their_sizes():
    kernel = built("grouped", "M N", BM=16, BN=16, GROUP=2)
    tuning = swept(kernel, grid=[24], scalars={"M": 64, "N": 96}, vary={"BN": [32, 64]})
    fits, too_wide = tuning.candidates
    assert (fits.status, fits.grid, fits.outputs) == ("built", (12,), "identical")
    assert (too_wide.status, too_wide.error[:17]) == ("no-grid", "No grid was found")
    # GROUP is no tile, but its autotuner sets it. BM is one, but the launch passes it.
    assert fits.config == 'triton.Config({"BN": 32, "GROUP": 2}, num_warps=4, num_stages=3)'


def test_a_persistent_kernel_keeps_its_grid():
    kernel = built("persistent", "n", PROGRAMS=6, BLOCK=128)
    [halved] = swept(kernel, grid=[6], scalars={"n": 8000}, vary={"BLOCK": [64]}).candidates
    assert (halved.status, halved.grid) == ("built", (6,))


def test_inductors_block_is_varied_with_another_release(tmp_path):
    shutil.unpack_archive(FIXTURES / "inductor-cache.tar.xz", tmp_path)
    kernel = load_kernels([tmp_path], Settings())[0]
    tuning = swept(kernel, vary={"XBLOCK": [64]})
    [candidate] = tuning.candidates
    assert (candidate.status, candidate.grid, tuning.tiles) == ("built", (16384 // 64,), ("XBLOCK",))
    assert candidate.outputs in ("identical", "close")


def test_the_command_finds_a_constexpr_that_a_dump_does_not_tell(tritonscope, tmp_path):
    kernel = built("product", "N K", "a b c", BM=16, BN=32, BK=16, HOW="'ieee'")
    write_kernel(kernel, dump := tmp_path / "dump")
    metadata = {
        name: each for name, each in kernel.manifest.metadata.items() if name not in ("python", "tritonscope")
    }
    (dump / "product.json").write_text(json.dumps(metadata))
    launch = ("--python", SOURCE, "--grid", "4,2", "--arg", "N=64", "--arg", "K=64")
    done = tritonscope("tune", dump, *launch, "--vary", "BM = 16, 32", "--vary", "num_stages=3,", "--json")
    assert done.returncode == 0, done.stderr
    tuning = json.loads(done.stdout)
    assert {each["config"]: each["grid"] for each in tuning["candidates"]} == {
        'triton.Config({"BM": 16, "BN": 32, "BK": 16}, num_warps=4, num_stages=3)': [4, 2],
        'triton.Config({"BM": 32, "BN": 32, "BK": 16}, num_warps=4, num_stages=3)': [2, 2],
    }
    assert tuning["notes"] == ["With HOW='ieee', which the dump does not tell, the Python gives its TTIR."]


def test_python_that_no_longer_gives_the_dump_is_not_used():
    kernel = built("scale", "n", **SCALE)
    edited, [source] = SOURCE.read_bytes().replace(b"* FACTOR", b"+ FACTOR"), kernel.manifest.sources
    read = kernel.read_blob
    kernel.read_blob = lambda digest: edited if digest == source.digest else read(digest)
    with pytest.raises(BadInputError, match="does not give the dump's TTIR"):
        swept(kernel, vary={"BLOCK": [256]})


def test_a_ttgir_alone_gets_other_layouts(tmp_path):
    (tmp_path / "k.ttgir").write_text(built("row_sums", "cols", ROWS=4, STEP=64).text("ttgir"))
    [kernel] = load_kernels([tmp_path], Settings())
    tuning = swept(
        kernel, grid=[4], scalars={"cols": 256}, vary={"#blocked": ["1x1/1x32/2x2"], "num_warps": [8]}
    )
    [candidate] = tuning.candidates
    assert (candidate.status, candidate.config) == ("built", None)
    assert candidate.values == {"blocked": "1x1/1x32/4x2", "num_warps": 8}


def test_a_job_keeps_its_rows_as_unlisted_children(api, client):
    kernel = api.kernel("3.9-sm_90-dump-add")
    tuning = api.run(kernel, "tune", vary={"num_warps": [8, 64]})
    assert client.get(f"/api/v1/kernels/{kernel}/tune").json() == tuning
    fits, too_large = tuning["candidates"]
    assert too_large["status"] in ("cannot-launch", "cannot-compile")
    child = client.get(f"/api/v1/kernels/{fits['kernel_id']}").json()
    assert (child["num_warps"], child["parent"]["id"]) == (8, kernel)
    diff = client.get("/api/v1/diffs", params={"left": kernel, "right": child["id"], "stage": "ttgir"})
    assert not diff.json()["identical"]
    assert client.get(f"/api/v1/kernels/{kernel}").json()["children"] == []
    assert len(client.get(f"/api/v1/uploads/{child['upload_id']}").json()["kernels"]) == 1


def test_a_cancelled_job_keeps_what_it_found(api, client):
    kernel = api.kernel("3.9-sm_90-dump-add")
    job = api.post(kernel, "tune", vary={"maxnreg": list(range(32, 250))}).json()
    while not (job["result"] or {}).get("candidates"):
        job = client.get(f"/api/v1/jobs/{job['id']}", params={"wait": 5}).json()
        assert job["state"] in ("queued", "running"), job["error"]
    assert "built" in job["step"]
    client.delete(f"/api/v1/jobs/{job['id']}")
    while not (kept := client.get(f"/api/v1/kernels/{kernel}/tunings").json()["items"]):
        time.sleep(0.05)
    assert (kept[0]["id"], kept[0]["ended"]) == (job["result"]["id"], "cancelled")
    assert len(job["result"]["candidates"]) <= len(kept[0]["candidates"]) < 200


def test_the_budget_ends_a_search():
    [kernel] = load_kernels([FIXTURES / "dumps/3.9-sm_90-dump-add"], Settings())
    tuning = swept(kernel, vary={"maxnreg": list(range(32, 250))}, budget_seconds=0.5)
    assert tuning.ended == "budget"
    assert len(tuning.candidates) < 200


@pytest.mark.parametrize(
    ("vary", "why"),
    [
        ({"num_warps": [3]}, "num_warps cannot be 3: must be a power of two."),
        ({"BLOCK": [64]}, "varying a constexpr needs the Python"),
        (
            {"maxnreg": list(range(32, 250)), "num_stages": list(range(20))},
            "4,360 configs, and the limit is 4,096",
        ),
    ],
)
def test_a_space_that_cannot_be_built_is_refused_at_once(api, vary, why):
    reply = api.post(api.kernel("3.9-sm_90-dump-add"), "tune", vary=vary)
    assert reply.status_code == 422
    assert why in reply.json()["detail"]


def test_the_python_api_takes_any_sequence_of_values():
    [kernel] = load(FIXTURES / "dumps/3.9-sm_90-dump-add")
    [candidate] = kernel.tune({"maxnreg": range(32, 33)}, args={"n": 4096}).candidates
    assert candidate.config == "triton.Config({}, num_warps=4, maxnreg=32)"


@pytest.mark.parametrize(("slip", "verdict"), [(0, "close"), (0.02, "different")])
def test_rounding_inside_attention_is_no_difference(slip, verdict):
    """Causal, so the first rows are far larger than the typical one."""
    random = np.random.default_rng(0)
    weights = np.tril(random.random((1024, 1024), np.float32))
    values = random.standard_normal((1024, 64), np.float32)

    def attend(scale):
        rounded = (weights * scale).astype(np.float16).astype(np.float32) / scale
        output = (rounded @ values / weights.sum(1, keepdims=True)).astype(np.float16).ravel()
        return Captured("float16", output, output.shape)

    ours, theirs = attend(0.7), attend(1)
    ours.values[-64:] *= 1 + slip
    assert compare_builds(ours, theirs, None, 0).verdict == "different"
    assert compare_builds(ours, theirs, None, 2**-10).verdict == verdict


@pytest.mark.settings(sandbox="off", allowed_hosts="example.org")
def test_a_shared_server_runs_no_python_without_a_sandbox(workspace):
    kernel = workspace.store.uploads.add_kernel(built("scale", "n", **SCALE), "scale").id
    payload = {"kernel_id": kernel, "request": {"vary": {"BLOCK": [256]}}, "is_timed": False}
    with pytest.raises(ForbiddenError, match="no working sandbox"):
        tune_job(workspace, payload, Silent())
