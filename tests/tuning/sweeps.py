"""Builds of fixtures/tuning/kernels.py, and sweeps over them."""

from app.compiling import CompileRequest, compile_kernel
from app.core.kernel import Kernel
from app.core.manifest import Manifest
from app.core.progress import Silent
from app.core.settings import Settings
from app.tuning.sweep.records import TuneRequest
from app.tuning.sweep.sweeping import Means, Sweep
from tests.support import FIXTURES

SOURCE = FIXTURES / "tuning/kernels.py"
SCALE = {"FACTOR": 3, "TRAP": False, "BLOCK": 128}


def request_for(function, integers="", pointers="x out", **constexprs):
    signature = dict.fromkeys(pointers.split(), "*fp32:16") | dict.fromkeys(integers.split(), "i32:16")
    return CompileRequest(
        stage="python", text=SOURCE.read_text(), function=function, signature=signature, constexprs=constexprs
    )


def built(*arguments, **constexprs):
    blank = Kernel(Manifest(name="kernel", path=""), {}.__getitem__)
    return compile_kernel(blank, request_for(*arguments, **constexprs), Settings(), Silent())


def swept(kernel, *, has_gpu=False, progress=None, **request):
    means = Means(Settings(), progress or Silent(), {}.__getitem__, width=2, has_gpu=has_gpu)
    return Sweep(kernel, TuneRequest(**request), means).run()
