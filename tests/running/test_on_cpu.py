"""Runs on the CPU, through REST, the command and the Python API. tests/interpreter tests what ops compute."""

import json
import shlex
import shutil
import time
from dataclasses import replace

import numpy as np
import psutil
import pytest

import tritonscope as package
from app.cli.main import build
from app.core.manifest import LaunchArgument, RecordedLaunch
from app.core.progress import CancelledError, Silent
from app.core.settings import Settings
from app.running import anywhere
from app.running.cpu.child import Child
from app.running.cpu.second_opinion import GpuOutputs
from app.running.outputs import Captured
from app.running.results import DeviceOptions, Fault, RunFailedError
from app.running.runner import Runner, Subject
from tests.running.test_corpus_on_gpu import layer_norm, relative_error, rows
from tests.support import FIXTURES

ADD = FIXTURES / "dumps/3.9-sm_80-add"
SHARE = """module {
tt.func public @share(%counts: !tt.ptr<i32>, %out: !tt.ptr<i32>) {
  %lane = tt.make_range {start = 0 : i32, end = 1024 : i32} : tensor<1024xi32>
  %base = tt.splat %counts : !tt.ptr<i32> -> tensor<1024x!tt.ptr<i32>>
  %from = tt.addptr %base, %lane : tensor<1024x!tt.ptr<i32>>, tensor<1024xi32>
  %count = tt.load %from : tensor<1024x!tt.ptr<i32>>
  %share = arith.divsi %lane, %count : tensor<1024xi32>
  %start = tt.splat %out : !tt.ptr<i32> -> tensor<1024x!tt.ptr<i32>>
  %to = tt.addptr %start, %lane : tensor<1024x!tt.ptr<i32>>, tensor<1024xi32>
  tt.store %to, %share : tensor<1024x!tt.ptr<i32>>
  tt.return
}
}"""
COUNT = """module {
tt.func public @count(%out: !tt.ptr<i32>, %n: i32) {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 1 : i32
  %sum = scf.for %i = %0 to %n step %1 iter_args(%so_far = %0) -> (i32) : i32 {
    %next = arith.addi %so_far, %i : i32
    scf.yield %next : i32
  }
  tt.store %out, %sum : !tt.ptr<i32>
  tt.return
}
}"""


def session_for(path, other=None, files=None, **options):
    """What the child would run. Most tests run it here, which spares a process."""
    ours, theirs = (each and package.load(each)[0]._kernel for each in (path, other))
    runner = Runner(Settings(), Silent(), lambda name: files[name].read_bytes(), 1 << 30)
    subjects = [each and Subject(each, each) for each in (ours, theirs)]
    return anywhere.cpu_session(runner, *subjects, DeviceOptions(device="cpu", **options))


def saved(folder, name, array):
    np.save(file := folder / f"{name}.npy", array)
    return file


def test_a_run_is_stored_with_its_buffers_and_without_a_time(api):
    kernel = api.kernel("3.9-gfx942-add")
    run = api.run(kernel, device="cpu")
    x, y = api.inputs(run, "x_ptr", "y_ptr")
    assert np.array_equal(api.output(run, "out_ptr"), x + y)
    assert (run["stage"], run["problems"], run["summary"]) == (
        "ttgir",
        [],
        "No problem found in 8 programs, with buffer sizes that nobody gave.",
    )
    assert len(x) % 1024, "the last tile should try the mask"
    assert run["median_us"] is None
    listed = {
        each: api.client.get(f"/api/v1/kernels/{kernel}/runs?device={each}").json() for each in ("cpu", "gpu")
    }
    assert (listed["cpu"]["items"], listed["gpu"]["items"]) == ([run], [])
    upload = api.client.get(f"/api/v1/kernels/{kernel}").json()["upload_id"]
    assert api.client.get(f"/api/v1/uploads/{upload}/timings").json()["kernels"] == {}


def test_the_full_size_is_the_gpus_plan(api):
    kernel = api.kernel("3.9-sm_80-matmul")
    gpu, small, full = (
        api.plan(kernel, **each) for each in ({}, {"device": "cpu"}, {"device": "cpu", "full_size": True})
    )
    assert all(full[part] == gpu[part] for part in ("grid", "scalars", "buffers"))
    assert 1 < np.prod(small["grid"]) <= 16 < np.prod(gpu["grid"])
    assert small["cannot_run"] is None


