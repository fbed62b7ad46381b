"""Both directions: no renaming shows, and no real change hides."""

import re
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.kernel import parse_stage
from app.diffing.options import read_options
from app.diffing.stage_diff import diff_texts
from tests.support import FIXTURES

TEXTS = [
    ("2.2-sm_90-matmul", "ttgir"),
    ("3.9-sm_80-layer_norm", "ttgir"),
    ("3.9-sm_80-control", "ttir"),
    ("3.9-sm_80-noinline", "llir"),
    ("3.9-sm_80-matmul", "ptx"),
    ("2.2-sm_90-layer_norm", "ptx"),
]
NAMES = {
    "ttir": r"%[\w-]+|\^bb\d+",
    "ttgir": r"%[\w-]+|#(?:blocked|mma|shared|loc)\d*\b(?![.<])",
    "llir": r"(?<=%)\d+|^\d+(?=:)",
    "ptx": r"%(?:r|rd|rs|f|p)\d+\b|\$L__BB\d+_\d+",
}
VALUE = {"ttir": r"%[\w-]+", "ttgir": r"%[\w-]+", "llir": r"%\d+", "ptx": r"%(?:r|rd|rs|f)\d+\b"}

each_text = pytest.mark.parametrize(("folder", "stage"), TEXTS)
randoms = given(random=st.randoms(use_true_random=True))
few = settings(max_examples=8)


@cache
def original(folder, stage):
    return parse_stage(stage, next((FIXTURES / "dumps" / folder).glob(f"*.{stage}")).read_text())


def disguised(lines, stage, random):
    """Other names, other source lines, and comments."""
    text = "\n".join(lines)
    pattern = re.compile(NAMES[stage], re.MULTILINE)
    names = sorted(set(pattern.findall(text)))
    numbers = random.sample(range(10_000, 99_999), len(names))
    prefixes = [re.match(r"\$L__BB|[%#^]?", name)[0] for name in names]
    renamed = {
        name: f"{prefix}{'' if prefix in ('', '$L__BB') else 'r'}{number}"
        for name, prefix, number in zip(names, prefixes, numbers, strict=True)
    }
    text = pattern.sub(lambda match: renamed[match[0]], text)
    text = re.sub(
        r'(\.py":|\.loc\t\d |line: )\d+', lambda match: f"{match[1]}{random.randrange(1, 900)}", text
    )
    comment = "; %1 = a note" if stage == "llir" else "// %r1 = a note"
    return "\n".join(f"{line} {comment}" if random.random() < 0.1 else line for line in text.split("\n"))


def one_line_ops(document, stage, least_operands):
    """Lines that define one value from at least so many different ones."""
    return [
        number
        for number, line in enumerate(document.lines, 1)
        if document.op_at(number) and not re.search(r"[{}()]|:\d|@%|wgmma", line.partition(" loc(")[0])
        if re.match(r"\s*(%\S+ = |(add|sub|mul|and|or|xor|sh[lr]|mov|cvt|fma)\S+\s+%r)", line)
        if len(set(re.findall(VALUE[stage], line))) > least_operands
    ]


def changed_lines(diff):
    rows = [row for row in diff.rows if row.kind != "same" and row.right is not None]
    return [diff.right.code.numbers[row.right] for row in rows]


@each_text
@few
@randoms
def test_names_locations_and_comments_do_not_show(folder, stage, random):
    document = original(folder, stage)
    other = disguised(document.lines, stage, random)
    assert diff_texts(document.text, other, stage).identical
    assert not diff_texts(document.text, other, stage, read_options(["values"], False)).identical


@each_text
@few
@randoms
def test_an_inserted_op_is_one_line(folder, stage, random):
    """A copy of a nearby op is the hardest kind to tell from its twin."""
    document = original(folder, stage)
    line = random.choice(one_line_ops(document, stage, 0))
    lines = list(document.lines)
    fresh = "%r9999" if stage == "ptx" else "%9999"
    lines.insert(line - random.randrange(2), re.sub(VALUE[stage], fresh, lines[line - 1], count=1))
    other = disguised(lines, stage, random)
    forward, backward = diff_texts(document.text, other, stage), diff_texts(other, document.text, stage)
    assert (forward.added, forward.removed, backward.added, backward.removed) == (1, 0, 0, 1)


