"""The layouts of real kernels, over REST."""

import pytest

from tests.layouts.examples import ROWS
from tests.support import FIXTURES

DUMPS = FIXTURES / "dumps"


class Opened:
    def __init__(self, client, kernel):
        self.client, self.url = client, f"/api/v1/kernels/{kernel['id']}"
        self.lines = client.get(f"{self.url}/stages/ttgir/text").text.split("\n")

    def at(self, marker, token=None):
        """What is shown for the first line with `marker`, on a click on the last `token` in it."""
        number, line = next((n, line) for n, line in enumerate(self.lines, 1) if marker in line)
        query = {"column": line.rindex(token) + 1} if token else {}
        return self.client.get(f"{self.url}/stages/ttgir/lines/{number}/layout", params=query).json()

    def listed(self):
        return self.client.get(f"{self.url}/layouts").json()


@pytest.fixture
def opened(client, upload):
    return lambda content: Opened(client, upload(content)["kernels"][0])


def test_every_type_in_the_dumps_draws(opened):
    texts = sorted(DUMPS.glob("*/*.ttgir"))
    assert len(texts) > 10
    for text in texts:
        check_every_type(opened(text))


def check_every_type(kernel):
    types = [type_ for layout in kernel.listed() for type_ in layout["types"]]
    assert types
    assert [type_["problem"] for type_ in types] == [None] * len(types)
    for type_ in types[::3]:
        place = f"{kernel.url}/stages/ttgir/lines/{type_['lines'][0]}/layout?column={type_['column']}"
        shown = kernel.client.get(place).json()
        assert (shown["shape"], shown["dtype"], shown["problem"]) == (type_["shape"], type_["dtype"], None)


def test_a_value_a_type_and_an_alias_each_give_their_own_layout(opened):
    kernel = opened(DUMPS / "3.9-sm_80-matmul")
    result, operand = kernel.lines[
        next(n for n, x in enumerate(kernel.lines) if "convert_layout" in x)
    ].split()[:4:3]
    assert kernel.at("convert_layout", f"{result} =")["layout"]["family"] == "blocked"
    assert kernel.at("convert_layout", operand)["layout"]["family"] == "nvidia_mma_v2"
    assert kernel.at("convert_layout", "#mma")["name"] == operand
    assert kernel.at("#mma =")["layout"]["shape"] == [64, 64]
    assert kernel.at("tt.get_program_id")["layout"] is None
    assert kernel.at("#smem =")["layout"] is None


def test_a_conversion_has_both_maps_and_its_cost(opened):
    conversion = opened(DUMPS / "3.9-sm_80-matmul").at("convert_layout")["conversion"]
    assert (conversion["src"]["family"], conversion["dst"]["family"]) == ("nvidia_mma_v2", "blocked")
    assert (conversion["kind"], conversion["leaves_warp"], conversion["shared_bytes"]) == (
        "shared",
        0.75,
        8192,
    )


def test_a_load_from_part_of_a_buffer_uses_the_buffers_layout_and_names_ldmatrix(opened):
    conflicts = opened(DUMPS / "3.9-sm_80-matmul").at("ttg.local_load")["bank_conflicts"]
    assert (conflicts["distributed"]["shape"], conflicts["shared"]["shape"]) == ([64, 16], [64, 32])
    assert (conflicts["ways"], conflicts["instruction"]) == (1, "ldmatrix")
    assert "uses ldmatrix" in conflicts["notes"][0]


def test_buffers_of_a_pipeline_are_counted(opened):
    layout = opened(DUMPS / "3.9-sm_80-matmul").at("ttg.local_alloc")["layout"]
    assert (layout["buffers"], layout["shape"], layout["shared_bytes"]) == (2, [64, 32], 8192)


def test_a_store_that_feeds_wgmma_says_so(opened):
    kernel = opened(DUMPS / "2.2-sm_90-matmul")
    conflicts = kernel.at("insert_slice_async")["bank_conflicts"]
    assert conflicts["shared"]["family"] == "nvmma_shared"
    assert any("uses wgmma" in note for note in conflicts["notes"])
    assert "wgmma reads this buffer" in kernel.at("dot_async", "#shared")["notes"][-1]


@pytest.mark.parametrize(("prefix", "warps"), [("", [[16, 0], [0, 8]]), ("tt.", [[0, 8], [16, 0]])])
def test_without_metadata_the_dialect_tells_the_reading(opened, prefix, warps):
    layout = opened(f"""#mma = #triton_gpu.mma<{{versionMajor = 2, versionMinor = 0, warpsPerCTA = [2, 2]}}>
module attributes {{"triton_gpu.num-warps" = 4 : i32}} {{
  {prefix}func public @k() {{
    %0 = arith.constant dense<0.0> : tensor<32x16xf32, #mma>
    {prefix}return
  }}
}}""").at("%0")["layout"]
    assert layout["bases"]["warp"] == warps
    assert layout["notes"][0].startswith(f"Read as Triton {'2.1' if prefix else '2.0'}")


def test_an_unknown_encoding_spoils_only_itself(opened):
    kernel = opened(f"""#blocked = {ROWS}
#other = #acme.tiled<{{side = 4}}>
module {{
  tt.func public @k(%a: tensor<64x8xf32, #blocked>) {{
    %0 = ttg.convert_layout %a : tensor<64x8xf32, #blocked> -> tensor<64x8xf32, #other>
    tt.return
  }}
}}""")
    assert "#acme.tiled cannot be drawn" in kernel.at("%0")["problem"]
    known = kernel.at("%0", "%a")
    assert (known["layout"]["family"], known["conversion"]) == ("blocked", None)
    assert [(each["name"], each["types"][0]["lines"]) for each in kernel.listed()] == [
        ("#blocked", [4, 5]),
        ("#other", [5]),
    ]
    assert kernel.client.get(f"{kernel.url}/stages/ttgir/lines/99/layout").status_code == 404


def test_comments_and_strings_hold_no_layouts_and_spacing_hides_none(opened):
    kernel = opened(
        b"""#b = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-warps" = 4 : i32, ttg.note = "tensor<8xi32, #b>"} {
  tt.func public @k() {
    // was: tensor<4096xi32, #b>, or tensor<64xi32, #gone>
    %0 = tt.make_range {end = 512 : i32, start = 0 : i32} : tensor < 512 x // tensor<2xi32, #b>
      i32,#b>
    tt.return
  }
}
"""
    )
    (layout,) = kernel.listed()
    assert [(each["shape"], each["lines"], each["problem"]) for each in layout["types"]] == [
        ([512], [5], None)
    ]
    assert kernel.at("was:", "#gone")["type"] is None
    assert kernel.at("make_range", "2xi32")["shape"] == [512]


def test_a_gathers_descriptor_has_the_layout_of_the_rows_that_it_fills(opened):
    kernel = opened(FIXTURES / "layouts/pick_rows.ttgir")
    check_every_type(kernel)
    shown = kernel.at("async_tma_gather", "%table")
    assert (shown["shape"], shown["layout"]["shape"]) == ([1, 64], [8, 64])
    assert "one row at a time" in shown["notes"][0]
