"""The algebra against brute force."""

import itertools
import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.errors import UserError
from app.layouts.conversions import convert
from app.layouts.engine import derive
from app.layouts.picture import Picture
from app.layouts.summary import summarize
from app.layouts.typed import typed_layout
from app.layouts.values import held_indices
from tests.layouts.examples import blocked, recorded


def counts(bits, rank):
    """Powers of two whose product is 2**bits."""
    dims = st.lists(st.integers(0, rank - 1), min_size=bits, max_size=bits)
    return dims.map(lambda chosen: [1 << chosen.count(dim) for dim in range(rank)])


@st.composite
def encodings(draw, rank):
    """Layouts of registers for 4 warps of 32 lanes."""
    kind = draw(st.sampled_from(["blocked", *["slice"] * (rank < 4), *["mma", "operand"] * (rank == 2)]))
    if kind == "slice":
        return f"#ttg.slice<{{dim = {draw(st.integers(0, rank))}, parent = {draw(encodings(rank + 1))}}}>"
    warps = draw(counts(2, rank))
    if kind == "blocked":
        size = draw(counts(draw(st.integers(0, 3)), rank))
        return blocked(size, draw(counts(5, rank)), warps, draw(st.permutations(range(rank))))
    version = draw(st.sampled_from(["2, versionMinor = 0", "1, versionMinor = 2", "1, versionMinor = 15"]))
    mma = f"#ttg.nvidia_mma<{{versionMajor = {version}, warpsPerCTA = {warps}, instrShape = [16, 8]}}>"
    return (
        mma
        if kind == "mma"
        else f"#ttg.dot_op<{{opIdx = {draw(st.integers(0, 1))}, parent = {mma}, kWidth = 2}}>"
    )


@st.composite
def pairs(draw):
    rank = draw(st.integers(1, 4))
    shape = draw(counts(draw(st.integers(0, 10)), rank))
    return [derive(draw(encodings(rank)), shape, 32) for _ in range(2)]


@settings(max_examples=100)
@given(pairs())
def test_every_element_has_an_owner_and_all_have_equally_many(pair):
    linear = pair[0].linear
    assert set(np.bincount(held_indices(linear).ravel(), minlength=linear.elements)) == {linear.copies}
    last = tuple(extent - 1 for extent in linear.shape)
    owners = [tuple(place.values()) for place in linear.owners(last)]
    found = np.argwhere(held_indices(linear) == linear.elements - 1)
    assert sorted(owners) == sorted((register, lane, warp, 0) for warp, lane, register in found)


def test_every_element_has_an_owner_in_each_recorded_family():
    for row in recorded("bases.jsonl"):
        linear = typed_layout(row["encoding"], row["shape"], row["dtype"], row["triton_version"]).linear
        for corner in itertools.product(*({0, extent // 3, extent - 1} for extent in linear.shape)):
            assert linear.apply(**linear.owner(corner)) == corner


@given(pairs())
def test_the_share_that_moves_is_what_counting_gives(pair):
    before, after = (held_indices(layout.linear) for layout in pair)
    threads = [np.isin(after[at], before[at]).mean() for at in np.ndindex(after.shape[:2])]
    warps = [np.isin(new, old).mean() for old, new in zip(before, after, strict=True)]
    conversion = convert(*pair)
    assert math.isclose(1 - conversion.leaves_thread, np.mean(threads))
    assert math.isclose(1 - conversion.leaves_warp, np.mean(warps))


@settings(max_examples=400)
@given(st.sampled_from(recorded("bases.jsonl")), st.data())
def test_a_damaged_encoding_is_refused_or_still_covers_its_tensor(row, data):
    pieces = (
        row["encoding"].replace("[", "[ ").replace("]", " ]").replace(",", " ,").replace("}", " }").split(" ")
    )
    spoilers = [
        "",
        "0",
        "1",
        "3",
        "64",
        "-1",
        "16777216",
        "[]",
        "[[1]]",
        "true",
        "x",
        "{}",
        "#a",
        "1.5",
        ", 1",
    ]
    pieces[data.draw(st.integers(0, len(pieces) - 1))] = data.draw(st.sampled_from(spoilers))
    shape = data.draw(st.sampled_from([row["shape"], None, [1], [2, *row["shape"]]]))
    try:
        layout = typed_layout(" ".join(pieces), shape, row["dtype"], None)
    except UserError as refusal:
        assert str(refusal).endswith(".")  # noqa: PT017
    else:
        assert layout.linear.covers_tensor
        assert summarize(layout).endswith(".")
        assert Picture(layout).cell(0, 0).label
