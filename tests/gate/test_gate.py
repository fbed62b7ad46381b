import json
import re
import shutil
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from app.cli import ci
from app.gate.policy import read_policy
from benchmarks.runaways import nested_loops
from tests.support import FIXTURES

GATE, FINDINGS = FIXTURES / "gate", FIXTURES / "findings"
# Spills are counted in the SASS, which needs Triton's disassembler.
needs_sass = pytest.mark.triton


def copied(source, target, *left_out):
    return shutil.copytree(source, target, ignore=shutil.ignore_patterns(*left_out))


@pytest.fixture
def check(client, upload):
    def run(base, head, rules=None, status=200, **query):
        body = {"base": upload(base)["id"], "head": upload(head)["id"], "rules": rules}
        reply = client.post("/api/v1/checks", json=body, params=query)
        assert reply.status_code == status, reply.text
        return reply if query else reply.json()

    return run


def broken(report):
    return {
        each["name"]: sorted({violation["rule"] for violation in each["violations"]})
        for each in report["kernels"]
        if each["violations"]
    }


def renamed(kernel, target, name, side="before", suffixes=(".ttgir", ".ptx")):
    target.mkdir(parents=True)
    for suffix in suffixes:
        text = (GATE / side / kernel / kernel).with_suffix(suffix).read_text()
        (target / f"kernel{suffix}").write_text(text.replace(kernel, name))


@needs_sass
def test_the_three_regressions_fail_worst_first(check):
    report = check(GATE / "before", GATE / "after")
    assert [(each["name"], each["status"]) for each in report["kernels"]] == [
        ("project", "changed"),
        ("scale", "changed"),
        ("copy_tile", "changed"),
        ("silu", "added"),
        ("row_sum", "same"),
    ]
    assert broken(report) == {
        "project": ["occupancy", "spills"],
        "scale": ["vector-width"],
        "copy_tile": ["layout-conversions"],
    }
    assert (report["passed"], report["unevaluated"]) == (False, [])
    assert "from 0 to 1,016 bytes" in report["kernels"][0]["violations"][0]["message"]  # as ptxas counts them


@needs_sass
def test_improvements_and_removals_pass(check):
    report = check(GATE / "after", GATE / "before")
    assert (
        report["passed"],
        [each["name"] for each in report["kernels"] if each["status"] == "removed"],
    ) == (True, ["silu"])


@needs_sass
def test_the_command_names_the_source_lines_in_dump_folders_too(tritonscope, tmp_path):
    result = tritonscope(
        "check", *(copied(GATE / side, tmp_path / side, "*.json") for side in ("before", "after"))
    )
    assert result.returncode == 1
    for expected in ("[spills] ops.py:41", "[vector-width] ops.py:26", "[layout-conversions] ops.py:50"):
        assert expected in result.stdout
    assert "[occupancy] Not evaluated" in result.stdout


@pytest.mark.parametrize(
    ("head", "rule", "line"), [("ieee", "tensor-cores", 13), ("unpipelined", "async-copies", 11)]
)
def test_lost_hardware_use(check, head, rule, line):
    (kernel,) = check(GATE / "dots/pipelined", GATE / "dots" / head)["kernels"]
    assert [(each["rule"], each["source"]["line"]) for each in kernel["violations"]] == [(rule, line)]
    assert rule not in broken(check(GATE / "dots" / head, GATE / "dots/pipelined")).get("tile_product", [])


def test_a_narrowed_load_shows_beside_a_scalar_one_when_the_pipeline_changes_too(check, tmp_path):
    """The narrowest and the widest load are as before, and the base has more copies of each."""
    scalar = "\t.loc\t1 99 1\n\tld.global.b32 %r1, [ %rd1 + 0 ];\n\tret;"
    for side, build in (("base", "pipelined"), ("head", "unpipelined")):
        text = (GATE / "dots" / build / "tile_product.ptx").read_text().replace("\tret;", scalar)
        narrowed = text.replace("v4.b32 { %r34, %r35, %r36, %r37 }, [", "v2.b32 { %r34, %r35 }, [")
        (tmp_path / f"{side}.ptx").write_text(narrowed)
    (kernel,) = check(tmp_path / "base.ptx", tmp_path / "head.ptx")["kernels"]
    assert any("narrowed from 128 to 64" in each["message"] for each in kernel["violations"])


def test_lost_copies_to_lds(check):
    report = check(*(FIXTURES / "findings" / name for name in ("copies-to-lds", "loads-then-lds")))
    assert broken(report) == {"product": ["async-copies"]}


