"""Small kernels for runs on the CPU: the fixtures' vector add, with one line changed."""

import re

import pytest

from tests.support import FIXTURES


@pytest.fixture
def add_with(tmp_path):
    """The TTGIR's file, after a substitution. Its store is on line 11 of vector_add.py."""

    def write(pattern, replacement):
        text, count = re.subn(
            pattern, replacement, (FIXTURES / "dumps/3.9-sm_80-add/vector_add.ttgir").read_text()
        )
        assert count
        (file := tmp_path / "changed.ttgir").write_text(text)
        return file

    return write


@pytest.fixture
def unmasked(add_with):
    """It loads zeros past `n`, and stores them all."""
    file = add_with(r"(tt\.store %\w+, %\w+), %\w+", r"\1")
    zeros = "\n%zero = arith.constant dense<0.0> : tensor<1024xf32, #blocked>"
    text = re.sub(r"(tt\.load %\w+, %\w+)", r"\1, %zero", file.read_text())
    file.write_text(re.sub(r"(tt\.func .*)", r"\1" + zeros, text))
    return file
