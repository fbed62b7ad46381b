from typing import get_args

import numpy as np
import pytest

from parsers import dtypes
from parsers.dtypes import DTYPES, DType
from parsers.mlir import parse_type


def test_each_name_has_a_row():
    assert tuple(DTYPES) == get_args(DType)


@pytest.mark.parametrize("name", DTYPES)
def test_a_row_agrees_with_numpy_and_with_its_own_spellings(name):
    row, made = DTYPES[name], dtypes.numpy_dtype(name)
    assert (made.name, made.itemsize) == (name, dtypes.item_bytes(name))
    assert dtypes.dtype_of(row.mlir) == name
    assert parse_type(row.mlir).bits == dtypes.bits_named(row.triton) == dtypes.bits_named(name) == row.bits
    assert dtypes.is_float(name) == (np.array(0.5).astype(made) == 0.5)
    if made.kind in "iu":
        assert dtypes.integer_limits(name) == (np.iinfo(made).min, np.iinfo(made).max)


def test_the_signs_in_a_descriptors_type_are_spelled_as_a_signature_does():
    assert [dtypes.signature_type(each) for each in ("ui8", "si32", "f16", "i4")] == [
        "u8",
        "i32",
        "fp16",
        "i4",
    ]
