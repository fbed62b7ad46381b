"""Asks the installed Triton's parser, in a child process, since bad input can make it abort."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path


def _ask(texts, question):
    command = [sys.executable, "-P", __file__, question]
    done = subprocess.run(command, input=json.dumps(texts), capture_output=True, text=True, errors="replace")
    assert "Traceback" not in done.stderr, done.stderr
    found = [json.loads(line) for line in done.stdout.splitlines()]
    if len(found) < len(texts):  # it aborted on the next one
        found += [None, *_ask(texts[len(found) + 1 :], question)]
    return found


def accepts(texts):
    return [bool(each) for each in _ask(texts, "accepts")]


def generic_forms(texts):
    """None for a text that it rejects."""
    return _ask(texts, "generic")


def _main():
    from triton._C import libtriton

    context = libtriton.ir.context()
    for part in (libtriton.ir, libtriton.nvidia, libtriton.amd):
        part.load_dialects(context)
    with tempfile.NamedTemporaryFile(suffix=".mlir") as source:
        for text in json.load(sys.stdin):
            Path(source.name).write_text(text)
            try:
                module = libtriton.ir.parse_mlir_module(source.name, context)
            except RuntimeError:
                module = None
            answer = module is not None
            if answer and sys.argv[1] == "generic":
                # MLIR prints an invalid module in generic form, and this attribute lacks a dialect.
                module.set_attr("zz", libtriton.ir.builder(context).get_unit_attr())
                answer = module.str().replace(", zz}", "}").replace(" {zz}", "")
            print(json.dumps(answer or None), flush=True)


if __name__ == "__main__":
    _main()
