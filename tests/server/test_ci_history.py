"""A project's commits as CI sends them: again, out of order, and by the manual's own commands."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from app.services.upkeep import prune
from tests.server.setups import on_both_databases, on_postgres
from tests.support import COMMAND, FIXTURES

GATE = FIXTURES / "gate"
GOOD, BAD = GATE / "before/scale", GATE / "after/scale"
COMPILE = """
import importlib.util, sys
import triton
from triton.backends.compiler import GPUTarget

for checkout in sys.argv[1:]:
    spec = importlib.util.spec_from_file_location("ops", f"{checkout}/ops.py")
    spec.loader.exec_module(ops := importlib.util.module_from_spec(spec))
    triton.knobs.cache.dir = f"{checkout}/kernels"
    names = ops.scale.arg_names
    types = {name: "*fp32" if name.endswith("ptr") else "i32" for name in names} | {"BLOCK": "constexpr"}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(names) - 1)}
    source = triton.compiler.ASTSource(ops.scale, types, {"BLOCK": 1024}, aligned)
    triton.compile(source, target=GPUTarget("cuda", 80, 32))
"""


@pytest.fixture
def job(client, upload):
    def run(folder, commit, ref="main", **asked):
        head = upload(folder, project="ops", ref=ref, commit=commit)["id"]
        return head, client.post("/api/v1/checks", json={"head": head, "base_ref": "main", **asked})

    return run


def history(client):
    return [each["id"] for each in client.get("/api/v1/projects/ops/history").json()["uploads"]]


@pytest.mark.triton
@on_postgres
def test_a_failed_job_fails_again_from_a_fresh_checkout(client, job, tmp_path):
    checkouts = [tmp_path / name for name in ("first", "second")]
    for checkout in checkouts:
        checkout.mkdir()
        shutil.copy(GATE / "after/ops.py", checkout)
    subprocess.run([sys.executable, "-c", COMPILE, *checkouts], check=True)
    good, _ = job(GOOD, "a")
    attempts = [job(checkout / "kernels", "b") for checkout in checkouts]
    assert attempts[0][0] != attempts[1][0]
    for _, reply in attempts:
        (kernel,) = reply.json()["kernels"]
        assert (reply.json()["base"], kernel["violations"][0]["rule"]) == (good, "vector-width")
    assert history(client) == [good, attempts[1][0]]
    assert len(client.get("/api/v1/uploads").json()["items"]) == 3


@on_both_databases
@pytest.mark.settings(retention_bytes=1)
def test_an_old_commit_that_comes_again_keeps_its_place(client, job, workspace):
    (a, _), (b, _) = job(BAD, "a"), job(GOOD, "b")
    again, reply = job(GATE / "after/row_sum", "a")
    assert (reply.status_code, history(client)) == (404, [again, b])
    assert job(BAD, "c", ref="fix")[1].json()["base"] == b
    assert job(BAD, "b", ref="same-commit")[1].json()["base"] == again

    assert {each.id for each in prune(workspace)} == {a, again}
    once_more, _ = job(BAD, "a")
    assert history(client) == [once_more, b]


@on_both_databases
def test_a_report_links_to_the_check_under_its_own_rules(client, job):
    base, _ = job(GOOD, "a")
    rules = 'waive = ["vector-width"]  # <b>agreed</b>'
    head, reply = job(BAD, "b", rules=rules)
    report = reply.json()
    assert report["passed"]
    assert not client.get("/api/v1/checks", params={"base": base, "head": head}).json()["passed"]
    assert client.get(f"/api/v1/checks/{report['id']}").json() == report
    assert job(BAD, "b", rules=rules)[1].json()["id"] == report["id"]
    client.delete(f"/api/v1/uploads/{base}")
    page = client.get(report["url"]).text
    assert [said for said in ("Passed.", "&lt;b&gt;agreed", "Waived for scale") if said not in page] == []
    client.delete(f"/api/v1/uploads/{head}")
    assert client.get(report["url"]).status_code == 404


def test_checks_with_no_base(client, job):
    head, first = job(GOOD, "a", rules='waive_unevaluated = ["base"]')
    assert (first.json()["passed"], first.json()["waived"][0]["rule"]) == (True, "base")
    alone = {"head": head, "rules": {"budgets": {"max_registers": 8}}}
    (kernel,) = client.post("/api/v1/checks", json=alone).json()["kernels"]
    assert [each["rule"] for each in kernel["violations"]] == ["registers"]
    for nothing in ({"head": head}, alone | {"base_ref": ""}):
        assert client.post("/api/v1/checks", json=nothing).status_code == 422


@pytest.fixture
def manual(server, workspace, tmp_path):
    """Runs the block of docs/ci.md that holds a word, in a shell that does not stop at errors."""
    blocks = re.findall(r"```sh\n(.*?)```", (FIXTURES.parents[1] / "docs/ci.md").read_text(), re.S)
    token = workspace.store.tokens.create("ci", ["read", "upload"])

    def run(word, kernels, rules="", **variables):
        (block,) = (each for each in blocks if word in each)
        (tmp_path / "kernels").unlink(missing_ok=True)
        (tmp_path / "kernels").symlink_to(kernels)
        (tmp_path / "tritonscope.toml").write_text(rules)
        given = {"SERVER": server, "TRITONSCOPE_TOKEN": token, "BRANCH": "main", "no_proxy": "*"} | variables
        script = f'tritonscope() {{ {shlex.join(COMMAND)} "$@"; }}\n{block}'
        done = subprocess.run(
            ["sh", "-c", script], cwd=tmp_path, env=os.environ | given, capture_output=True, text=True
        )
        return done.returncode, done.stdout

    return run


@on_postgres
def test_the_manuals_commands(manual, workspace, tmp_path):
    (tmp_path / "empty").mkdir()
    upload_only = workspace.store.tokens.create("blind", ["upload"])
    for kernels, variables, said in [
        (GOOD, {"TRITONSCOPE_TOKEN": "wrong"}, "needs a valid token"),
        (GOOD, {"TRITONSCOPE_TOKEN": upload_only}, "read scope"),
        (GOOD, {"SHA": ""}, "commit is empty"),
        (GOOD, {"rules": "wave = []"}, "Did you mean 'waive'"),
        (tmp_path / "empty", {}, "holds no files"),
    ]:
        status, printed = manual("curl", kernels, **{"SHA": "a"} | variables)
        assert (status, said in printed) == (22, True), printed
    assert workspace.store.uploads.totals()[0] == 0

    status, printed = manual("curl", GOOD, SHA="a")
    assert (status, "[base] There is no earlier upload" in printed) == (22, True)
    assert manual("curl", GOOD, 'waive_unevaluated = ["base"]', SHA="a")[0] == 0
    assert manual("curl", GOOD, SHA="b")[0] == 0
    branch = "fix/#123&ref=main;type=x"
    status, printed = manual("curl", BAD, SHA="c", BRANCH=branch)
    assert (status, "[vector-width]" in printed) == (22, True)
    assert workspace.store.uploads.page(limit=1).items[0].ref == branch
    assert manual("curl", BAD, 'waive = ["vector-width"]', SHA="c", BRANCH=branch)[0] == 0

    status, printed = manual("tritonscope push", BAD, SHA="d", BRANCH="topic")
    assert (status, "[vector-width]" in printed) == (1, True)


def test_rules_under_another_name_are_refused(client):
    files = {"files": ("k.ptx", (GOOD / "scale.ptx").read_bytes()), "rule": ("rules.toml", b"")}
    reply = client.post("/api/v1/uploads?check=json", files=files, data={"base_ref": "main"})
    assert (reply.status_code, "'rule' is not one of" in reply.text) == (422, True)
