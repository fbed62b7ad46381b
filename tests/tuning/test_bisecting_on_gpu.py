import pytest

from app.cli.choosing import kernel_at
from app.compiling import CompileRequest, compile_kernel
from app.core.progress import Silent
from app.gate.policy import Policy
from app.running.results import RunOptions
from app.running.runner import Runner
from app.tuning.bisecting.judging import Judge
from tests.compiling.support import DUMPS, replaced

pytestmark = [pytest.mark.triton, pytest.mark.gpu]


def test_a_build_is_bad_when_it_gives_other_output(settings):
    dump = kernel_at(DUMPS / "2.2-sm_90-add", None, settings)

    def build(*edit):
        text = replaced(dump.text("ttir"), *edit) if edit else None
        return compile_kernel(dump, CompileRequest(stage="ttir", text=text), settings, Silent())

    judge = Judge(Policy(), RunOptions(), Runner(settings, Silent(), bytes))

    def rules(other):
        return {each.rule for each in judge.against(build(), other).symptoms}

    assert rules(build()) == set()
    assert rules(build("arith.addf", "arith.subf")) == {"output"}
