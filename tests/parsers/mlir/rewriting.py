"""Respaces and damages real IR, and compares what is read with the verdict of Triton's own parser.

python -m tests.parsers.mlir.rewriting --mutants 40 --seed 1 FILE...
"""

import argparse
import random
import re
from collections import Counter
from itertools import chain
from pathlib import Path

from parsers.mlir import parse_mlir
from tests.ingest.inputs import read, texts
from tests.parsers.mlir.triton_parser import accepts, generic_forms

# Not the product's own pattern. A dialect's attribute or type must touch its `<`.
TOKEN = re.compile(
    r'@?"(?:[^"\\]|\\.)*"|[#!][\w$.]+<?|[%^@][\w$.-]+|0x[0-9A-F]+\b|\d+x|\d+\.\d*(?:e[-+]\d+)?|\d+|[\w$.]+|->|\S'
)
COMMENTS = (
    " // ...\n",
    " // %0 = tt.load %gone : tensor<4096x4096xf32, #gone> {\n",
    '\n// tt.func public @other() attributes {"ttg.num-warps" = 32 : i32} }\n',
    ' // an "open string, loc("other.py":1:1)\n',
)


def _pieces(text):
    """Each token, with the space before it."""
    found = list(TOKEN.finditer(text))
    ends = [0, *(each.end() for each in found)]
    return [(text[end : each.start()], each[0]) for end, each in zip(ends, found, strict=False)]


def _regapped(text, gap):
    """`gap` gets the space between two tokens, and the least that keeps them apart."""
    parts, last, depth = [], " ", []
    for space, token in _pieces(text):
        runs_on = re.match(r"[\w$.]", token) or (token == "->" and last[0] in "%#!^")
        least = " " if runs_on and re.search(r"[\w$.]$", last) and not re.fullmatch(r"\d+x", last) else ""
        new = gap(space, least)
        # MLIR looks for the end of a dialect's `<...>` before it takes comments out.
        parts += ["\n" if "//" in new and any(depth) else new, token]
        if token.endswith("<") and token[0] != '"':
            depth.append(len(token) > 1)
        elif token == ">":
            depth.pop()
        last = token
    return "".join(parts).strip(" \n") + "\n"


def _sometimes(rng, chance, *choices):
    return lambda space, least: (rng.choice(choices) or least) if rng.random() < chance else space


def _one_gap(text, rng):
    chosen, count = rng.randrange(len(_pieces(text))), iter(range(len(text)))
    choices = ("", " ", "\t", "\n", "   ")
    return _regapped(
        text, lambda space, least: (rng.choice(choices) or least) if next(count) == chosen else space
    )


def _joined(text, rng, chance):
    return _regapped(text, lambda space, _: " " if "\n" in space and rng.random() < chance else space)


SPACINGS = {
    "breaks anywhere": lambda text, rng: _regapped(text, _sometimes(rng, 0.1, "\n", "\n    ")),
    "a token a line": lambda text, rng: _regapped(text, lambda *_: "\n"),
    "several ops a line": lambda text, rng: _joined(text, rng, 0.5),
    "one line": lambda text, rng: _joined(text, rng, 1),
    "tabs": lambda text, rng: _regapped(text, lambda space, _: space.replace(" ", "\t")),
    "no spaces": lambda text, rng: _regapped(text, lambda space, least: "\n" * ("\n" in space) or least),
    "wide": lambda text, rng: _regapped(text, lambda space, _: space + " "),
    "comments": lambda text, rng: _regapped(text, _sometimes(rng, 0.03, *COMMENTS)),
    "mixed": lambda text, rng: _regapped(text, _sometimes(rng, 0.5, "", "", " ", "\t", "\n", *COMMENTS[:1])),
    "one gap": _one_gap,
    "no visibility": lambda text, rng: text.replace("func public ", "func "),
}


def _edited(text, rng, pattern, replacement=lambda _: ""):
    found = list(re.finditer(pattern, text))
    if not found:
        return text
    chosen = rng.choice(found)
    return text[: chosen.start()] + replacement(chosen) + text[chosen.end() :]


def _redefined(text, rng):
    names = re.findall(r"(?m)^ *(%[\w.]+) =", text) or ["%0", "%1"]
    old, new = rng.choice(names), rng.choice(names)
    return re.sub(rf"{re.escape(old)}(?![\w.-])", new, text)