def test_the_command_names_the_line_the_program_the_element_and_the_thread(tritonscope, unmasked):
    done = tritonscope("run", unmasked, "--device", "cpu", "--arg", "n=2000", "--bytes", "out_ptr=8000")
    assert done.returncode == 1, done.stderr
    assert "vector_add.py:11: out-of-bounds" in done.stdout
    assert "program (1, 0, 0), element [976], thread 116" in done.stdout
    assert "checked against the given size of out_ptr" in done.stdout


def test_a_size_from_the_kernels_reach_is_said_to_prove_nothing(unmasked):
    result = session_for(unmasked).run().result
    assert (result.problems, result.bounds["out_ptr"]) == ((), "reach")
    assert any("out_ptr" in note and "cannot show" in note for note in result.notes)
    assert any("The store at vector_add.py:11 has no mask" in note for note in result.notes)


@pytest.mark.parametrize(
    ("origin", "strides", "found"),
    [
        ("capture", (1000, 1), 1),
        ("capture", (1024, 1), 1),
        ("inductor", (1000, 1), 1),
        ("inductor", (1024, 1), 0),
    ],
)
def test_a_recorded_size_is_not_widened_to_the_kernels_reach(unmasked, origin, strides, found):
    """Only Inductor's padded rows are known to be whole."""
    kernel = package.load(unmasked)[0]._kernel
    arguments = (*[LaunchArgument(shape=(2, 1000), strides=strides)] * 3, LaunchArgument(value=2000))
    launch = RecordedLaunch(origin=origin, grid=(2,), arguments=arguments)
    kernel.manifest = kernel.manifest.model_copy(update={"launches": (launch,)})
    runner = Runner(Settings(), Silent(), bytes)
    result = (
        anywhere.cpu_session(runner, Subject(kernel, kernel), None, DeviceOptions(device="cpu")).run().result
    )
    assert [(each.kind, each.caveat) for each in result.problems] == [("out-of-bounds", None)] * found
    assert result.bounds["out_ptr"] == "recorded"


def test_a_problem_says_whether_a_proposed_value_has_a_part_in_it(tmp_path):
    (file := tmp_path / "share.ttir").write_text(SHARE)
    proposed = session_for(file).run().result
    assert "nobody gave the contents of counts" in proposed.problems[0].caveat
    assert proposed.summary.endswith("with proposed values.")
    given = session_for(file, buffers={"counts": {"low": 0, "high": 3}}).run().result
    assert [(each.kind, each.caveat) for each in given.problems] == [("division-by-zero", None)]
    unchecked = session_for(file, checks=False).run().result
    assert (unchecked.problems, unchecked.summary) == ((), "Ran 1 program, with the checks off.")


def test_the_proposed_grid_has_several_programs_where_only_a_load_follows_their_id(tmp_path):
    (file := tmp_path / "last.ttir").write_text("""module {
tt.func public @last(%parts: !tt.ptr<i32>, %total: !tt.ptr<i32>) {
  %id = tt.get_program_id x : i32
  %from = tt.addptr %parts, %id : !tt.ptr<i32>, i32
  %part = tt.load %from : !tt.ptr<i32>
  tt.store %total, %part : !tt.ptr<i32>
  tt.return
}
}""")
    [problem] = session_for(file).run().result.problems
    assert (problem.kind, problem.caveat) == ("race", None), "any grid above 1 races"


def test_a_partial_run_is_never_called_clean_and_includes_the_last_programs(unmasked):
    def sampled(**options):
        session = session_for(unmasked, scalars={"n": 2_000_000}, **options)
        return replace(session, terms=replace(session.terms, patience=0)).run().result

    result = sampled()
    assert 0 < result.programs_run < result.programs == 1954
    assert result.summary.startswith("Not known")
    assert "and the last 4 ran" in result.incomplete
    assert sampled(buffers={"out_ptr": {"bytes": 8_000_000}}).problems[0].program == (1953, 0, 0)


