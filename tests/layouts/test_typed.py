"""Typed encodings over REST: what may be typed, what is said about it, and what is refused."""

from xml.etree import ElementTree

import pytest

from tests.layouts.examples import LANE_FOR_EACH_ROW, MMA, ROWS, blocked, swizzled

FIELDS = "sizePerThread = [1, 4], threadsPerWarp = [16, 2], warpsPerCTA = [4, 1], order = [1, 0]"
OLD_MMA = "#triton_gpu.mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [2, 2]}>"


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        FIELDS,
        f"{{{FIELDS}}}",
        f"blocked<{{{FIELDS}}}>",
        f"`{ROWS.replace('ttg', 'triton_gpu')}`",
        ROWS.replace(", ", ",\n    "),
        f'#blocked = {ROWS}  // the loads\n#smem = #ttg.shared_memory\n#loc = loc("a.py":1:2)',
        f"#b = {ROWS}\n%1 = tt.load %0 : tensor<64x8x!tt.ptr<f32>, #b>",
    ],
)
def test_the_ways_to_type_one_encoding_agree(ask, text):
    reply = ask(encoding=text)
    assert reply["shape"] == [64, 8]
    assert reply["bases"] == {
        "register": [[0, 1], [0, 2]],
        "lane": [[0, 4], [1, 0], [2, 0], [4, 0], [8, 0]],
        "warp": [[16, 0], [32, 0]],
        "block": [],
    }


def test_a_pasted_type_gives_its_shape_and_buffers(ask):
    reply = ask(encoding=f"#shared = {swizzled(8, 2, 4)}\n!ttg.memdesc<3x64x32xf16, #shared, #smem, mutable>")
    assert (reply["shape"], reply["buffers"], reply["shared_bytes"]) == ([64, 32], 3, 3 * 64 * 32 * 2)


@pytest.mark.parametrize(
    ("encoding", "shape", "summary"),
    [
        (
            ROWS,
            [128, 8],
            "Each thread holds 4 adjacent elements of a row (8 in all); a warp covers 16 \u00d7 8; "
            "the pattern repeats every 64 rows.",
        ),
        (
            f"#ttg.slice<{{dim = 1, parent = {ROWS}}}>",
            [16],
            "Each thread holds 1 element; a warp covers the whole tensor. Each element is held by 8 threads.",
        ),
        (
            swizzled(8, 1, 8),
            [16, 64],
            "Rows are contiguous, swizzled in groups of 8 elements (16 bytes). It takes 2,048 bytes.",
        ),
        (
            "#ttg.padded_shared<[32:+4] {order = [1, 0], shape = [4, 32]}>",
            [4, 32],
            "Rows are contiguous, with no swizzle. Padding adds 4 elements after every 32. "
            "It takes 280 bytes.",
        ),
    ],
)
def test_the_summary_says_what_the_bases_do(ask, encoding, shape, summary):
    assert ask(encoding=encoding, shape=shape, dtype="f16")["summary"] == summary


def test_the_release_decides_a_reading_and_the_reply_says_which(ask):
    oldest = ask(encoding=OLD_MMA, shape=[32, 16], triton_version="2.0.0")
    assert oldest["bases"]["warp"] == [[16, 0], [0, 8]]
    assert oldest["notes"][0].startswith(
        "Read as Triton 2.0, which numbers the warps of MMA v2 along M first."
    )
    unstated = ask(encoding=OLD_MMA, shape=[32, 16])
    assert (unstated["bases"]["warp"], unstated["read_as"]) == ([[0, 8], [16, 0]], "2.1")
    assert "could be from 2.0 to 2.1" in unstated["notes"][0]
    assert ask(encoding=MMA, shape=[32, 16])["notes"] == []


def test_voltas_first_spelling_has_both_vector_flags(ask):
    first, later = (
        ask(encoding=f"#triton_gpu.mma<{{{version}, warpsPerCTA = [2, 2]}}>", shape=[64, 64])
        for version in ("version = 1", "versionMajor = 1, versionMinor = 15")
    )
    assert first["bases"] == later["bases"]
    assert "versionMinor = 15" in first["notes"][0]
    assert first["bases"]["warp"] == [[16, 0], [0, 16]]


