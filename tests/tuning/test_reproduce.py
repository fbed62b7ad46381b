"""Reproducers are run as their readers would run them."""

import ast
import json
import re

import numpy as np
import pytest

from app.compiling import CompileRequest, compile_kernel
from app.compiling.python_files import file_kernel
from app.core.errors import BadInputError
from app.core.progress import Silent
from tests.compiling.support import needs_triton_3_9
from tests.tuning.taking_home import ASSEMBLY, DUMPS, PROGRAMS, command, python, unzipped

pytestmark = pytest.mark.triton

SCALE = ["--kernel", "scale", "--constexpr", "BLOCK=256", "--signature", "n=i32"]
SCALE += ["--signature", "x_ptr=*fp32:16", "--signature", "y_ptr=*fp32"]


def reproduce(path, out, *flags):
    return json.loads(command("reproduce", path, "--out", out, "--json", *flags))


def argument_expressions(script):
    [table] = (
        each.value
        for each in ast.parse(script).body
        if isinstance(each, ast.Assign) and ast.unparse(each.targets) == "arguments"
    )
    return {key.value: ast.unparse(value) for key, value in zip(table.keys, table.values, strict=True)}


def compiles(out, tmp_path):
    """The PTX that the script makes. It gets that far with no GPU, and asks PyTorch only if there is one."""
    (stand_in := tmp_path / "stand-in").mkdir(exist_ok=True)
    (stand_in / "torch.py").write_text("class cuda:\n    is_available = bool\n")
    ran = python(out / "reproduce.py", PYTHONPATH=stand_in, TRITON_CACHE_DIR=tmp_path / "cache")
    assert ran.stderr.endswith("There is no GPU to launch it on.\n"), ran.stderr
    [ptx] = (tmp_path / "cache").glob("*/*.ptx")
    return ptx.read_text()


def instructions(ptx):
    return re.findall(r"(?m)^\s+(?:@%p\d+ )?[a-z].*;", ptx)


def test_the_script_starts_from_the_python_and_gives_the_same_code(settings, tmp_path):
    made = reproduce(PROGRAMS / "program.py", tmp_path / "out", *SCALE, "--arg", "n=1000", "--seed", 7)
    assert (made["stage"], made["files"]) == ("python", ["reproduce.py", "kernel.py", "README.txt"])
    kept = (tmp_path / "out/kernel.py").read_text()
    assert re.findall(r"(?m)^(?:def )?(\w+)(?:\(| =)", kept) == ["FACTOR", "centred", "scale"]
    assert argument_expressions(made["script"])["x_ptr"] == "torch.randn(1000)"
    assert "manual_seed(7)" in made["script"]
    signature = {"x_ptr": "*fp32:16", "y_ptr": "*fp32", "n": "i32"}
    request = CompileRequest(stage="python", function="scale", signature=signature, constexprs={"BLOCK": 256})
    own = compile_kernel(file_kernel(PROGRAMS / "program.py"), request, settings, Silent())
    assert instructions(compiles(tmp_path / "out", tmp_path)) == instructions(own.text("ptx")) != []


def test_python_that_does_not_stand_alone_gives_way_to_the_ir(tmp_path):
    text = (PROGRAMS / "program.py").read_text().replace("constexpr(3.0)", "constexpr(len(re.escape('abc')))")
    (file := tmp_path / "program.py").write_text(text)
    made = reproduce(file, tmp_path / "out", *SCALE)
    assert made["stage"] == "ttgir"
    assert any("does not stand alone" in each for each in made["notes"])


@needs_triton_3_9
def test_an_edit_to_the_ptx_goes_along(api, client, tmp_path):
    edited = api.edit(api.kernel("3.9-sm_80-add"), "ptx", "add.f32", "mul.f32")
    made = api.run(edited, "reproduce", grid=[3])
    assert "kernel[(3, 1, 1)]" in made["script"]
    out = unzipped(client.get(f"/api/v1/reproducers/{made['id']}"), tmp_path / "zip")
    assert "mul.f32" in compiles(out, tmp_path)
    assert client.get(f"/api/v1/reproducers/{'0' * 64}").status_code == 404


