"""Past its budget, an analysis says that it does not know. Within it, the answer is whole."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from app.core.budget import OverBudgetError, one_analysis
from app.evaluation.addresses import Evaluator, Launch
from benchmarks.runaways import call_chain, nested_loops, unrolled_strided
from parsers.mlir import parse_mlir
from tests.support import FIXTURES

OVER = "more than an analysis may use"
REACH = 4 * (1023 * 16 + 1)


def report_of(api, kernel):
    return api.client.get(f"/api/v1/kernels/{kernel}/analysis").json()


def rules_of(report):
    return [each["rule"] for each in report["findings"]]


@pytest.mark.parametrize(
    "text",
    [nested_loops(12), call_chain(30), call_chain(150, calls=1)],
    ids=["loops", "doubling calls", "deep calls"],
)
def test_a_runaway_is_unknown_with_the_reason(api, text):
    kernel = api.kernel(text)
    plan = api.plan(kernel)
    assert (plan["grid"], plan["buffers"]["x"]["bytes"]) == (None, None)
    [need] = plan["needs"]
    assert OVER in need
    assert need.endswith("Give the grid; a value for n; a size for x.")

    verdict = api.post(kernel, "verdict").json()
    assert (verdict["cause"], OVER in verdict["message"]) == ("unknown", True)

    given = api.plan(kernel, grid=[1], scalars={"n": 100}, buffers={"x": {"bytes": REACH}})
    assert (given["needs"], given["buffers"]["x"]["bytes"]) == ([], REACH)
    assert "stays inside its buffers is unknown" in given["notes"][0]
    assert (given["traffic"]["load_sectors"], OVER in given["traffic"]["unknown"]) == (None, True)


def test_coalescing_that_was_not_judged_is_not_passed(api):
    shallow, deep = (report_of(api, api.kernel(nested_loops(depth))) for depth in (2, 12))
    assert ("uncoalesced" in rules_of(shallow), OVER in shallow["unchecked"]) == (True, False)
    assert "uncoalesced" not in rules_of(deep)
    assert "Coalescing at TTGIR line 24 is unknown" in deep["unchecked"]


def test_a_long_chain_of_calls_is_followed_to_its_end(api):
    assert api.plan(api.kernel(call_chain(40, calls=1)))["buffers"]["x"]["bytes"] == REACH


def test_many_strided_loads_are_judged_together(api):
    filled, sparse = (report_of(api, api.kernel(unrolled_strided(320, stride))) for stride in (320, 4096))
    assert (rules_of(filled), OVER in filled["unchecked"]) == ([], False)
    assert rules_of(sparse) == []  # 320 neighbours fill their sectors, however far off the next run is
    assert "uncoalesced" in rules_of(report_of(api, api.kernel(unrolled_strided(2, 4096))))


def test_a_tile_that_is_larger_than_its_uses_say_is_not_evaluated(api):
    [path] = (FIXTURES / "dumps/3.9-sm_80-add").glob("*.ttgir")
    lines = path.read_text().split("\n")
    at = next(n for n, line in enumerate(lines) if "tt.make_range" in line)
    lines[at] = lines[at].replace("1024", "65536")
    plan = api.plan(api.kernel("\n".join(lines)))
    assert plan["traffic"]["load_sectors"] is None
    assert "which is not evaluated" in plan["traffic"]["unknown"]


def test_an_array_beyond_the_budget_is_never_made():
    text = unrolled_strided(1).replace("%c0 = arith.constant 0", "%c0 = tt.get_program_id x")
    text = text.replace("%stride = arith.constant dense<1> :", "%stride = tt.splat %c0 : i32 ->")
    with pytest.raises(OverBudgetError, match="256 MiB"):
        list(Evaluator(parse_mlir(text)).accesses(Launch((1 << 20, 1, 1)), np.zeros((1 << 20, 3))))


def test_the_count_does_not_depend_on_what_was_remembered():
    evaluator, spent = Evaluator(parse_mlir(unrolled_strided(20))), []
    for _ in range(2):
        with one_analysis() as budget:
            assert len(list(evaluator.accesses(Launch((1, 1, 1)), np.zeros((1, 3))))) == 20
        spent.append(budget.steps)
    assert spent[0] == spent[1] > 40


def test_a_plan_is_given_up_when_its_client_has_left(api):
    kernel = api.kernel(unrolled_strided(320))
    arriving, sent = iter([{"type": "http.request"}]), []

    async def receive():
        return next(arriving, {"type": "http.disconnect"})

    async def send(message):
        sent.append(message)

    request = {"type": "http", "method": "POST", "path": f"/api/v1/kernels/{kernel}/launch-plan"}
    request |= {"scheme": "http", "query_string": b"", "headers": [(b"host", b"localhost")]}
    with ThreadPoolExecutor(1) as thread:  # Playwright may have a loop running in this one
        thread.submit(asyncio.run, api.client.app(request, receive, send)).result()
    assert b"The client left" in sent[1]["body"]
    assert api.plan(kernel)["buffers"]["x"]["bytes"] == 4 * 1024 * 320  # nothing half done was kept