def _other_value(text, rng):
    return _edited(
        text, rng, r"(?<=[a-z,] )%[\w.-]+(?=[, ])", lambda _: rng.choice(re.findall(r"%[\w.-]+", text))
    )


MUTATIONS = {
    "a token deleted": lambda text, rng: _edited(text, rng, TOKEN, lambda _: " "),
    "a comma deleted": lambda text, rng: _edited(text, rng, ","),
    "a type deleted": lambda text, rng: _edited(text, rng, r"(?m) : [^{}\n]*?(?= loc\(|$)"),
    "a line deleted": lambda text, rng: _edited(text, rng, r".*\n"),
    "an undefined value": lambda text, rng: _edited(text, rng, r"%[\w.-]+", lambda _: "%nowhere"),
    "a redefined value": _redefined,
    "another value": _other_value,
}


def structure(module):
    """All that the analyses ask of ops, free of lines and spacing."""

    def of(value):
        return value.name, value.type, dict(value.attributes), value.source_name, value.constant

    return [
        (
            (
                op.name,
                op.symbol,
                op.stack,
                dict(op.attributes),
                "".join(op.syntax.split()).removeprefix("public"),
            ),
            [[of(value) for value in values] for values in (op.results, op.operands, op.arguments)],
            [[len(block.ops) for block in region.blocks] for region in op.regions],
        )
        for op in module.walk()
    ]


def reading(text):
    """What an upload of the text gives, and its warnings."""
    ingested = read(text)
    kernel, (stage, kept) = ingested.kernels[0], next(iter(texts(ingested)[0].items()))
    module = parse_mlir(kept)
    warnings = [*(w for each in ingested.kernels for w in each.warnings), *module.warnings]
    facts = [(each.name, each.target, each.num_warps, each.tile_shapes) for each in ingested.kernels]
    return (kept == text, stage, facts, kernel.sources, structure(module)), warnings


def with_generic_forms(originals):
    """Those that Triton accepts, each also in generic form and without its locations."""
    pairs = [
        (text, generic) for text, generic in zip(originals, generic_forms(originals), strict=True) if generic
    ]
    bare = [re.sub(r"(?m)^#loc.*\n| loc\((?:#loc\d*|\"[^\"]*\"\(#loc\d*\))\)", "", text) for text, _ in pairs]
    forms = [re.sub(r" *// (?:\d+ )?pred.*", "", text) for text in (*chain(*pairs), *bare)]
    return [text.strip() + "\n" for text, fine in zip(forms, accepts(forms), strict=True) if fine]


def try_spacings(originals, seed):
    """How many respaced texts Triton accepts, and those of them that are read otherwise."""
    rng = random.Random(seed)
    cases = [(name, text, respace(text, rng)) for text in originals for name, respace in SPACINGS.items()]
    valid = [case for case, fine in zip(cases, accepts([case[2] for case in cases]), strict=True) if fine]
    expected = {text: (reading(text)[0], []) for text in originals}
    return len(valid), [(name, new, text) for name, text, new in valid if reading(new) != expected[text]]


def try_mutations(originals, seed, count):
    """Each mutant as (kind, text, whether Triton accepts it, whether it gets a warning, original)."""
    rng = random.Random(seed)
    kinds = [(text, rng.choice(list(MUTATIONS))) for text in originals for _ in range(count)]
    mutants = [(kind, new, text) for text, kind in kinds if (new := MUTATIONS[kind](text, rng)) != text]
    verdicts = accepts([new for _, new, _ in mutants])
    return [
        (kind, new, fine, bool(reading(new)[1]), text)
        for (kind, new, text), fine in zip(mutants, verdicts, strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--mutants", type=int, default=40, help="of each text")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    originals = with_generic_forms([path.read_text() for path in arguments.files])
    valid, misread = try_spacings(originals, arguments.seed)
    print(f"{len(originals)} texts; {valid} respaced ones are valid, and {len(misread)} are misread")
    counts = Counter(
        (kind, fine, warned)
        for kind, _, fine, warned, _ in try_mutations(originals, arguments.seed, arguments.mutants)
    )
    for kind in MUTATIONS:
        caught, missed, false, quiet = (counts[kind, a, b] for a in (False, True) for b in (True, False))
        print(
            f"{kind}: warned of {caught} of {caught + missed} rejected, {false} of {false + quiet} accepted"
        )


if __name__ == "__main__":
    main()
