"""Mutations of the fixtures, through ingest and every parser, under caps on CPU time and memory.

python -m tests.ingest.fuzzing --rounds 20000 --seed 7 --keep /tmp/found
python -m tests.ingest.fuzzing --extremes 1000000
"""

import argparse
import gzip
import lzma
import random
import re
import resource
import signal
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path

from app.core.errors import UserError
from app.core.kernel import Kernel, parse_stage
from app.core.manifest import MLIR_STAGES, Manifest
from parsers.mlir import parse_attribute
from tests.ingest.inputs import DUMPS, LOSSLESS, hard_wrapped, read, stage_text
from tests.support import FIXTURES, packed

MEMORY_CAP = 2 << 30
SPLINTERS = [
    *"{}()[]<>\"'\\%#@!^,;:=\n\t\x00\x1b\u2028é",
    *(
        "->",
        "loc(",
        "callsite(",
        "fused[",
        "...",
        "//",
        "/*",
        '"""',
        "\\n",
        "\\ud800",
        "&lt;",
        "```",
        "@@ -1 +1 @@\n",
    ),
    *(
        "-1",
        "0",
        "9" * 5000,
        "1e999",
        "0x",
        "\u0663",
        ".loc 9 9 9",
        "module {\n",
        "// -----// IR Dump Before X\n",
    ),
]


def _around(text, chance):
    start = chance.randrange(len(text) + 1)
    return start, min(len(text), start + chance.choice([0, 1, 2, 10, 100, 2000]))


def mutate(text, chance):
    start, end = _around(text, chance)
    lines = text.split("\n")
    line, other = chance.randrange(len(lines)), chance.randrange(len(lines))
    match chance.randrange(8):
        case 0:
            return text[:start] + text[end:]
        case 1:
            return chance.choice([text[:start], text[start:]])
        case 2:
            return text[:end] + text[start:end] * chance.choice([1, 30]) + text[end:]
        case 3:
            lines[line], lines[other] = lines[other], lines[line]
        case 4:
            del lines[line]
        case 5:
            token = chance.choice(re.findall(r"\w+", lines[line]) or ["x"])
            lines[line] = lines[line].replace(token, chance.choice(SPLINTERS), 1)
        case 6:
            lines[line] = re.sub(
                r"\d+", lambda _: chance.choice(["0", "-1", "4294967296", "9" * 5000]), lines[line], count=2
            )
        case _:
            return text[:start] + chance.choice(SPLINTERS) + text[start:]
    return "\n".join(lines)


def mutate_bytes(content, chance):
    changed = bytearray(content)
    for _ in range(chance.choice([1, 4, 30])):
        changed[chance.randrange(chance.choice([600, len(changed)])) % len(changed)] = chance.choice(
            [0, 255, chance.randrange(256)]
        )
    return bytes(changed[: chance.choice([len(changed), len(changed), chance.randrange(len(changed))])])


def seeds():
    files = [path for path in sorted(DUMPS.glob("*/*")) if path.stat().st_size < 30_000]
    files += [*sorted((FIXTURES / "logs").glob("*.txt"))]
    binaries = {path: path.read_bytes() for path in files if path.suffix in (".cubin", ".hsaco")}
    texts = [(path.suffix[1:], path.read_text()) for path in files if path not in binaries]
    texts.append(
        ("log", lzma.decompress((FIXTURES / "logs/two-builds-passes.log.xz").read_bytes()).decode()[:20_000])
    )
    archive = packed(DUMPS / "3.9-sm_80-add")
    return texts, [
        *binaries.values(),
        gzip.decompress(archive),
        (FIXTURES / "inductor-cache.tar.xz").read_bytes(),
    ]


def read_everything(document):
    """Parsers are lazy, so ask for all that they can give."""
    _ = document.counts, document.warnings, document.noise_lines, document.entry_name
    for line in range(1, document.line_count + 1):
        _ = document.op_at(line), document.stack_at(line)
    for instruction in getattr(document, "instructions", ()):
        _ = instruction.results, instruction.reads
    for op in document.walk() if hasattr(document, "walk") else ():
        _ = op.stack, [(value.type.shape, value.type.bits, value.uses) for value in op.results]
    for alias in list(getattr(document, "aliases", ()))[:20]:
        with suppress(ValueError):
            parse_attribute(document.resolve(alias))


def exercise(files):
    """Anything but a result or a refusal is a fault. Gives the warnings, or the refusal."""
    try:
        ingested = read(files)
    except UserError as refusal:
        return [str(refusal)]
    warnings = list(ingested.warnings)
    for manifest in ingested.kernels[:5]:
        assert Manifest.model_validate_json(manifest.model_dump_json()).stages == manifest.stages
        kernel = Kernel(manifest, ingested.read_blob)
        warnings += manifest.warnings
        for stage in manifest.stages:
            read_everything(document := kernel.document(stage))
            warnings += [warning.message for warning in document.warnings]
    return warnings