def nested(depth):
    return "#ttg.slice<{dim = 0, parent = " * depth + ROWS + "}>" * depth


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"encoding": "#ttig.dpas<{repeatCount = 8}>"}, 422, "#ttig.dpas cannot be drawn"),
        ({"encoding": ROWS.replace("order", "ordre")}, 422, "the meaning of its field ordre is not known"),
        ({"encoding": ROWS.replace("[1, 4]", "[1, 3]")}, 422, "sizePerThread is [1, 3]"),
        ({"encoding": ROWS.replace("[1, 0]", "[1, 1]")}, 422, "must name each dimension"),
        ({"encoding": ROWS[:-2]}, 422, "brackets do not match"),
        ({"encoding": "#ttg.slice<{dim = 0, parent = #mma}>"}, 422, "The alias #mma is not defined"),
        ({"encoding": "#a = #ttg.slice<{dim = 0, parent = #a}>"}, 422, "#a"),
        (
            {"encoding": "#ttg.linear<{register = [[2]], lane = []}>", "shape": [4]},
            422,
            "only 2 of 4 elements",
        ),
        ({"encoding": f"#ttg.dot_op<{{opIdx = 0, parent = {OLD_MMA}}}>"}, 422, "give a dtype"),
        ({"encoding": ROWS.replace("[16, 2]", "[4096, 32]")}, 422, "131,072 lanes in a warp"),
        ({"encoding": " "}, 422, "empty"),
        ({"shape": [64]}, 422, "is for tensors of rank 2"),
        ({"shape": [48, 8]}, 422, "powers of two"),
        ({"shape": [0, 8]}, 422, "at least 1"),
        ({"dtype": "wide"}, 422, "'wide' is not an element type"),
        ({"triton_version": "new"}, 422, "'new' is not a Triton version"),
        ({"shape": [1 << 40, 1 << 40]}, 413, "16,777,216 elements"),
        ({"encoding": nested(13)}, 413, "nests more than 12"),
        ({"encoding": nested(200)}, 422, "nested more than"),
        ({"encoding": "[" * 50_000}, 413, "50,000 characters"),
    ],
)
def test_a_refusal_names_its_cause(api, body, status, cause):
    reply = api.post("/api/v1/layouts", json={"encoding": ROWS, "shape": [64, 8]} | body)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text


def test_a_conversion_says_how_much_moves(ask):
    columns = blocked([4, 1], [4, 8], [4, 1], [0, 1])
    reply = ask("/conversion", src=ROWS, dst=columns, shape=[64, 8], dtype="f32")
    assert (reply["reach"], reply["leaves_warp"], reply["kind"]) == ("warp", 0, "shared")
    assert "two or more register and lane bits" in reply["notes"][0]
    assert (reply["tensor_bytes"], reply["moved_bytes"]) == (2048, 2048 * reply["leaves_thread"])


def test_an_old_release_has_no_shuffles(ask):
    pair = {"src": ROWS, "dst": blocked([1, 4], [16, 2], [4, 1], [0, 1]), "shape": [64, 8], "dtype": "f32"}
    replies = [ask("/conversion", **pair, triton_version=version) for version in ("3.1", "3.6")]
    assert [(r["kind"], r["basis"], r["shared_bytes"]) for r in replies] == [
        ("shared", "inferred", None),
        ("shuffle", "exact", 0),
    ]


def test_layouts_with_different_warps_make_no_conversion(api):
    body = {"src": ROWS, "dst": LANE_FOR_EACH_ROW, "shape": [64, 8]}
    assert (
        "numbers of warps are 4 and 1" in api.post("/api/v1/layouts/conversion", json=body).json()["detail"]
    )


@pytest.mark.parametrize(
    ("shared", "ways", "others"),
    [
        (swizzled(1, 1, 1), 8, [1, 2, 3, 4, 5, 6, 7]),
        (swizzled(4, 1, 2), 4, [2, 4, 6]),
        (swizzled(4, 1, 8), 1, []),
        ("#ttg.padded_shared<[32:+4] {order = [1, 0], shape = [32, 32]}>", 1, []),
        ("#ttg.padded_shared<[64:+4] {order = [1, 0], shape = [32, 32]}>", 2, [1]),
    ],
)
def test_the_colliding_lanes_are_named(ask, shared, ways, others):
    reply = ask("/bank-conflicts", distributed=LANE_FOR_EACH_ROW, shared=shared, shape=[32, 32], dtype="f32")
    assert (reply["vector_bytes"], reply["wavefront_lanes"]) == (16, 8)
    assert (reply["ways"], reply["lanes"][0]["collides_with"]) == (ways, others)


def test_a_collision_that_tritons_count_misses_is_told(ask):
    # Lanes 0 and 1 read bytes 0 and 130: other halves of other words, in the same bank.
    reply = ask(
        "/bank-conflicts",
        distributed=LANE_FOR_EACH_ROW,
        shared=swizzled(1, 1, 32),
        shape=[32, 64],
        dtype="f16",
    )
    assert (reply["ways"], reply["word_ways"], reply["lanes"][1]["address"]) == (1, 2, 130)
    assert "2-way" in reply["notes"][0]


def test_the_svg_names_each_owner_and_says_when_it_is_cut(api):
    def texts(shape):
        reply = api.post("/api/v1/layouts/svg", json={"encoding": ROWS, "shape": shape})
        return [node.text for node in ElementTree.fromstring(reply.text).findall(".//{*}text")]

    assert [text for text in texts([64, 8]) if ":r" in text and " " not in text] == [
        f"T{thread}:r{register}" for thread in range(128) for register in range(4)
    ]
    assert "Only the first 128 rows and 256 columns are shown." in texts([1024, 1024])


@pytest.mark.parametrize(
    ("encoding", "said"),
    [
        ("#ttg.amd_wmma<{version = 1, ctaLayout = {wrp = [[0, 1]]}}>", "Line 1, column 42: "),
        ("{lane = [[1]],\nblock = [}", "Line 2, column 10: The brackets do not match: a ']' is missing"),
    ],
)
def test_a_slip_in_a_nested_group_or_an_empty_list_is_placed(api, encoding, said):
    assert api.post("/api/v1/layouts", json={"encoding": encoding}).json()["detail"].startswith(said)
