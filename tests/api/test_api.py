"""`import tritonscope`, on dumps and on what the installed Triton compiles."""

import asyncio
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
import pytest

import tritonscope
from app.running.devices import list_gpus
from tests.support import COMMAND, FIXTURES

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "app/examples"
MATMUL = EXAMPLES / "matmul"


def python(code, folder, name="script.py", **options):
    (folder / name).write_text(code)
    variables = {key: value for key, value in os.environ.items() if "DISPLAY" not in key and key != "BROWSER"}
    variables["TRITON_CACHE_DIR"] = str(folder / "cache")
    return subprocess.run(
        [sys.executable, name], cwd=folder, env=variables, capture_output=True, text=True, **options
    )


@pytest.mark.triton
def test_the_example_in_the_manual_runs_and_leaves_no_file(tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1]

    done = python(example, tmp_path)

    assert "limited by the bandwidth of DRAM" in done.stdout, done.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"script.py", "cache"}


def test_importing_loads_nothing_and_using_it_loads_no_triton(tmp_path):
    loaded = "print(sorted(sys.modules.keys() & {'app', 'numpy', 'torch', 'triton'}))\n"
    code = f"import sys, tritonscope\n{loaded}str(tritonscope.load({str(MATMUL)!r})[0])\n{loaded}"

    assert python(code, tmp_path).stdout == "[]\n['app', 'numpy']\n"


@pytest.mark.parametrize(
    ("theirs", "code"),
    [
        ("app.py", "import tritonscope"),
        ("parsers/__init__.py", "import tritonscope"),
        ("src/app.py", "import sys, tritonscope; sys.path.insert(0, 'src'); tritonscope.load"),
    ],
)
def test_a_module_that_hides_ours_is_named_and_not_run(tmp_path, theirs, code):
    (tmp_path / theirs).parent.mkdir(exist_ok=True)
    (tmp_path / theirs).write_text("print('ran')")

    done = python(code, tmp_path)

    assert re.search(rf"ImportError: Your module `\w+` \(.*{theirs}\) hides tritonscope's", done.stderr)
    assert done.stdout == ""


def test_a_kernel_says_what_inspect_does():
    (kernel,) = tritonscope.load([MATMUL, str(EXAMPLES / "kernels/matmul.py")])
    command = subprocess.run([*COMMAND, "inspect", MATMUL, "--no-details"], capture_output=True, text=True)

    assert str(kernel).split() == command.stdout.split()
    assert (kernel.name, kernel.constants, kernel.resources.shared_bytes) == ("matmul", None, 24576)
    assert kernel.text("ptx") == (MATMUL / "matmul.ptx").read_text()
    assert kernel.text("python") == (EXAMPLES / "kernels/matmul.py").read_text()
    verdict = kernel.verdict(grid=(2, 2), args={"N": 128, "K": 4096})
    assert (verdict.cause, verdict.guessed) == ("too-few-blocks", ())


@pytest.mark.triton
def test_a_recompile_is_diffed_and_checked_inside_an_event_loop():
    (kernel,) = tritonscope.load(MATMUL)

    async def cell():
        return kernel.compile(num_warps=1, maxnreg=32)

    with ThreadPoolExecutor() as thread:  # the browser's tests leave a loop running in this one
        starved = thread.submit(asyncio.run, cell()).result()
    changes, report = tritonscope.diff(MATMUL, starved), tritonscope.check(kernel, starved)

    assert starved.resources.spill_store_bytes > 0
    assert (changes.identical, changes.kernels) == (False, [("matmul", "changed")])
    assert "num_warps: 4 → 1" in str(changes)
    assert not report
    assert "spills" in repr(report)
    assert tritonscope.diff(EXAMPLES, EXAMPLES).identical
    assert tritonscope.check(EXAMPLES, EXAMPLES)
    assert not tritonscope.check(None, kernel, rules={"budgets": {"max_registers": 16}}).passed


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda _: tritonscope.load(None), "TRITON_INTERPRET"),
        (lambda _: tritonscope.load([]), "nothing to load"),
        (lambda _: tritonscope.load(""), "empty string"),
        (lambda _: tritonscope.load(3), "int cannot be loaded"),
        (lambda _: tritonscope.load("no/such/dump"), "does not exist"),
        (lambda kernel: tritonscope.load(kernel.text("ptx")), "taken as a path"),
        (lambda kernel: kernel.text("amdgcn"), "has no amdgcn stage"),
        (lambda kernel: kernel.verdict("H1000"), "No GPU is called 'H1000'"),
        (lambda kernel: kernel.verdict(args={"Q": 1}), "Q"),
        (lambda kernel: kernel.compile(warps=8), "options.warps: there is no such option"),
        (lambda kernel: kernel.run(device="tpu"), 'device is "gpu", "cpu" or "both"'),
        (lambda kernel: kernel.run(grid=0), "grid"),
        (lambda kernel: tritonscope.check(None, kernel), "must set a budget"),
    ],
)
def test_a_mistake_is_named(call, said):
    with pytest.raises(tritonscope.Error, match=said):
        call(*tritonscope.load(MATMUL))


