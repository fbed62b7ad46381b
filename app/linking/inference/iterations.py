"""Tells apart the iterations of an unrolled loop, as in `tl.sort`, by following values through them."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

_MOST_BITS = 4096  # each iteration takes one in every node's history


class Iteration(NamedTuple):
    place: Hashable
    number: int  # from 0
    total: int  # of the place's iterations


def iterations_of(places: Sequence[Hashable], inputs: Sequence[Sequence[int]]) -> list[Iteration]:
    """A value that comes back to a place has reached its next iteration. Inputs are earlier nodes."""
    bits: dict[Hashable, list[int]] = defaultdict(list)  # one for each iteration of a place
    all_bits: dict[Hashable, int] = defaultdict(int)
    numbers: list[int] = []
    histories: list[int] = []  # the iterations that each node's inputs have been through, and its own
    used = 0
    for place, found in zip(places, inputs, strict=True):
        history, number = 0, 0
        for each in found:
            history |= histories[each]
            passed = (
                numbers[each] if places[each] == place else (histories[each] & all_bits[place]).bit_count()
            )
            number = max(number, passed)
        if number == len(bits[place]):
            bits[place].append(1 << used if used < _MOST_BITS else 0)
            all_bits[place] |= bits[place][-1]
            used += 1
        numbers.append(number)
        histories.append(history | bits[place][number])
    return [Iteration(place, number, len(bits[place])) for place, number in zip(places, numbers, strict=True)]
