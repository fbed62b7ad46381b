"""An edit reaches a real compile in a program that knows nothing of it."""

import json
import shutil

import pytest

from app.core.errors import BadInputError
from tests.compiling.support import needs_triton_3_9
from tests.tuning.taking_home import DUMPS, PROGRAMS, command, python, unzipped

pytestmark = pytest.mark.triton

KEY = "A" * 52


def compiled_by(folder, *arguments):
    """The folders that the program leaves for its first build."""
    places = {"TRITON_DUMP_DIR": folder / "dump", "TRITON_CACHE_DIR": folder / "cache"}
    ran = python(*arguments, TRITON_KERNEL_DUMP=1, TORCHINDUCTOR_CACHE_DIR=folder / "inductor", **places)
    assert "factors 3" in ran.stdout, ran.stderr
    return {
        kind: next(
            each.parent for each in folder.glob(f"{kind}/*/*.ttgir") if "<512x" not in each.read_text()
        )
        for kind in ("dump", "cache")
    }


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    return compiled_by(tmp_path_factory.mktemp("own"), PROGRAMS / "program.py")


def by_five(text):
    return text.replace("3.000000e+00", "5.000000e+00").replace("0f40400000", "0f40A00000")


def edited_copy(folder, parent, stage, edit=by_five, name=None):
    copy = shutil.copytree(folder, parent / folder.name)
    [file] = copy.glob(f"*.{stage}")
    edited = file.with_name(name or file.name)
    edited.write_text(edit(file.read_text()))
    return edited


def factors(out, *arguments, **variables):
    ran = python(*arguments or [PROGRAMS / "program.py"], under=["sh", out / "run.sh"], **variables)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.splitlines()[-1]


def override(path, out, *flags):
    return json.loads(command("override", path, "--out", out, "--json", *flags))


def test_an_edit_in_a_dump_goes_under_its_key_and_leaves_the_users_warm_cache_alone(own, tmp_path):
    file, out = edited_copy(own["dump"], tmp_path, "ttgir"), tmp_path / "it's $(here)"
    made = override(file.parent, out)
    assert (made["stage"], made["key"]) == ("ttgir", own["dump"].name)
    assert [each.name for each in (out / made["key"]).iterdir()] == ["scale.ttgir"]
    cubin = (own["cache"] / "scale.cubin").read_bytes()
    assert factors(out, TRITON_CACHE_DIR=own["cache"].parent) == "factors 5 3"
    assert (own["cache"] / "scale.cubin").read_bytes() == cubin


def test_a_cache_folder_does_not_tell_the_key_and_the_hook_changes_only_its_build(own, tmp_path):
    made = override(
        edited_copy(own["cache"], tmp_path, "llir", name="faster.ll"),
        tmp_path / "out",
        "--original",
        own["cache"],
    )
    assert (made["stage"], made["way"], made["key"]) == ("llir", "hook", None)
    assert "cache folder" in made["explanation"]
    assert factors(tmp_path / "out") == "factors 5 3"


@pytest.mark.parametrize("stage", ["llir", "ptx"])
def test_the_stage_that_was_edited_in_place_is_found(own, tmp_path, stage):
    made = override(edited_copy(own["dump"], tmp_path, stage).parent, tmp_path / "out")
    # The TTGIR goes along, since the launch's warps and shared memory come from it.
    assert made["files"][:2] == [f"{made['key']}/scale.ttgir", f"{made['key']}/scale.{stage}"]


