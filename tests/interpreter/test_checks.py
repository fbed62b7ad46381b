"""The bug checks, on kernels that the installed Triton compiles with and without a planted bug."""

import ast
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from app.core.settings import Settings
from app.ingest.local import load_kernels
from app.interpreter import Buffer, interpret
from app.interpreter.checks import Checks, history, marks, ordering
from tests.running.test_on_cpu import session_for
from tests.support import FIXTURES

pytestmark = pytest.mark.triton

SOURCE = FIXTURES / "bugs/planted.py"
KINDS = {
    node.name: node.decorator_list[0].args[0].value
    for node in ast.parse(SOURCE.read_text()).body
    if len(getattr(node, "decorator_list", ())) == 2
}


def build(folder, *choice):
    subprocess.run([sys.executable, "-W", "ignore", FIXTURES / "bugs/cases.py", folder, *choice], check=True)
    return folder


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    return build(tmp_path_factory.mktemp("planted"))


def runs(folder, stages=("ttir", "ttgir"), batches=(None, 1), proposed=(), **changed):
    """What the checks find from each stage, with programs in step and one after another."""
    [kernel] = load_kernels(sorted([*folder.glob("*ir"), *folder.glob("*.json")]), Settings())
    grid = json.loads((folder / "expected.txt").read_text())["grid"]
    for stage in filter(kernel.has, stages):
        for batch in batches:
            arrays = dict(np.load(folder / "arguments.npz")) | changed
            arguments = [Buffer(name, each) if each.ndim else each.item() for name, each in arrays.items()]
            checks = Checks(kernel, stage, proposed)
            interpret(
                kernel.mlir(stage), grid, arguments, checks.listeners, target=kernel.target, batch=batch
            )
            yield checks


def run(folder, stage="ttgir", **changed):
    return next(runs(folder, [stage], **changed))


@pytest.mark.parametrize("name", KINDS)
def test_a_correct_kernel_gets_no_report(planted, name):
    found = {(each.problems, each.first_nan, each.notes) for each in runs(planted / name)}
    assert found == {((), None, ())}


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind])
def test_a_planted_bug_is_reported_on_its_line_and_nothing_else_is(planted, name):
    folder = planted / f"{name}-bug"
    expected = json.loads((folder / "expected.txt").read_text())
    results = list(runs(folder, ["ttgir"]) if name.startswith("hinted") else runs(folder))
    assert results
    for checks in results:
        found = [*checks.problems, *filter(None, [checks.first_nan])]
        assert {getattr(each, "kind", "nan") for each in found} == {expected["kind"]}
        assert {each.frames[-1].line for each in found} <= set(expected["lines"])
        assert expected["says"] in found[0].message


def test_the_ttir_tells_whether_an_amd_buffer_load_had_an_other_of_zero(tmp_path):
    build(tmp_path, "gfx942", "pipelined_padding")
    assert "buffer_load" in (tmp_path / "pipelined_padding/pipelined_padding.ttgir").read_text()
    assert run(tmp_path / "pipelined_padding").problems == ()
    assert [each.kind for each in run(tmp_path / "pipelined_padding-bug").problems] == ["undefined-value"]


def test_marks_are_made_in_tensor_memory_and_pass_through_it(tmp_path):
    build(tmp_path, "100", "pipelined_padding", "overflowing_halves")
    assert "tc_gen5_mma" in (tmp_path / "overflowing_halves/overflowing_halves.ttgir").read_text()
    assert run(tmp_path / "overflowing_halves").first_nan is None
    assert "this dot makes a NaN" in run(tmp_path / "overflowing_halves-bug").first_nan.message
    assert run(tmp_path / "pipelined_padding").problems == ()
    assert [each.kind for each in run(tmp_path / "pipelined_padding-bug").problems] == ["undefined-value"]


def test_a_problem_has_its_program_element_thread_and_byte(planted):
    [problem] = run(planted / "tail-bug", dst=np.zeros(290, np.float32)).problems
    assert (problem.program, problem.element, problem.thread) == ((2, 0, 0), (34,), 34)
    assert (problem.buffer, problem.byte_offset, problem.count) == ("dst", 1160, 11)
    assert run(planted / "tail-bug", "ttir").problems[0].thread is None


def test_of_the_threads_that_hold_copies_the_first_is_named(planted):
    [problem] = run(planted / "last_word-bug").problems
    assert (problem.element, problem.thread) == ((31,), 31)