@pytest.mark.skipif(bool(list_gpus()), reason="There is a GPU")
def test_a_run_with_no_gpu_is_unavailable():
    with pytest.raises(tritonscope.UnavailableError, match="no NVIDIA GPU"):
        tritonscope.load(MATMUL)[0].run()


def test_the_overview_keeps_a_dumps_text_as_text(tmp_path):
    ttgir = next((FIXTURES / "dumps/3.9-sm_80-add").glob("*.ttgir")).read_text()
    (tmp_path / "k.ttgir").write_text(re.sub(r"public @\w+", 'public @"<img src=x>"', ttgir))

    html = tritonscope.load(tmp_path)[0]._repr_html_()

    assert "&lt;img src=x&gt;" in html
    assert "<img" not in html


def test_show_serves_a_script_without_a_main_guard_until_it_is_killed(tmp_path):
    (script := tmp_path / "script.py").write_text(
        f"import tritonscope\nprint('once')\ntritonscope.show({str(EXAMPLES)!r})"
    )
    variables = {"TMPDIR": str(tmp_path), "TRITONSCOPE_HOST": "0.0.0.0", "TRITONSCOPE_PORT": "0"}
    with subprocess.Popen(
        [sys.executable, script], env=variables, stdout=subprocess.PIPE, text=True
    ) as caller:
        try:
            assert caller.stdout.readline() == "once\n"
            link = re.search(r"http://\S+", caller.stdout.readline())[0]
            (server,) = psutil.Process(caller.pid).children()
            with httpx.Client(trust_env=False) as http:
                page = http.get(link)
                rows = http.get(link.replace("/uploads", "/api/v1/uploads") + "/table").json()["kernels"]
                foreign = http.get(link, headers={"Host": "example.org"})
            bound = {each.laddr.ip for each in server.net_connections() if each.status == "LISTEN"}
        finally:
            caller.kill()
        assert caller.stdout.read() == ""
    server.wait(60)

    assert (len(rows), foreign.status_code, bound) == (7, 400, {"127.0.0.1"})
    assert "frame-ancestors http://localhost:*" in page.headers["Content-Security-Policy"]
    assert list(tmp_path.glob("tritonscope-show-*")) == []


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda kernel: tritonscope.diff(kernel, kernel, strict=True), "strict does not know 'True'"),
        (lambda kernel: tritonscope.check(kernel, kernel, rules=3), "a TOML file or a dict"),
        (lambda kernel: kernel.run(inputs={"a": 3}), "path of a .npy file for a"),
        (lambda kernel: kernel.run(inputs=["a"]), "inputs takes a dict"),
        (lambda kernel: kernel.compile(constants={"ACT": print}), "ACT cannot be"),
        (lambda _: tritonscope.load("~no-such-user/x"), "a user who does not exist"),
    ],
)
def test_an_argument_of_another_kind_is_named(call, said):
    with pytest.raises(tritonscope.BadInputError, match=said):
        call(tritonscope.load(MATMUL)[0])
