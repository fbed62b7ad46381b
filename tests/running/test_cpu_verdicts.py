"""A run on the CPU claims no more than it ran, and its proposed launch is small and worth running."""

import math
import shutil

import numpy as np
import pytest

import tritonscope as package
from app.cli.text.cpu_run import result_lines
from app.core.errors import UnavailableError
from app.running.results import RunFailedError
from tests.running.test_on_cpu import ADD, saved, session_for
from tests.support import FIXTURES

CLOCK = 'tt.elementwise_inline_asm "mov.b32 $0, %clock;" {constraints = "=r,r,r", packed_element = 1 : i32, pure = true}'  # noqa: E501
TILE = "tensor<1024xf32, #blocked>"


@pytest.fixture
def edited(tmp_path):
    """A copy of a dump's folder, with an edit to one stage."""

    def edit(stage, change):
        file = shutil.copytree(ADD, tmp_path / "copy") / f"vector_add.{stage}"
        lines = file.read_text().split("\n")
        file.write_text("\n".join(change(line) if "arith.addf" in line else line for line in lines))
        return file.parent

    return edit


@pytest.fixture
def scalar_kernel(tmp_path):
    """It has `%value`, its program's element of x."""

    def write(body, more=""):
        (file := tmp_path / "kernel.ttir").write_text(f"""module {{
tt.func public @kernel(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>{more}) {{
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %none = arith.constant 0.0 : f32
  %id = tt.get_program_id x : i32
  %from = tt.addptr %x, %id : !tt.ptr<f32>, i32
  %to = tt.addptr %y, %id : !tt.ptr<f32>, i32
  %value = tt.load %from : !tt.ptr<f32>
{body}
  tt.return
}}
}}""")
        return file

    return write


def test_unknown_assembly_that_was_edited_in_is_never_passed_over(edited):
    folder = edited(
        "ttgir", lambda line: line.replace("arith.addf", CLOCK).replace(TILE, f"{TILE}, {TILE} -> {TILE}")
    )
    for paths in ([folder], [folder, ADD], [ADD, folder]):
        with pytest.raises((RunFailedError, UnavailableError), match="%clock") as raised:
            session_for(*paths).run()
        assert raised.value.exit_status == 3


def test_the_ttir_stands_in_for_a_ttgir_only_where_nothing_is_compared(edited, tmp_path):
    folder = edited("ttgir", lambda line: f"{line}\n    ttg.unheard_of")
    result = session_for(folder).run().result
    assert (result.stage, "not all could be checked" in result.summary) == ("ttir", True)
    assert "shows no edit to the TTGIR" in result.unchecked[0]
    files = {"wanted": saved(tmp_path, "wanted", np.zeros(1024))}
    for options in ({"other": ADD}, {"files": files, "expected": {"out_ptr": "wanted"}}):
        with pytest.raises(RunFailedError, match="--stage ttir"):
            session_for(folder, scalars={"n": 1024}, **options).run()


def test_an_edit_to_a_stage_that_would_not_run_is_not_called_identical(edited):
    folder = edited("ttir", lambda line: line.replace("addf", "subf"))
    with pytest.raises(package.BadInputError, match="differ in their TTIR"):
        session_for(folder, ADD)
    assert session_for(folder, ADD, stage="ttir").run().result.comparison.verdict == "different"


def test_a_plan_that_is_sent_back_does_not_choose_the_ttir():
    plan = session_for(ADD).launch.plan.model_dump()
    assert (plan["stage"], session_for(ADD, **plan).launch.stage) == ("ttir", "ttgir")


def test_values_are_refused_once_an_input_or_the_kernel_is_another(tmp_path, edited):
    file = saved(tmp_path, "x", np.arange(1024.0))
    options = {"scalars": {"n": 1024}, "buffers": {"x_ptr": {"input": str(file)}}}
    run = session_for(ADD, None, {str(file): file}, **options).run().result
    [other] = package.load(edited("ttgir", lambda line: line.replace("addf", "subf")))
    with pytest.raises(package.BadInputError, match="what this kernel's run"):
        other.value(run, 11)
    np.save(file, np.ones(1024))
    with pytest.raises(package.BadInputError, match=r"x\.npy has changed since the run read x_ptr"):
        package.load(ADD)[0].value(run, 11)


@pytest.mark.parametrize(
    ("x", "made", "summary"),
    [
        ([0, 0], ("nan",), "A NaN was made at TTIR line 10: y holds 2 NaNs. Nothing else was found"),
        ([1, 2], ("infinity",), "No input has an infinity, but y holds 2 infinities. Nothing else"),
        ([np.inf, np.nan], (), "No problem found"),
    ],
)
def test_the_summary_tells_of_nans_and_infinities_that_no_input_had(
    scalar_kernel, tmp_path, x, made, summary
):
    file = scalar_kernel("%ratio = arith.divf %value, %none : f32\ntt.store %to, %ratio : !tt.ptr<f32>")
    files = {"x": saved(tmp_path, "x", np.float32(x))}
    result = session_for(file, None, files, grid=[2], buffers={"x": {"input": "x"}}).run().result
    assert (result.made, result.summary[: len(summary)], result.failed) == (made, summary, False)