def test_dumped_builds_that_differ_only_in_stages_are_paired(check, tmp_path):
    """They have one TTIR, and no metadata."""
    for side, folders in (("base", "ab"), ("head", "ba")):
        for folder, stages in zip(folders, "23", strict=True):
            for file in copied(GATE / "stages" / stages, tmp_path / side / folder).iterdir():
                if side == "head":
                    file.write_text(file.read_text().replace("dense<0.000000e+00>", "dense<1.000000e+00>"))
    kernels = check(tmp_path / "base", tmp_path / "head")["kernels"]
    pairs = sorted((each["base"]["path"], each["head"]["path"], each["status"]) for each in kernels)
    assert pairs == [("a", "b", "changed"), ("b", "a", "changed")]


def test_lost_tensor_cores_show_in_ptx_alone(check):
    report = check(*(GATE / "dots" / name / "tile_product.ptx" for name in ("pipelined", "ieee")))
    assert "tensor-cores" in broken(report)["tile_product"]


def test_a_rule_that_cannot_be_evaluated_fails_until_it_is_waived(check, tmp_path):
    sides = [copied(GATE / side / "scale", tmp_path / side, "*.json") for side in ("after", "before")]
    report = check(*sides)
    assert (report["passed"], broken(report)) == (False, {})
    ((kernel, rule, reason),) = (each.values() for each in report["unevaluated"])
    assert (kernel, rule, "shared-memory size" in reason) == ("scale", "occupancy", True)
    waived = check(*sides, 'waive_unevaluated = ["occupancy"]')
    assert (waived["passed"], [each["rule"] for each in waived["waived"]]) == (True, ["occupancy"])


def test_no_kernels_is_no_pass(tritonscope, check, tmp_path):
    (tmp_path / "empty").mkdir()
    arguments = ("check", GATE / "before/scale", tmp_path / "empty")
    result = tritonscope(*arguments)
    assert (result.returncode, "No kernels were found in the head" in result.stdout) == (1, True)
    (tmp_path / "rules.toml").write_text('waive = ["kernels"]')
    assert tritonscope(*arguments, "--rules", tmp_path / "rules.toml").returncode == 0
    assert tritonscope("check", GATE / "before/scale", tmp_path / "mistyped").returncode == 2
    unrelated = check(GATE / "before/scale", GATE / "after/silu")
    assert (unrelated["passed"], unrelated["unevaluated"][0]["rule"]) == (False, "kernels")


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("[thresholds]\nlayout_conversions = 1", []),
        ("[thresholds]\nlayout_conversions = 1\nregisters = 8", ["registers"]),
        ("[thresholds]\nlayout_conversions = 1\nregisters = 9\ninstructions_percent = 50", ["instructions"]),
        ('waive = ["layout-conversions"]\n[budgets]\nmax_shared_bytes = 4095', ["shared-memory"]),
        ('[[exceptions]]\nkernel = "copy_*"\nwaive = ["layout-conversions"]', []),
        ('[[exceptions]]\nkernel = "other"\nwaive = ["layout-conversions"]', ["layout-conversions"]),
        (
            '[budgets]\nmax_registers = 8\n[[exceptions]]\nkernel = "*"\nthresholds.layout_conversions = 1',
            ["registers"],
        ),
        ({"thresholds": {"layout_conversions": 1}}, []),
    ],
)
def test_thresholds_budgets_and_exceptions(check, rules, expected):
    report = check(GATE / "before/copy_tile", GATE / "after/copy_tile", rules)
    assert (broken(report).get("copy_tile", []), report["passed"]) == (expected, not expected)


def test_many_kernels_are_checked_in_another_process(check, tmp_path):
    for side in ("before", "after"):
        for number in range(9):
            renamed("copy_tile", tmp_path / side / str(number), f"copy_{number}", side, [".ttgir"])
    report = check(tmp_path / "before", tmp_path / "after")
    assert broken(report) == {f"copy_{number}": ["layout-conversions"] for number in range(9)}


def rules_of(entries):
    return {each["rule"] for each in entries}


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(
    ("suffix", "rule"),
    [("ttgir", "layout-conversions"), ("ptx", "spills"), ("cubin", "input"), ("json", "input")],
)
def test_a_cut_off_file_on_either_side_is_no_pass(check, tmp_path, side, suffix, rule):
    """The other files are equal, so the pair would pass as unchanged."""
    sides = [GATE / "after/copy_tile"] * 2
    sides[side] = copied(sides[side], tmp_path / "cut")
    file = sides[side] / f"copy_tile.{suffix}"
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 3])
    report = check(*sides)
    assert (report["passed"], rule in rules_of(report["unevaluated"])) == (False, True)


