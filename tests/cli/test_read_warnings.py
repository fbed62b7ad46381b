"""The commands say what REST says about an upload that was not read in full."""

import json
import re
import shutil

import pytest
from typer.testing import CliRunner

from app.cli import diff, inspect
from tests.support import FIXTURES

HEALTHY = FIXTURES / "findings/aligned"


def run(command, *arguments):
    done = CliRunner().invoke(command.commands, [*map(str, arguments)])
    assert done.exit_code == 0, done.output
    return done


def words(text):
    return " ".join(text.split())


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(HEALTHY, tmp_path / "kernel")


def cut(folder, suffix):
    (path,) = folder.glob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return folder


@pytest.mark.parametrize("damage", ["json", "ttgir", "ptx", "pass-failure.txt", "ptxas-failure.txt"])
def test_inspect_prints_all_that_the_server_reports(client, upload, folder, damage):
    path = FIXTURES / "logs" / damage if "." in damage else cut(folder, damage)
    uploaded = upload(path)
    served = client.get(f"/api/v1/kernels/{uploaded['kernels'][0]['id']}").json()
    printed = json.loads(run(inspect, path, "--json").stdout)
    (kernel,) = printed["kernels"]
    assert (kernel["warnings"], kernel["diagnostics"]) == (served["warnings"], served["diagnostics"])
    assert [each["reason"] for each in printed["skipped"]] == [each["reason"] for each in uploaded["skipped"]]
    said = [*served["warnings"], *(each["message"] for each in served["diagnostics"])]
    said += [each["failing_pass"] or "" for each in served["diagnostics"]]
    text = words(run(inspect, path, "--no-details").stdout)
    assert said
    assert [each for each in said if words(each) not in text] == []
    assert "No warnings" not in text


def test_only_bookkeeping_may_be_skipped_beside_no_warnings(folder):
    (folder / "__grp__k.json").write_text('{"child_paths": {}}')
    assert "No warnings." in run(inspect, folder).stdout
    (folder / "notes.txt").write_text("Nothing here.")
    text = run(inspect, folder).stdout
    assert ("No warnings" in text, "kernel/notes.txt" in text) == (False, True)


def test_no_warnings_is_not_said_where_shared_memory_is_unknown(folder):
    next(folder.glob("*.json")).unlink()
    assert "No warnings" not in run(inspect, folder).stdout


def test_a_users_text_cannot_steer_the_terminal(folder):
    (path,) = folder.glob("*.ttgir")
    path.write_text(path.read_text().replace("    tt.return", "    ?\x07\x9b2J\n    tt.return"))
    assert r"?\x07\x9b2J" in run(inspect, folder).stdout


def test_diff_warns_on_standard_error(folder):
    done = run(diff, HEALTHY, cut(folder, "json"), "--json")
    assert json.loads(done.stdout)
    assert "json was left out" in done.stderr


def test_inspect_says_when_one_stage_of_a_folder_was_edited(tritonscope, tmp_path):
    folder = shutil.copytree(FIXTURES / "dumps/3.9-sm_80-add", tmp_path / "dump")
    assert "disagree" not in tritonscope("inspect", folder).stdout
    [ttgir] = folder.glob("*.ttgir")
    ttgir.write_text(re.sub(r"(tt\.load [^:]*):", r"\1{isVolatile = true} :", ttgir.read_text(), count=1))
    printed = " ".join(tritonscope("inspect", folder).stdout.split())
    assert "the ttgir has a volatile load" in printed
    assert "may not all be about the same code" in printed
    assert "No warnings" not in printed