def test_an_access_below_a_buffer_is_not_called_clean(scalar_kernel):
    body = """%row = arith.muli %id, %stride : i32
    %before = arith.subi %row, %one : i32
    %at = tt.addptr %x, %before : !tt.ptr<f32>, i32
    %early = tt.load %at : !tt.ptr<f32>
    tt.store %to, %early : !tt.ptr<f32>"""
    result = session_for(scalar_kernel(body, ", %stride: i32")).run().result
    assert result.summary == "Not known: the kernel reaches below the start of x, in 8 programs."
    assert "TTIR line 13 is below the start of x" in result.unchecked[0]


def test_a_test_for_the_last_program_does_not_bound_the_grid(scalar_kernel):
    body = """%count = tt.get_num_programs x : i32
    %last = arith.subi %count, %one : i32
    %has_next = arith.cmpi ne, %id, %last : i32
    scf.if %has_next {
      tt.store %to, %value : !tt.ptr<f32>
    }"""
    assert session_for(scalar_kernel(body)).launch.grid == (8, 1, 1)


def test_a_sum_that_the_first_program_clears_gets_programs_to_race_with(scalar_kernel):
    body = """%is_first = arith.cmpi eq, %id, %zero : i32
    scf.if %is_first {
      tt.store %y, %none : !tt.ptr<f32>
    }
    %old = tt.atomic_rmw fadd, acq_rel, gpu, %y, %value : (!tt.ptr<f32>, f32) -> f32"""
    result = session_for(scalar_kernel(body)).run().result
    assert (result.programs, [each.kind for each in result.problems]) == (8, ["race"])


def test_a_persistent_kernel_gets_a_few_tiles_for_each_of_a_few_programs():
    plan = session_for(FIXTURES / "findings/persistent").launch.plan
    assert (plan.grid, plan.scalars["M"], plan.scalars["N"]) == ((8,), 112, 64)


@pytest.mark.parametrize("build", [0, 1], ids=["with TMA", "lowered"])
def test_a_descriptor_takes_its_shape_from_its_file(tmp_path, build):
    kernel = package.load(FIXTURES / "running/recorded")[build]
    (file := tmp_path / "copy.ttir").write_text(kernel.text("ttir"))
    assert math.prod(session_for(file).launch.grid) <= 32
    x = np.arange(4800.0).reshape(2, 50, 48)
    files = {"x": saved(tmp_path, "x", x), "doubled": saved(tmp_path, "doubled", 2 * x)}
    session = session_for(file, None, files, buffers={"src": {"input": "x"}}, expected={"dst": "doubled"})
    result, parts = session.run().result, ("shape.0", "shape.1", "stride.0", "stride.1")
    assert [result.plan.scalars[f"dst.{part}"] for part in parts] == [100, 48, 48, 1]
    assert (result.problems, result.expected.verdict) == ((), "identical")


def test_an_expected_file_sizes_its_output(unmasked, tmp_path):
    files = {"y": saved(tmp_path, "y", np.zeros(2000))}
    result = session_for(unmasked, None, files, scalars={"n": 2000}, expected={"out_ptr": "y"}).run().result
    [problem] = result.problems
    assert (problem.kind, problem.byte_offset, problem.caveat) == ("out-of-bounds", 8000, None)


def test_a_failed_assert_is_no_partial_run(scalar_kernel):
    body = '%holds = arith.cmpi ne, %id, %zero : i32\ntt.assert %holds, "not the first" : i1'
    summary = session_for(scalar_kernel(body), grid=[1]).run().result.summary
    assert summary == "1 problem in a launch of 1 program."


def test_a_race_within_one_line_shows_it_once(scalar_kernel):
    session = session_for(scalar_kernel("tt.store %y, %value : !tt.ptr<f32>"))
    text = "\n".join(result_lines(session.run().result, session.launch.kernel))
    assert ("See also" in text, "and on the same line, program" in text) == (False, True)


@pytest.mark.parametrize(
    "options", [{"buffers": {"x_ptr": {"input": "a.txt"}}}, {"expected": {"out_ptr": "a.txt"}}]
)
def test_a_file_that_is_no_npy_is_named(options):
    with pytest.raises(package.BadInputError, match=r"a\.txt, the .*file for \w+_ptr, is not a \.npy file"):
        session_for(ADD, None, {"a.txt": ADD / "vector_add.ttir"}, **options)
