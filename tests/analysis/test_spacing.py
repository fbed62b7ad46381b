"""An analysis goes by ops, whatever lines they share, and by its own kernel's alone."""

import re

import pytest

from tests.support import FIXTURES


def _without_lines(value):
    if isinstance(value, dict):
        return {
            key: _without_lines(each)
            for key, each in value.items()
            if "line" not in key.split("_") and key != "lines"
        }
    if isinstance(value, list):
        return list(map(_without_lines, value))
    return re.sub(r"lines? \d+(?:(?:,| and) \d+)*", "line", value) if isinstance(value, str) else value


@pytest.mark.parametrize("name", ["too-big", "column", "converts", "persistent"])
def test_a_module_on_one_line_has_the_same_analysis(client, upload, name):
    text = next((FIXTURES / "findings" / name).glob("*.ttgir")).read_text()
    text = re.sub(
        r"(?m)^#loc.*\n| loc\((?:#loc\d*|\"[^\"]*\"\(#loc\d*\))\)", "", text
    )  # locations go by line
    ids = [upload(each.encode())["kernels"][0]["id"] for each in (text, re.sub(r"(?: //.*)?\n", " ", text))]
    usual, joined = (_without_lines(client.get(f"/api/v1/kernels/{each}/analysis").json()) for each in ids)
    for report in (usual, joined):  # a finding names each of its lines once
        report["findings"] = [(each["rule"], each["severity"]) for each in report["findings"]]
    assert joined == usual


def test_a_kernel_is_not_blamed_for_another_in_its_module(client, upload):
    text = b"""#s = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:80"} {
  tt.func @idle() { tt.return }
  tt.func @hungry() {
    %0 = ttg.local_alloc : () -> !ttg.memdesc<65536xf32, #s, #ttg.shared_memory, mutable>
    tt.return
  }
}
"""
    reports = {
        each["name"]: client.get(f"/api/v1/kernels/{each['id']}/analysis").json()
        for each in upload(text)["kernels"]
    }
    assert (reports["idle"]["findings"], reports["idle"]["shared_memory"]["buffers"]) == ([], [])
    assert [each["rule"] for each in reports["hungry"]["findings"]] == ["shared-memory"]
