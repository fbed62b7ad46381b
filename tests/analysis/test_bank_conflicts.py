"""The wavefronts of `unswizzled`, `swizzled` and `short-rows` are Nsight Compute's, from an H100."""

import pytest

from app.analysis.bank_conflicts import shared_accesses
from app.core.settings import Settings
from app.ingest.local import load_kernels
from tests.support import FIXTURES

NO_SWIZZLE = {"ttgir": ("perPhase = 2, maxPhase = 4", "perPhase = 1, maxPhase = 1")}


def figures(folder):
    (kernel,) = load_kernels([FIXTURES / folder], Settings())
    return [
        (each.instruction and each.instruction.name, each.ways, each.wavefronts, each.ideal_wavefronts)
        for each in shared_accesses(kernel)
    ]


def test_wavefronts_are_the_measured_ones():
    assert figures("findings/unswizzled") == [
        ("stmatrix", 1, 32, 32),
        ("ld.shared", 32, 1024, 32),
        ("st.shared", 32, 1024, 32),
        ("ldmatrix", 1, 32, 32),
    ]
    assert figures("findings/swizzled") == [("st.shared", 1, 32, 32), ("ld.shared", 1, 32, 32)] * 2
    assert figures("findings/short-rows")[4:] == [
        ("ldmatrix", 1, 32, 32),
        ("ldmatrix.trans", 1, 32, 32),
        *[("cp.async", 1, 32, 16)] * 2,
        *[(None, 1, 16, 16)] * 2,
    ]


def test_conflicts_in_a_loop_are_a_warning_at_their_lines(warnings):
    (found,) = (each for each in warnings("unswizzled") if each["rule"] == "bank-conflicts")
    assert [place["source"]["line"] for place in found["places"]] == [110, 111]
    assert "2,112 wavefronts of shared memory, where 128 would do: 32-way in the load" in found["message"]
    assert "swizzled or padded" in found["advice"]
    assert "bank-conflicts" not in [each["rule"] for each in warnings("swizzled")]


@pytest.mark.parametrize("keep", ["ttgir ptx", "ttgir"])
def test_the_layout_view_counts_the_rows_of_ldmatrix(client, kernel_at, keep):
    """Eight rows of 64 bytes, with no swizzle, start in two groups of banks."""
    route = kernel_at("short-rows", keep=keep, edit=NO_SWIZZLE)
    found = [client.get(f"{route}/stages/ttgir/lines/{line}/layout").json() for line in (86, 88)]
    assert [(each["bank_conflicts"]["instruction"], each["bank_conflicts"]["ways"]) for each in found] == [
        ("ldmatrix", 4),
        ("ldmatrix.trans", 4),
    ]


def test_amd_gets_no_count():
    assert set(figures("findings/copies-to-lds")) == {(None, None, None, None)}