def test_the_time_limit_names_the_loop(api):
    job = api.job(api.kernel(COUNT), device="cpu", scalars={"n": 2**30}, time_limit_seconds=0.2)
    assert (job["state"], job["result"]["fault"]["kind"]) == ("failed", "timeout")
    assert "of the loop at TTIR line 5" in job["error"]


@pytest.mark.settings(cpu_memory_bytes=1 << 20)
def test_the_memory_limit_refuses_large_buffers_at_once_and_ends_a_child(api):
    kernel = api.kernel("3.9-sm_80-add")
    refusal = api.post(kernel, "runs", device="cpu", scalars={"n": (1 << 20) + 16})
    assert (refusal.status_code, "13 MiB for its buffers" in refusal.text) == (413, True)
    assert "TRITONSCOPE_CPU_MEMORY_BYTES" in api.job(kernel, device="cpu")["error"]


def test_a_cancelled_child_is_ended():
    class Cancelled(Silent):
        def cancelled(self):
            return True

    before = psutil.Process().children()
    with pytest.raises(CancelledError), Child(Settings()) as child:
        child.call(time.sleep, 30, progress=Cancelled())
    assert psutil.Process().children() == before


def test_only_ptx_is_refused(api):
    reply = api.post(api.kernel(ADD / "vector_add.ptx"), "runs", device="cpu")
    assert (reply.status_code, "has only PTX" in reply.text) == (422, True)


def test_ir_that_is_cut_off_is_refused(add_with):
    with pytest.raises(package.BadInputError, match="damaged on line"):
        session_for(add_with(r"(?s)tt\.store.*", "")).run()


@pytest.mark.triton
def test_the_parents_ir_never_runs_for_an_edit(tmp_path):
    from app.cli.writing import write_kernel

    [kernel] = package.load(ADD)
    edited = kernel.compile(stage="ptx", text=kernel.text("ptx").replace("add.f32", "sub.f32"))
    write_kernel(edited._kernel, tmp_path / "out")
    for each in (edited, package.load(tmp_path / "out")[0]):
        with pytest.raises(package.BadInputError, match="edited below its TTGIR"):
            each.run(device="cpu")
    edited = kernel.compile(stage="ttgir", text=kernel.text("ttgir").replace("addf", "subf"))
    with pytest.raises(package.BadInputError, match="TTIR is its parent's"):
        edited.run(device="cpu", stage="ttir")


def test_an_edit_is_compared_with_its_original(add_with):
    check = session_for(add_with("arith.addf", "arith.subf"), ADD).run().result.comparison
    assert (check.verdict, str(check.outputs["out_ptr"].writer.place)) == ("different", "vector_add.py:11")
    assert session_for(ADD / "vector_add.ttir", ADD).run().result.comparison.verdict == "identical"


def test_a_wrong_element_has_its_writer_or_none(tmp_path):
    x = np.arange(3072.0).reshape(3, 1024)
    wanted = 2 * x
    wanted[1, 7] = 0
    [kernel] = package.load(ADD)
    inputs = dict.fromkeys(["x_ptr", "y_ptr"], saved(tmp_path, "x", x))
    expected = {"out_ptr": saved(tmp_path, "wanted", wanted)}
    result = kernel.run(device="cpu", args={"n": 3072}, inputs=inputs, expected=expected, save=tmp_path)
    found = result.expected.outputs["out_ptr"]
    assert (result.failed, found.beyond_tolerance, found.first_wrong.index) == (True, 1, (1, 7))
    assert (found.writer.program, str(found.writer.place)) == ((1, 0, 0), "vector_add.py:11")
    assert result.summary.startswith("The output differs from that of the expected files.")
    assert np.array_equal(np.load(tmp_path / "out_ptr.out.npy"), 2 * x)

    buffers = {"x_ptr": {"input": "x"}, "y_ptr": {"input": "x"}, "out_ptr": {"bytes": 4 * 3072}}
    files = {"x": inputs["x_ptr"], "wanted": saved(tmp_path, "wanted", 2 * x)}
    short = session_for(
        ADD, None, files, grid=[2], scalars={"n": 3072}, buffers=buffers, expected={"out_ptr": "wanted"}
    )
    found = short.run().result.expected.outputs["out_ptr"]
    assert (found.first_wrong.index, found.writer) == ((2, 0), None)