@pytest.fixture
def command(tmp_path):
    def run(*arguments, rules=""):
        (tmp_path / "rules.toml").write_text(rules)
        arguments = ["check", *map(str, arguments), "--rules", str(tmp_path / "rules.toml")]
        return CliRunner().invoke(ci.commands, arguments)

    return run


def test_linked_folders_are_followed_once_and_what_was_not_read_is_said(command, tmp_path):
    base, head = tmp_path / "base", tmp_path / "head"
    for side, folder in (("before", base), ("after", head)):
        copied(GATE / side / "row_sum", folder / "row_sum")
        (folder / "scale").symlink_to(GATE / side / "scale")
    for name, target in (("again", "scale"), ("itself", "."), ("row_sum/up", "../..")):
        (head / name).symlink_to(target)
    (head / "notes.txt").write_text("Nothing here.")
    result = command(base, head)
    assert (result.exit_code, "[vector-width]" in result.stdout) == (1, True)
    assert "Kernels: 1 changed, 1 same." in result.stdout
    assert "note     In the head: Skipped head/notes.txt. It holds no MLIR" in result.stdout

    (head / "gone").symlink_to("nowhere")
    result = command(head, head)
    assert (result.exit_code, "head/gone. It is a link that leads nowhere" in result.stdout) == (1, True)
    assert command(head, head, rules='waive_unevaluated = ["input"]').exit_code == 0
    refused = command(head, head, "--server", "http://127.0.0.1:1")
    assert "Nothing was sent" in str(refused.exception)


def test_budgets_need_no_base(command):
    head = GATE / "after/copy_tile"
    over = command(head, rules="budgets.max_shared_bytes = 4095")
    assert (over.exit_code, "It has 4,096 bytes of shared memory" in over.stdout) == (1, True)
    assert command(head, rules="budgets.max_shared_bytes = 4096").exit_code == 0
    assert "must set a budget" in str(command(head).exception)


def test_a_new_kernel_that_cannot_launch(check, tmp_path):
    rules = 'waive = ["spills"]'  # the fixture has no assembly
    base = GATE / "before/scale"
    head = copied(base, tmp_path / "head/scale").parent
    copied(FINDINGS / "too-big", head / "too-big")
    assert broken(check(base, head, rules)) == {"product": ["launch"]}

    copied(FINDINGS / "tf32", head / "fits")  # another config of it, which an autotuner would take
    report = check(base, head, rules)
    assert (report["passed"], rules_of(report["kernels"][0]["warnings"])) == (True, {"launch"})
    assert broken(check(base, head, f'{rules}\nenforce = ["launch"]')) == {"product": ["launch"]}

    shutil.rmtree(head / "too-big")
    (head / "fits/product.json").unlink()
    for file in (head / "fits").iterdir():  # a GPU whose limits are not known
        file.write_text(re.sub(r"(cuda:|sm_)\d+a?", r"\g<1>990", file.read_text()))
    assert rules_of(check(base, head, rules)["unevaluated"]) == {"launch"}


@pytest.mark.parametrize(("target", "newer"), [("sm_90", "wgmma"), ("sm_100", "tcgen05")])
def test_a_fall_to_mma_sync_warns_until_it_is_enforced(check, target, newer):
    sides = [GATE / "fallen" / f"{target}-{rows}.ttgir" for rows in (64, 32)]
    rules = 'waive_unevaluated = ["spills", "occupancy", "async-copies"]\n'
    report = check(*sides, rules)
    (warning,) = report["kernels"][0]["warnings"]
    assert (report["passed"], f"fell from {newer} to mma.sync" in warning["message"]) == (True, True)
    for report_format in ("text", "markdown", "junit"):
        assert f"fell from {newer}" in check(*sides, rules, format=report_format).text
    assert broken(check(*sides, rules + 'enforce = ["matrix-instruction"]')) == {
        "rows": ["matrix-instruction"]
    }
    assert check(*reversed(sides), rules)["kernels"][0]["warnings"] == []


