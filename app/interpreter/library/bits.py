"""Bit tricks that both libdevice and PTX offer. Each takes and gives uint64."""

import numpy as np

from app.interpreter.values import Array

U = np.uint64


def low_bits(x: Array, width: int) -> Array:
    return x.astype(U) & U((1 << width) - 1)


def _bit(x: Array, position: int) -> Array:
    return x >> U(position) & U(1)


def count(x: Array, width: int) -> Array:
    return np.asarray(sum((_bit(x, position) for position in range(width)), U(0)))


def reverse(x: Array, width: int) -> Array:
    return np.asarray(sum((_bit(x, position) << U(width - 1 - position) for position in range(width)), U(0)))


def leading_zeros(x: Array, width: int) -> Array:
    return np.asarray(sum(((x >> U(position) == 0).astype(U) for position in range(width)), U(0)))


def permute_bytes(low: Array, high: Array, selectors: Array) -> Array:
    """Each four bits choose one of the eight bytes. Their top bit spreads that byte's sign."""
    source, result = low | high << U(32), np.asarray(U(0))
    for position in range(4):
        selector = selectors >> U(4 * position)
        byte = source >> (selector & U(7)) * U(8) & U(255)
        result = result | np.where(selector & U(8), _bit(byte, 7) * U(255), byte) << U(8 * position)
    return result


def high_product(a: Array, b: Array) -> Array:
    """The upper half of a * b. These keep their own type, which gives the width and the sign."""
    product = a.astype(object) * b.astype(object) >> 8 * a.itemsize
    return np.asarray(product).astype(a.dtype)