def test_a_dump_with_no_edit_is_refused(own, tmp_path):
    with pytest.raises(BadInputError, match="does not show one of them as edited"):
        override(own["dump"], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_file_that_was_not_edited_is_refused_and_the_edited_one_is_named(own, tmp_path):
    with pytest.raises(BadInputError, match=r"This ttgir is unchanged.*Edit it first"):
        override(own["dump"] / "scale.ttgir", tmp_path / "out")
    file = edited_copy(own["cache"], tmp_path, "ttgir")
    with pytest.raises(BadInputError, match=r"This ptx is unchanged.*looks edited beside it: the ttgir"):
        override(file.with_suffix(".ptx"), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_directive_alone_is_an_edit(own, tmp_path):
    file = edited_copy(
        own["dump"], tmp_path, "ptx", lambda text: text.replace(".reqntid", ".maxnreg 32\n.reqntid")
    )
    assert ".maxnreg 32" in (tmp_path / "out" / override(file, tmp_path / "out")["edited_file"]).read_text()


def test_an_edited_ttir_is_found_and_another_builds_edit_shares_its_folder(own, tmp_path):
    out = tmp_path / "out"
    made = override(edited_copy(own["cache"], tmp_path, "ttir").parent, out)
    assert (made["stage"], made["warnings"]) == ("ttir", [])
    assert (out / made["edited_file"]).with_name("original.source").exists()  # or every build would get it
    [other] = (each for each in own["cache"].parent.glob("*/scale.ttgir") if each.parent != own["cache"])
    override(edited_copy(other.parent, tmp_path, "ttgir", name="mine.ttgir"), out, "--original", other)
    ran = python(PROGRAMS / "program.py", under=["sh", out / "run.sh"])
    assert "factors 5 5" in ran.stdout
    assert "Not overriding" not in ran.stderr


def test_the_zip_carries_an_edit_of_an_edit(own, api, client, tmp_path):
    pasted = api.kernel((own["cache"] / "scale.ttgir").read_text())
    wider = api.edit(pasted, "ttgir", "3.000000e+00", "4.000000e+00")
    kernel = api.edit(wider, "ptx", "0f40800000", "0f40A00000")
    out = unzipped(client.get(f"/api/v1/kernels/{kernel}/override.zip"), tmp_path / "zip")
    assert sorted(each.name for each in out.glob("*/edited.*")) == ["edited.ptx", "edited.ttgir"]
    assert factors(out) == "factors 5 3"
    assert "has no edit" in client.get(f"/api/v1/kernels/{pasted}/override").json()["detail"]


@needs_triton_3_9
def test_only_text_in_the_programs_own_dialect_is_offered(api, client):
    dump = api.kernel("3.6-sm_90-layer_norm")
    typed = api.edit(dump, "ptx", "add.f32", "sub.f32")
    assert client.get(f"/api/v1/kernels/{typed}/override").json()["stage"] == "ptx"
    remade = api.run(dump, "compile", options={"num_warps": 8})["kernel_id"]
    detail = client.get(f"/api/v1/kernels/{remade}/override").json()["detail"]
    assert "it is IR of Triton 3.9, and the program has 3.6" in detail


@pytest.mark.parametrize(
    ("dump", "stage", "old", "new", "reason"),
    [
        ("3.9-sm_90-dump-add", "ttgir", "cuda:90", "cuda:80", "it is for sm_80"),
        ("3.9-sm_90-dump-add", "ttgir", "@vector_add(", "@other(", "is called other"),
        ("3.9-sm_90-dump-add", "ttgir", "@vector_add(", "@vector_add(%more: i32, ", "takes 5 parameters"),
        ("3.9-sm_90-dump-add", "ttgir", "!tt.ptr<f32> {", "!tt.ptr<f16> {", "parameter 1 is"),
        ("3.9-sm_90-dump-add", "ttgir", 'num-ctas" = 1', 'num-ctas" = 2', "it has 2 CTAs"),
        ("3.9-sm_90-dump-add", "ptx", ".reqntid 128", ".reqntid 256", "is for 8 warps"),
        ("3.9-sm_90-dump-add", "ptx", "", "", "the same as the original"),
        ("3.2-sm_80-layer_norm", "ttgir", 'num-warps" = 4', 'num-warps" = 8', "Set num_warps=8"),
        ("2.3-sm_80-softmax", "ptx", "ret;", "ret; ", "cannot override"),
        ("2.2-sm_90-add", "ptx", "ret;", "exit;", "only by the name of the kernel's folder"),
    ],
)
def test_what_an_override_cannot_carry_is_refused(tmp_path, dump, stage, old, new, reason):
    [original] = (DUMPS / dump).glob(f"*.{stage}")
    name = f"{original.stem}.mine.{stage}"
    file = edited_copy(DUMPS / dump, tmp_path, stage, lambda text: text.replace(old, new), name)
    with pytest.raises(BadInputError, match=reason):
        override(file, tmp_path / "out")


def test_no_file_of_the_users_is_replaced_unasked(tmp_path):
    dump = shutil.copytree(DUMPS / "3.2-sm_80-layer_norm", tmp_path / "dump" / KEY)
    (dump / "layer_norm.json").unlink()
    (out := tmp_path / "out").mkdir()
    (out / "run.sh").write_text("mine")
    with pytest.raises(BadInputError, match=r"run\.sh.*--force"):
        override(dump / "layer_norm.ptx", out)
    assert [each.read_text() for each in out.iterdir()] == ["mine"]
    uncompiled, unsure, *_ = override(dump / "layer_norm.ptx", out, "--force")["warnings"]
    assert "was not compiled" in uncompiled
    assert "the file that was edited cannot be told" in unsure
    for folder in (out, dump.parent):  # a later stage under the key would hide the new edit
        with pytest.raises(BadInputError, match="Triton would use it too"):
            override(dump / "layer_norm.ttgir", folder, "--force")


def test_a_kernels_name_stays_data(tmp_path):
    text = (DUMPS / "3.2-sm_80-layer_norm/layer_norm.ttgir").read_text()
    (file := tmp_path / "k.ttgir").write_text(text.replace("@layer_norm", '@"../../x\'$(touch y)\\0A"'))
    made = override(file, tmp_path / "a" / "out")
    assert "$(touch y)" in made["name"]
    assert all(set(name).isdisjoint("$'\n") and ".." not in name for name in made["files"])
    assert "touch" not in (tmp_path / "a/out/run.sh").read_text()
    assert any("every build of" in each for each in made["warnings"])


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["dump", "cache"])
@pytest.mark.parametrize("stage", ["ttgir", "llir", "ptx"])
def test_the_edit_runs_inside_the_unchanged_program(tmp_path, kind, stage):
    program = PROGRAMS / "program.py", "launch"
    override(edited_copy(compiled_by(tmp_path, *program)[kind], tmp_path / "copy", stage), tmp_path / "out")
    assert factors(tmp_path / "out", *program, TRITON_CACHE_DIR=tmp_path / "cache") == "factors 5 3"


@pytest.mark.gpu
@pytest.mark.parametrize(("kind", "stage"), [("dump", "ttgir"), ("cache", "ptx")])
def test_the_edit_runs_inside_torch_compile(tmp_path, kind, stage):
    program = PROGRAMS / "inductor.py"
    compiled_by(tmp_path, program)
    for number, build in enumerate(each.parent for each in tmp_path.glob(f"{kind}/*/*.ttgir")):
        # Inductor tries several configs, and any of them may win.
        override(edited_copy(build, tmp_path / f"copy{number}", stage), tmp_path / "out", "--force")
    warm = {"TRITON_CACHE_DIR": tmp_path / "cache", "TORCHINDUCTOR_CACHE_DIR": tmp_path / "inductor"}
    assert factors(tmp_path / "out", program, **warm) == "factors 5"


@pytest.mark.gpu
def test_a_recompile_with_other_warps_is_launched_with_them(tmp_path):
    program = PROGRAMS / "program.py", "launch"
    original = compiled_by(tmp_path, *program)["cache"]
    edited = edited_copy(original, tmp_path / "copy", "ttir")
    command("compile", edited, "--option", "num_warps=8", "--out", tmp_path / "wide")
    override(tmp_path / "wide", tmp_path / "out", "--original", original)
    assert factors(tmp_path / "out", *program) == "factors 5 3"
    assert any(".reqntid 256" in each.read_text() for each in tmp_path.glob("out/cache/*/*.ptx"))