def test_an_undefined_value_names_its_load_through_the_call_and_its_store(planted):
    [problem] = run(planted / "softmax-bug").problems
    lines = [SOURCE.read_text().splitlines()[each.line - 1] for each in problem.frames]
    assert "tl.load" in lines[0]
    assert "padded(" in lines[1]
    assert (problem.element, problem.other.element, problem.count) == ((100,), (0,), 400)


def test_a_problem_in_a_loop_names_its_pass(planted):
    [problem] = run(planted / "running_offset-bug").problems
    assert (problem.passes, problem.other.passes) == ((1,), (2,))


def test_a_race_names_both_threads_and_counts_each_element_once(planted):
    [problem] = run(planted / "read_back_reversed-bug").problems
    assert (problem.element, problem.thread) == ((0,), 0)
    assert (problem.other.element, problem.other.thread) == ((255,), 127)
    assert run(planted / "counter-bug").problems[0].count == 8


@pytest.mark.parametrize(
    ("name", "version", "remarks"),
    [("unlocked_early", "3.8.0", 1), ("unlocked_early", "3.9.0", 0), ("wrong_lock", "3.8.0", 0)],
)
def test_an_unlock_with_no_barrier_is_remarked_on_where_triton_adds_none(planted, name, version, remarks):
    folder = shutil.copytree(planted / name, planted / f"{name}-{version}")
    metadata = {"name": name, "triton_version": version, "num_warps": 4, "shared": 0}
    (folder / f"{name}.json").write_text(json.dumps(metadata))
    for checks in runs(folder):
        assert (checks.problems, checks.notes, len(checks.remarks)) == ((), (), remarks)
        assert all("tl.debug_barrier()" in each for each in checks.remarks)


@pytest.mark.parametrize(
    ("name", "cause", "bystander"),
    [("hinted_start", 1, 0), ("hinted_wrap", 2, 0), ("descriptor_stride", 2, 0)],
)
def test_a_promise_that_proposed_values_break_is_only_remarked_on(planted, name, cause, bystander):
    excused, blamed = (run(planted / f"{name}-bug", proposed=[at]) for at in (cause, bystander))
    assert (excused.problems, len(blamed.problems), blamed.remarks) == ((), 1, ())
    assert "Give real ones" in excused.remarks[0]


def test_a_remark_is_a_note_of_the_run(planted):
    result = session_for(planted / "hinted_start/hinted_start.ttgir").run().result
    assert (result.problems, result.unchecked) == ((), ())
    assert "The proposed values are not aligned" in result.notes[0]


def test_an_access_that_is_not_aligned_is_reported(planted):
    folder = planted / "last_word"
    text = (folder / "last_word.ttir").read_text()
    assert "= tt.bitcast %src " in text
    lines = [each.replace("tt.bitcast %src ", "tt.bitcast %odd ") for each in text.splitlines()]
    first = next(at for at, each in enumerate(lines) if "tt.func" in each) + 1
    lines[first:first] = ["%one = arith.constant 1 : i32", "%odd = tt.addptr %src, %one : !tt.ptr<i8>, i32"]
    (moved := planted / "misaligned").mkdir()
    (moved / "last_word.ttir").write_text("\n".join(lines))
    for name in ("expected.txt", "arguments.npz"):
        (moved / name).write_bytes((folder / name).read_bytes())
    [problem] = run(moved, "ttir").problems
    assert "bytes 1 to 4 of src, which are not aligned to 4 bytes" in problem.message


@pytest.mark.parametrize(
    ("module", "limit", "name", "said"),
    [
        (history, "_MOST_BYTES", "overlapping_rows-bug", "dst is too large to check for races"),
        (ordering, "_MOST_CLOCK_BYTES", "wrong_lock", "too many programs synchronize"),
    ],
)
def test_past_a_limit_on_memory_a_note_says_what_went_unchecked(
    planted, monkeypatch, module, limit, name, said
):
    monkeypatch.setattr(module, limit, 64)
    checks = run(planted / name)
    assert checks.problems == ()
    assert said in checks.notes[0]


def test_an_origin_whose_operands_are_forgotten_is_still_named(planted, monkeypatch):
    monkeypatch.setattr(marks, "_REMEMBERED_BYTES", 1)
    [problem] = run(planted / "wraps_to_zero-bug").problems
    assert problem.message.startswith("This arithmetic overflows 32 bits")
    assert problem.program == (1, 0, 0)