def test_a_finding_fails_only_where_the_rules_name_it_and_it_is_new(check):
    healthy, strided = FINDINGS / "aligned", FINDINGS / "strided"
    assert "findings" not in broken(check(healthy, strided)).get("shifted_copy", [])
    rules = 'enforce = ["uncoalesced"]'
    violations = check(healthy, strided, rules)["kernels"][0]["violations"]
    assert ["A new uncoalesced" in each["message"] for each in violations if each["rule"] == "findings"] == [
        True
    ]
    assert broken(check(strided, strided, rules)) == {}


def test_an_analysis_past_its_budget_leaves_its_rule_unevaluated(check):
    report = check(nested_loops(2), nested_loops(12), 'enforce = ["uncoalesced"]')
    (reason,) = (each["reason"] for each in report["unevaluated"] if each["rule"] == "findings")
    assert "more than an analysis may use" in reason


def test_every_documented_finding_can_be_enforced():
    manual = "".join(page.read_text() for page in (FIXTURES.parent.parent / "docs").glob("*.md"))
    names = re.findall(r"^### `([a-z0-9-]+)`$", manual, re.M)
    assert "uncoalesced" in read_policy({"enforce": names}).enforce


def test_a_budget_holds_for_an_unchanged_kernel(check):
    assert broken(check(GATE / "before/row_sum", GATE / "after/row_sum", "budgets.max_registers = 14")) == {
        "row_sum": ["registers"]
    }


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        ("[thresholds]\nspil_bytes = 4", "unknown key, 'thresholds.spil_bytes'. Did you mean 'spill_bytes'?"),
        ("[budget]\nmax_registers = 4", "Did you mean 'budgets'?"),
        ('[[exceptions]]\nkernel = "a"\nwave = []', "Did you mean 'waive'?"),
        ('waive = ["spill"]', "unknown rule, 'spill'. Did you mean 'spills'?"),
        ('enforce = ["uncoalesed"]', "Did you mean 'uncoalesced'?"),
        ('enforce = ["out-of-bounds"]', "about one launch"),
        ("budgets.max_registers = -1", "budgets.max_registers is wrong"),
        ("budgets.max_registers = nan", "budgets.max_registers is wrong"),
        ("waive = [", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_rules_is_an_error(check, rules, said):
    assert said in check(GATE / "before/scale", GATE / "before/scale", rules, status=422)["detail"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            ["triton_poi_fused_0", "triton_poi_fused_1"],
            ["triton_poi_fused_2", "triton_poi_fused_0", "triton_poi_fused_1"],
        ),
        (["triton_", "triton_"], ["triton_", "triton_", "triton_"]),
        (["triton__0d1d2de", "triton__0d1d2de"], ["triton__0d1d2", "triton__0d1d2de", "triton__0d1d2"]),
    ],
)
def test_generated_names_are_paired_by_code(client, upload, tmp_path, before, after):
    for side, names, kernels in (
        ("before", before, ("scale", "row_sum")),
        ("after", after, ("scale", "copy_tile", "row_sum")),
    ):
        for kernel, name in zip(kernels, names, strict=True):
            renamed(kernel, tmp_path / side / kernel, name, side, [".ttgir"])
    base, head = (upload(tmp_path / side)["id"] for side in ("before", "after"))
    report = client.get("/api/v1/checks", params={"base": base, "head": head}).json()
    pairs = {
        each["head"]["path"]: (each["base"] and each["base"]["path"], each["status"])
        for each in report["kernels"]
    }
    assert pairs == {
        "scale": ("scale", "changed"),
        "row_sum": ("row_sum", "same"),
        "copy_tile": (None, "added"),
    }


def test_autotune_builds_are_paired_by_configuration(check, tmp_path):
    for side, folders in (("base", ("a", "b")), ("head", ("b", "a"))):
        for folder, build in zip(folders, ("pipelined", "unpipelined"), strict=True):
            ptx = copied(GATE / "dots" / build, tmp_path / side / folder) / "tile_product.ptx"
            ptx.write_text(
                ptx.read_text().replace("\tret;", "\tmembar.cta;\n\tret;" if side == "head" else "\tret;")
            )
    report = check(tmp_path / "base", tmp_path / "head")
    assert sorted(
        (each["base"]["path"], each["head"]["path"], each["paired_by"]) for each in report["kernels"]
    ) == [
        ("a", "b", "configuration"),
        ("b", "a", "configuration"),
    ]
    assert broken(report) == {}
    assert {each["reason"] for each in report["unevaluated"]} == {
        "Not known for the head. The cubin was assembled from another PTX."
    }