@each_text
@few
@randoms
def test_swapped_operands_show_on_their_line(folder, stage, random):
    document = original(folder, stage)
    line = random.choice(one_line_ops(document, stage, 2))
    lines = list(document.lines)
    first, second = list(dict.fromkeys(re.findall(VALUE[stage], lines[line - 1])))[-2:]
    swap = {first: second, second: first}
    lines[line - 1] = re.sub(VALUE[stage], lambda match: swap.get(match[0], match[0]), lines[line - 1])
    diff = diff_texts(document.text, disguised(lines, stage, random), stage)
    assert (changed_lines(diff), diff.removed) == ([line], 1)


@each_text
@few
@randoms
def test_feeding_an_op_another_value_shows_on_its_line(folder, stage, random):
    document = original(folder, stage)
    candidates = one_line_ops(document, stage, 1)
    line = random.choice(candidates[3:])
    lines = list(document.lines)
    own = re.findall(VALUE[stage], lines[line - 1])
    earlier = [re.search(VALUE[stage], lines[number - 1])[0] for number in candidates if number < line]
    before, _, after = lines[line - 1].rpartition(own[-1])
    lines[line - 1] = before + random.choice([name for name in earlier[-8:] if name not in own]) + after
    diff = diff_texts(document.text, disguised(lines, stage, random), stage)
    assert (changed_lines(diff), diff.removed) == ([line], 1)


@pytest.mark.parametrize("folder", ["2.2-sm_90-matmul", "3.9-sm_80-matmul"])
@few
@randoms
def test_a_layout_that_changes_behind_its_alias_shows_wherever_it_is_used(folder, random):
    module = original(folder, "ttgir")
    alias = random.choice([name for name, text in module.aliases.items() if "warpsPerCTA" in text])
    lines = list(module.lines)
    lines[module.alias_lines[alias] - 1] = lines[module.alias_lines[alias] - 1].replace(
        "warpsPerCTA = [", "warpsPerCTA = [3"
    )
    using = [number for number, line in enumerate(lines, 1) if re.search(rf"{alias}\b", line)]
    assert sorted(changed_lines(diff_texts(module.text, disguised(lines, "ttgir", random), "ttgir"))) == using


@pytest.mark.parametrize(
    ("folder", "stage", "register"),
    [("3.9-sm_90-dump-add", "sass", "R"), ("3.9-gfx942-layer_norm", "amdgcn", "v")],
)
@few
@randoms
def test_physical_registers(folder, stage, register, random):
    listing = original(folder, stage)
    if stage == "amdgcn":  # the thread's id arrives in v0, so no allocation is free to move that
        listing = parse_stage(stage, listing.text.replace("; %bb.", "\tv_mov_b32_e32 v0, s99\n; %bb.", 1))
    pattern = rf"\b{register}(?:\d+\b|\[\d+:\d+\])"
    offset = 4 * random.randrange(1, 30)

    def shifted(match):
        return re.sub(r"\d+", lambda number: str(int(number[0]) + offset), match[0])

    assert diff_texts(listing.text, re.sub(pattern, shifted, listing.text), stage).identical
    binary = [
        each for each in listing.instructions if len(set(each.operands[1:3])) == 2
        if all(re.fullmatch(rf"{register}\d+", operand) for operand in each.operands[:3])
    ]  # fmt: skip
    chosen = random.choice(binary)
    lines = list(listing.lines)
    first, second = chosen.operands[1:3]
    lines[chosen.line - 1] = f"{second}, {first}".join(lines[chosen.line - 1].rsplit(f"{first}, {second}", 1))
    assert changed_lines(diff_texts(listing.text, "\n".join(lines), stage)) == [chosen.line]


@settings(max_examples=3)
@randoms
def test_a_long_text_that_repeats_itself_is_aligned_exactly(random):
    lines = [f"add.s32 %r{n + 1}, %r{n}, {n % 7};" for n in range(8000)]
    other = list(lines)
    for count, at in enumerate(sorted(random.sample(range(8000), 20), reverse=True)):
        other.insert(at, f"add.s32 %r{9000 + count}, %r{at}, {at % 7};")
    left, right = ("\n".join([".entry k() {", *body, "}"]) for body in (lines, other))
    diff = diff_texts(left, right, "ptx")
    assert (diff.added, diff.removed) == (20, 0)