@pytest.mark.parametrize(
    ("name", "array", "said"),
    [
        ("out_ptr", np.zeros(1024, np.int32), "out_ptr holds float32, and its expected file holds int32"),
        ("out_ptr", np.zeros(1024, np.float16), "its expected file holds float16"),
        ("out_ptr", np.zeros((10, 100)), "has the shape [1024], and its expected file [10, 100]"),
        ("x_ptr", np.zeros(1024), "no output named 'x_ptr'. It writes: out_ptr"),
    ],
)
def test_an_expected_file_that_does_not_fit_is_refused(api, name, array, said):
    kernel = api.kernel("3.9-sm_80-add")
    expected = {name: api.send(kernel, array)["input"]}
    launch = {"scalars": {"n": 1024}, "buffers": {"out_ptr": {"bytes": 4096}}}
    reply = api.post(kernel, "runs", device="cpu", expected=expected, **launch)
    assert (reply.status_code, said in reply.json()["detail"]) == (422, True)


@pytest.mark.parametrize(
    ("ttgir", "gpu", "verdict", "said"),
    [
        ("addf", np.add, "identical", "The GPU computes what the TTIR says. If these outputs are wrong"),
        ("addf", np.subtract, "different", "a miscompile after that stage"),
        ("subf", np.subtract, "different", "miscompile in the passes between them"),
    ],
)
def test_a_gpus_output_tells_a_miscompile_from_a_bug(tmp_path, ttgir, gpu, verdict, said):
    """NumPy stands in for the GPU, and a changed TTGIR for a faulty pass."""
    for stage, op in (("ttir", "addf"), ("ttgir", ttgir)):
        (tmp_path / f"vector_add.{stage}").write_text(
            (ADD / f"vector_add.{stage}").read_text().replace("addf", op)
        )
    session = session_for(tmp_path)
    contents = session.launch.contents()
    output = gpu(contents["x_ptr"], contents["y_ptr"])
    theirs = GpuOutputs("a GPU", {"out_ptr": Captured("float32", output, output.shape)}, is_stable=True)
    check = (
        replace(session, gpu=theirs, terms=replace(session.terms, compares=True)).run().result.gpu_comparison
    )
    assert (check.verdict, said in check.conclusion) == (verdict, True)


def test_a_gpus_fault_gives_the_command_that_finds_its_line(monkeypatch, unmasked, tritonscope):
    def fault(*_):
        raise RunFailedError(Fault(kind="illegal-address", message="The kernel used an illegal address."))

    monkeypatch.setattr(Runner, "run", fault)
    flags = ["--arg", "n=2000", "--bytes", "out_ptr=8000", "--shared-bytes", "0"]
    with pytest.raises(RunFailedError) as raised:
        build()(["run", str(unmasked), *flags], standalone_mode=False)
    _, *words = shlex.split(str(raised.value).partition("To find the line: ")[2])
    assert json.loads(tritonscope(*words, "--json").stdout)["problems"][0]["frames"][0]["line"] == 11


@pytest.mark.gpu
def test_the_gpu_and_the_cpu_agree(api):
    run = api.run(api.kernel("3.9-sm_80-matmul"), device="both")
    assert (run["problems"], run["gpu_comparison"]["verdict"] in ("identical", "close")) == ([], True)


@pytest.mark.gpu
def test_a_gpus_fault_is_found_by_the_cpu(api, unmasked):
    launch = {"scalars": {"n": 2000}, "buffers": {"out_ptr": {"bytes": 8000}}}
    run = api.run(api.kernel(unmasked), device="both", **launch)
    assert run["problems"][0]["kind"] == "out-of-bounds"
    assert run["notes"][0].startswith("On the GPU: The kernel wrote outside out_ptr")


@pytest.mark.gpu
def test_a_gpus_output_is_compared_with_a_file(api):
    kernel, x = api.kernel("3.9-sm_80-add"), np.arange(1024.0)
    launch = {"scalars": {"n": 1024}, "buffers": dict.fromkeys(["x_ptr", "y_ptr"], api.send(kernel, x))}
    runs = [api.run(kernel, expected={"out_ptr": api.send(kernel, n * x)["input"]}, **launch) for n in (2, 3)]
    assert [run["expected"]["verdict"] for run in runs] == ["identical", "different"]