def test_ptx_of_an_old_release_needs_no_ir(tmp_path):
    ptx = DUMPS / "2.3-sm_80-softmax/row_softmax.ptx"
    sizes = ["--grid", 2, "--shared-bytes", 64, *(f"--bytes=arg{n}=4096" for n in (0, 1))]
    reproduce(ptx, tmp_path / "out", *sizes, *(f"--arg=arg{n}=16" for n in (2, 3)))
    assert compiles(tmp_path / "out", tmp_path) == ptx.read_text()


def test_indices_stay_in_range_and_names_stay_data(tmp_path):
    names = ['it\'s "x"\n$(touch y)', "../../z')\nimport os#"]
    spelled = ["".join(f"\\{byte:02X}" for byte in each.encode()) for each in names]
    (file := tmp_path / "k.ttir").write_text(f"""module {{
  tt.func public @k(%arg0: !tt.ptr<i32> loc("{spelled[0]}"("k.py":1:0)), \
%arg1: !tt.ptr<f32> loc("{spelled[1]}"("k.py":1:0))) {{
    %i = tt.load %arg0 : !tt.ptr<i32>
    %p = tt.addptr %arg1, %i : !tt.ptr<f32>, i32
    %one = arith.constant 1.0 : f32
    tt.store %p, %one : !tt.ptr<f32>
    tt.return
  }}
}}
""")
    made = reproduce(file, tmp_path / "a" / "out")
    indices, table = (arguments := argument_expressions(made["script"])).values()
    assert list(arguments) == names
    assert int(re.search(r"randint\(0, (\d+)", indices)[1]) <= int(re.search(r"zeros\((\d+)", table)[1])
    assert made["files"] == ["reproduce.py", "kernel.ttir", "README.txt"]


def test_a_value_in_the_metadata_is_not_put_into_the_script_as_code(tmp_path):
    command("compile", PROGRAMS / "program.py", *SCALE, "--out", dump := tmp_path / "dump")
    metadata = json.loads((dump / "scale.json").read_text())
    metadata["python"]["constexprs"]["BLOCK"] = "print('injected') or 256"
    (dump / "scale.json").write_text(json.dumps(metadata))
    with pytest.raises(BadInputError, match="BLOCK is more than data"):
        reproduce(dump, tmp_path / "out", "--stage", "python")


@needs_triton_3_9
def test_a_real_abort_in_a_pass_is_shrunk(tmp_path):
    types = {"a_ptr": "*fp16", "b_ptr": "*fp16", "c_ptr": "*fp32", "total_ptr": "*fp32", "K": "i32"}
    flags = [f"--signature={name}={kind}:16" for name, kind in types.items()]
    made = reproduce(PROGRAMS / "failures.py", tmp_path, "--target=sm_100", "--shrink-seconds=250", *flags)
    assert (made["kind"], made["failing_pass"]) == ("crash", "TritonGPUPartitionLoops")
    assert made["ops_after"] <= made["ops_before"] / 3
    assert "mma" in (tmp_path / "unshrunk.mlir").read_text()
    assert "tc_gen5_mma" not in (tmp_path / "crash.mlir").read_text()
    ran = python(tmp_path / "reproduce.py")
    assert "'tt.reduce' op operation destroyed but still has uses" in ran.stderr
    assert "in <module>\n    manager.run(" in ran.stderr  # and so the IR was valid


def test_invalid_ir_is_the_users_error_and_no_crash(tmp_path):
    (file := tmp_path / "k.ttir").write_text(ASSEMBLY.replace("math.exp %x : f32", "math.exp %x : f16"))
    with pytest.raises(BadInputError, match=r"Line 5.*Only a failure of the compiler"):
        reproduce(file, tmp_path / "out")


@pytest.mark.gpu
@pytest.mark.parametrize("stage", ["python", "ttir", "ttgir", "ptx"])
def test_the_script_launches_and_times_the_kernel(tmp_path, stage):
    np.save(tmp_path / "x.npy", x := np.arange(256, dtype=np.float32))
    launch = ["--stage", stage, "--arg", "n=256", "--input", f"x_ptr={tmp_path / 'x.npy'}"]
    reproduce(PROGRAMS / "program.py", tmp_path / "out", *SCALE, *launch)
    ran = python(tmp_path / "out/reproduce.py")
    assert f"'y_ptr': sum {3 * (x - x.max()).sum():.9g}, 0 NaN" in ran.stdout, ran.stderr
    assert float(re.search(r"([\d.]+) us on", ran.stdout)[1]) > 0
