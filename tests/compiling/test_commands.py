"""`tritonscope compile` and `tritonscope toolchain`."""

import json
import sys

import pytest

from app.compiling.installing import add_toolchain, remove_toolchain
from app.core.errors import BadInputError, NotFoundError
from app.core.progress import Silent
from tests.compiling.support import COPY, DUMPS, INSTALLED, replaced
from tests.support import FIXTURES

pytestmark = pytest.mark.triton


def test_compile_writes_a_folder_that_reads_as_the_new_kernel(tritonscope, tmp_path, client, kernel_of):
    out = tmp_path / "out"

    done = tritonscope(
        "compile", DUMPS / "2.2-sm_90-add", "--target", "sm_80", "--option", "num_warps=8", "--out", out
    )

    assert done.returncode == 0, done.stderr
    assert " registers, 0 bytes of spill stores" in done.stdout
    assert {path.suffix for path in out.iterdir()} == {
        ".ttir",
        ".ttgir",
        ".llir",
        ".ptx",
        ".cubin",
        ".sass",
        ".json",
    }
    kernel = client.get(f"/api/v1/kernels/{kernel_of(out)}").json()
    assert (kernel["target"], kernel["num_warps"], kernel["warnings"]) == ("sm_80", 8, [])


def test_compile_takes_a_python_file_with_the_files_that_it_imports(tritonscope):
    pointers = [f"--signature={name}_ptr=*fp16:16" for name in ("x", "gain", "bias", "out")]
    others = ["--signature=width=i32", "--signature=eps=fp32", "--constexpr=BLOCK=2**8"]

    done = tritonscope("compile", FIXTURES / "kernels" / "layer_norm.py", *pointers, *others, "--json")

    (report,) = json.loads(done.stdout)
    assert (report["name"], report["error"]) == ("layer_norm", None)
    assert report["resources"]["registers"] > 0


def test_exit_status_tells_bad_input_from_what_cannot_be_done_here(tritonscope, tmp_path):
    (tmp_path / "copy.py").write_text(replaced(COPY, "constexpr):", "constexpr)"))

    bad = tritonscope("compile", tmp_path / "copy.py")
    absent = tritonscope("compile", DUMPS / "3.9-sm_80-add", "--toolchain", "2.1.0")

    assert (bad.returncode, "Line 6: SyntaxError" in bad.stderr) == (2, True)
    assert (absent.returncode, "tritonscope toolchain add 2.1.0" in absent.stderr) == (3, True)


def test_an_interpreter_is_registered_used_and_forgotten(tritonscope, tmp_path):
    def run(*arguments):
        return tritonscope(*arguments, env={"TRITONSCOPE_TOOLCHAINS": str(tmp_path / "toolchains")})

    assert run("toolchain", "add", sys.executable, "--name", "mine").returncode == 0
    listed = json.loads(run("toolchain", "list", "--json").stdout)
    assert [(each["name"], each["kind"]) for each in listed] == [
        (INSTALLED.name, "installed"),
        ("mine", "registered"),
    ]
    (report,) = json.loads(run("compile", DUMPS / "3.9-sm_80-add", "--toolchain", "mine", "--json").stdout)
    assert report["origin"]["toolchain"] == "mine"

    assert run("toolchain", "remove", "mine").returncode == 0
    assert not (tmp_path / "toolchains" / "mine").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("/no/such/python", None), "neither a release"),
        (("1.1.1", None), "from 2.0.0 on"),
        (("2.3.1", "../up"), "name takes letters"),
    ],
)
def test_adding_refuses_bad_input(settings, arguments, said):
    what, name = arguments
    with pytest.raises(BadInputError, match=said):
        add_toolchain(what, settings, Silent(), name)


def test_removing_stays_inside_the_toolchains_folder(settings, tmp_path):
    (tmp_path / "toolchains").mkdir()
    (tmp_path / "toolchain.json").touch()

    with pytest.raises(NotFoundError):
        remove_toolchain("..", settings.model_copy(update={"toolchains": tmp_path / "toolchains"}))