def test_a_hostile_name_stays_text_in_every_report(check, client, tmp_path):
    name = "<b>x</b>|`@me\\1B[31m\\0A::error::"
    for side in ("before", "after"):
        text = (GATE / side / "copy_tile/copy_tile.ttgir").read_text()
        (tmp_path / side).write_text(
            text.replace("@copy_tile", f'@"{name}"').replace("ops.py", "[a](b)<i>.py")
        )
    sides = (tmp_path / "before", tmp_path / "after")
    reports = {each: check(*sides, format=each) for each in ("text", "markdown", "junit", "json")}
    assert {reply.headers["X-Check-Passed"] for reply in reports.values()} == {"false"}
    shown = reports["json"].json()["kernels"][0]["name"]
    assert shown.startswith("<b>x</b>|`@me")
    for reply in reports.values():
        assert "\x1b" not in reply.text
        assert "\n::error" not in reply.text
    assert "[`` <b>x</b>\\|`@me" in reports["markdown"].text
    assert "\\[a\\]\\(b\\)\\<i\\>.py:50" in reports["markdown"].text
    suite = ElementTree.fromstring(reports["junit"].text)[0]
    assert (suite.get("failures"), suite[0].get("name")[:8]) == ("1", "<b>x</b>")
    page = client.get(reports["json"].json()["url"]).text
    assert ("&lt;b&gt;x" in page, "<b>x" in page) == (True, False)


def test_a_ci_job(tritonscope, server, client):
    tags = ("--server", server, "--project", "acme/ops")
    first, retried = (
        tritonscope("push", GATE / "before/scale", *tags, "--ref", "main", "--commit", "a1") for _ in range(2)
    )
    assert (first.returncode, first.stdout) == (0, retried.stdout)
    assert first.stdout.startswith(f"{server.rstrip('/')}/uploads/")
    result = tritonscope(
        "check", "ref:main", GATE / "after/scale", *tags, "--ref", "pr", "--commit", "b2", "--format", "json"
    )
    (kernel,) = json.loads(result.stdout)["kernels"]
    assert (result.returncode, kernel["violations"][0]["rule"]) == (1, "vector-width")
    assert kernel["violations"][0]["url"].startswith(
        f"{server.rstrip('/')}/diff?left={kernel['base']['id']}&"
    )
    assert [each["commit"] for each in client.get("/api/v1/uploads").json()["items"]] == ["b2", "a1"]


def test_on_its_own_ref_a_head_is_held_against_the_upload_before_it(client, upload):
    ids = [
        upload(GATE / side / "scale", project="p", ref="main", commit=side)["id"]
        for side in ("before", "after")
    ]
    upload(GATE / "after/scale", project="other", ref="main")
    first, second = (client.post("/api/v1/checks", json={"head": head, "base_ref": "main"}) for head in ids)
    assert (first.status_code, "no earlier upload" in first.json()["detail"]) == (404, True)
    assert (second.json()["base"], second.json()["passed"]) == (ids[0], False)


@pytest.mark.settings(token="the-right-token")
def test_push_says_when_it_needs_a_token(tritonscope, server):
    arguments = ("push", GATE / "before/scale", "--server", server)
    refused = tritonscope(*arguments)
    assert (refused.returncode, "TRITONSCOPE_TOKEN" in refused.stderr) == (2, True)
    assert tritonscope(*arguments, env={"TRITONSCOPE_TOKEN": "the-right-token"}).returncode == 0


def test_a_projects_history_follows_its_main_branch(client, upload):
    for side, ref in (("before", "main"), ("before", "pr"), ("after", "main")):
        upload(GATE / side / "scale", project="acme/ops", ref=ref, commit=side)
    history = client.get("/api/v1/projects/acme/ops/history").json()
    (series,) = history["kernels"]
    assert (history["ref"], [point["figures"]["registers"] for point in series["points"]]) == (
        "main",
        [16, 24],
    )
    assert client.get("/projects/unheard-of").status_code == 404


def test_the_rules_file_in_the_docs_is_valid(check):
    manual = (FIXTURES.parent.parent / "docs" / "ci.md").read_text()
    rules = manual.partition("```toml\n")[2].partition("```")[0]
    assert "[[exceptions]]" in rules
    assert (
        check(GATE / "dots/pipelined", GATE / "dots/unpipelined", rules)["waived"][0]["rule"]
        == "async-copies"
    )
