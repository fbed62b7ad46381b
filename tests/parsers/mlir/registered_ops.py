"""Prints the ops of Triton's own dialects that the installed release registers. It offers no list of them."""

import os
import re
import tempfile
from pathlib import Path

from triton._C import libtriton

library = Path(libtriton.__file__).read_bytes()
context = libtriton.ir.context()
for part in (libtriton.ir, libtriton.nvidia, libtriton.amd):
    part.load_dialects(context)

# Any string that looks like an op's name is tried on the parser, which says if it knows no such op.
candidates = sorted(set(re.findall(rb"\0((?:tt|ttg|ttng|amdg|amdgpu|gluon)\.[a-z_0-9.]+)(?=\0)", library)))
with tempfile.NamedTemporaryFile(suffix=".mlir") as source, tempfile.TemporaryFile(buffering=0) as complaints:
    os.dup2(complaints.fileno(), 2)
    for name in candidates:
        Path(source.name).write_bytes(name + b" %x =")
        start = complaints.tell()
        try:
            libtriton.ir.parse_mlir_module(source.name, context)
        except RuntimeError:
            complaints.seek(start)
            if not re.search(b"is unknown|not found", complaints.read()):
                print(name.decode())