def test_the_owners_samples_match_numpy_with_no_input(api, corpus):
    def ran(name):
        run = api.run(api.kernel(corpus / f"samples/{name}.txt"), device="cpu")
        assert (run["problems"], run["incomplete"], run["programs"] > 1) == ([], None, True)
        return run

    run = ran("add-norm.ttgir")
    *terms, gain = rows(*api.inputs(run, "arg0", "arg1", "arg2", "arg3"))
    assert relative_error(api.output(run, "arg4"), layer_norm(sum(terms), gain)) < 2e-3

    run = ran("embedding-norm.ttgir")
    ids, *others = api.inputs(run, "arg0", "arg1", "arg2", "arg3", "arg4")
    tokens, positions, added, gain = rows(*others)
    expected = layer_norm(tokens[ids] + positions[np.arange(len(ids)) % 512] + added, gain)
    assert relative_error(api.output(run, "arg5"), expected) < 2e-3

    run = ran("loss-scatter.ttir")
    [targets], found = api.inputs(run, "arg0"), api.output(run, "arg1")
    assert np.array_equal(np.flatnonzero(found), np.arange(len(targets)) * 50257 + targets)
    assert found.sum() == -len(targets)

    run = ran("volta-matmul.ttgir")
    _, columns, depth, *_ = run["plan"]["scalars"].values()
    a, b = api.inputs(run, "arg0", "arg1")
    expected = rows(a, width=depth)[0] @ rows(b, width=columns)[0]
    assert relative_error(api.output(run, "arg2"), expected) < 2.5e-4


ATTENTION = """
import triton
import triton.language as tl


@triton.jit
def attend(q, k, v, out, STEP: tl.constexpr = 64, SCALE: tl.constexpr = 0.18):
    rows, d = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, 64)
    query = tl.load(q + rows[:, None] * 64 + d[None, :])
    top, norm = tl.full((64,), float("-inf"), tl.float32), tl.zeros((64,), tl.float32)
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, tl.program_id(0) * 64 + 64, STEP):
        cols = start + tl.arange(0, STEP)
        scores = tl.dot(query, tl.load(k + cols[None, :] * 64 + d[:, None])) * SCALE
        scores = tl.where(rows[:, None] >= cols[None, :], scores, float("-inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        values = tl.load(v + cols[:, None] * 64 + d[None, :])
        total = tl.dot(weights.to(tl.float16), values, total * decay[:, None])
        top, norm = new_top, norm * decay + tl.sum(weights, 1)
    tl.store(out + rows[:, None] * 64 + d[None, :], (total / norm[:, None]).to(tl.float16))
"""


@pytest.mark.triton
def test_attention_with_other_tiles_is_no_difference_but_with_another_scale_it_is(tmp_path):
    (tmp_path / "attend.py").write_text(ATTENTION)
    [guessed] = package.load(tmp_path / "attend.py")
    original = guessed.compile(signature=dict.fromkeys(["q", "k", "v", "out"], "*fp16:16"))

    def verdict(**constants):
        other = original.compile(constants=constants)
        return other.run(device="cpu", grid=16, against=original).comparison.verdict

    assert (verdict(STEP=16), verdict(SCALE=0.181)) == ("close", "different")


@pytest.mark.triton
def test_ptx_that_was_edited_in_a_dump_folder_stays_an_edit_through_compile_out(tritonscope, tmp_path):
    dump = shutil.copytree(FIXTURES / "dumps/3.9-sm_90-dump-add", tmp_path / "dump")
    (ptx,) = dump.glob("*.ptx")
    ptx.write_text(ptx.read_text().replace("add.f32", "sub.f32"))
    assert tritonscope("compile", dump, "--stage", "ptx", "--out", tmp_path / "out").returncode == 0
    done = tritonscope("run", tmp_path / "out", "--device", "cpu")
    assert (done.returncode, "edited below its TTGIR" in done.stderr) == (2, True)
