"""Sets of indices, stored as the bits of an integer."""

from collections.abc import Iterable, Iterator


def build_mask(indices: Iterable[int]) -> int:
    """Return the bit mask of `indices`, which must be distinct."""
    return sum(1 << index for index in indices)


def iterate_ascending(mask: int) -> Iterator[int]:
    while mask:
        bit = mask & -mask
        yield bit.bit_length() - 1
        mask ^= bit


def iterate_descending(mask: int) -> Iterator[int]:
    while mask:
        index = mask.bit_length() - 1
        yield index
        mask ^= 1 << index