def one_round(chance, texts, binaries):
    """The input, and a step that reads it."""
    if chance.random() < 0.1:
        content = mutate_bytes(chance.choice(binaries), chance)
        return content, lambda: exercise(content)
    suffix, text = chance.choice(texts)
    wrap = chance.choice([*LOSSLESS.values(), lambda text: hard_wrapped(text, 80), *[str] * len(LOSSLESS)])
    if chance.random() < 0.5 and isinstance(wrapped := wrap(text), str):
        text, wrap = wrapped, str
    for _ in range(chance.choice([1, 1, 3, 10])):
        text = mutate(text, chance)
    content = text
    with suppress(UnicodeError):
        content = wrap(text)
    python = mutate((FIXTURES / "kernels/vector_add.py").read_text(), chance)

    def step():
        exercise({f"k.{suffix}": content, "vector_add.py": python})
        if suffix in (*MLIR_STAGES, "llir", "ptx", "amdgcn", "sass"):
            read_everything(parse_stage(suffix, text))  # as an edit reaches the parser, with no ingest

    return content, step


def extremes(size):
    """Inputs of about `size` characters that would take a careless reader quadratic time, or its stack."""
    ttgir, ptx = stage_text("3.9-sm_80-add", "ttgir"), stage_text("3.9-sm_80-add", "ptx")

    def in_function(line):
        return ttgir.replace("    tt.return", f"    {line}\n    tt.return")

    def nested(opening, closing, core=""):
        depth = size // len(opening + closing)
        return opening * depth + core + closing * depth

    chain = range(size // 50)
    yield "deep regions", in_function(nested("scf.if %live {\n", "}\n"))
    yield "deep types", in_function("%z = tt.splat %n : i32 -> " + nested("tuple<", ">", "i32"))
    yield "deep locations", in_function("gpu.barrier loc(" + nested("callsite(", " at #loc)", "#loc") + ")")
    yield (
        "alias cycle",
        "#a = #ttg.slice<{parent = #b}>\n#b = #ttg.slice<{parent = #a}>\n"
        + ttgir.replace("#blocked>", "#a>"),
    )
    yield "location cycle", re.sub(r"(?m)^(#loc\d+) = .*", r"\1 = loc(callsite(\1 at \1))", ttgir)
    yield (
        "doubling aliases",
        ttgir.replace("loc(#loc)", f"loc(#loc9{len(chain)})")
        + "#loc90 = loc(unknown)\n"
        + "".join(f"#loc9{n + 1} = loc(callsite(#loc9{n} at #loc9{n}))\n" for n in chain),
    )
    yield (
        "huge shape",
        in_function("%z = tt.splat %n : i32 -> tensor<" + "99999999999x" * (size // 12) + "f32>"),
    )
    yield "deep PTX braces", ptx.replace("\tret;", nested("{\n", "}\n") + "\tret;")
    yield "deep JSON", '{"num_warps": 4, "shared": ' + nested("[", "]") + "}"
    for filler in (
        '"',
        "'",
        "\\n",
        '"\\n',
        "%a, ",
        "(",
        " ",
        "a",
        "a.",
        "&lt;",
        "<p ",
        '"""',
        "define ",
        "// ",
        "\n",
    ):
        yield f"a run of {filler!r}", filler * (size // len(filler))
        yield f"a run of {filler!r} in an op", in_function("%z = tt.foo " + filler * (size // len(filler)))
        yield (
            f"a run of {filler!r} in PTX",
            ptx.replace("\tret;", "\tmov.b32 " + filler * (size // len(filler))),
        )
    for line in (
        "IR Dump Before X",
        "module {",
        "tt.func public @f() {",
        "llvm.func @f(",
        ": i32",
        "x.py:1:1: error: 'a.b' op",
    ):
        yield f"many lines of {line!r}", f"{line}\n" * (size // len(line)) + ttgir
        yield f"one line of {line!r}", line * (size // len(line)) + "\n" + ttgir


class OutOfTime(BaseException):
    """Not an Exception, so that no handler in the product can swallow it."""


def _out_of_time(*_):
    raise OutOfTime


def capped(step, seconds):
    """The step's fault, or None."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        step()
    except (Exception, OutOfTime):
        return traceback.format_exc(limit=-4)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=0)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--extremes", type=int, metavar="CHARACTERS", default=0)
    parser.add_argument("--seconds", type=float, default=10, help="CPU time for one input")
    parser.add_argument("--keep", type=Path, help="a folder for the inputs that fail")
    options = parser.parse_args()
    signal.signal(signal.SIGPROF, _out_of_time)
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    faults, texts, binaries = 0, *seeds()
    for name, text in extremes(options.extremes) if options.extremes else ():
        start = time.process_time()
        fault = capped(lambda text=text: exercise(text), options.seconds)
        print(f"{time.process_time() - start:6.2f} s  {name}\n{fault or ''}", end="", flush=True)
        faults += bool(fault)
    for number in range(options.rounds):
        content, step = one_round(random.Random(f"{options.seed}:{number}"), texts, binaries)
        if fault := capped(step, options.seconds):
            print(f"seed {options.seed}, round {number}\n{fault}", flush=True)
            faults += 1
            if options.keep:
                data = content if isinstance(content, bytes) else content.encode()
                (options.keep / f"{options.seed}-{number}").write_bytes(data)
    print(f"{faults} faults")
    return faults > 0


if __name__ == "__main__":
    sys.exit(main())
