"""An immutable sequence whose copies share structure, so that a Machine's step costs O(log n)."""

from collections.abc import Iterable, Iterator
from itertools import batched, chain
from typing import Any

_INDEX_BITS = 4  # that each level of the tree consumes
_BRANCH_LENGTH = 1 << _INDEX_BITS
_INDEX_MASK = _BRANCH_LENGTH - 1


class Vector[T]:
    """Fixed in length, of hashable items. Hashing and comparing skip what a copy shares with its original."""

    __slots__ = ("_length", "_shift", "_tree")

    def __init__(self, items: Iterable[T]) -> None:
        tree: tuple[Any, ...] = tuple(items)
        self._length = len(tree)
        self._shift = 0
        while len(tree) > _BRANCH_LENGTH:
            tree = tuple(batched(tree, _BRANCH_LENGTH, strict=False))
            self._shift += _INDEX_BITS
        self._tree = tree

    def __getitem__(self, index: int) -> T:
        if not 0 <= index < self._length:
            raise self._build_index_error(index)
        branch, shift = self._tree, self._shift
        while shift:
            branch = branch[index >> shift & _INDEX_MASK]
            shift -= _INDEX_BITS
        item: T = branch[index & _INDEX_MASK]
        return item

    def set(self, index: int, item: T) -> Vector[T]:
        """A copy with one item replaced."""
        if not 0 <= index < self._length:
            raise self._build_index_error(index)
        copy: Vector[T] = object.__new__(Vector)
        copy._length, copy._shift = self._length, self._shift
        copy._tree = _replace_item(self._tree, self._shift, index, item)
        return copy

    def _build_index_error(self, index: int) -> IndexError:
        return IndexError(f"index {index} is out of range for a Vector of length {self._length}")

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        items: Iterable[Any] = self._tree
        for _ in range(self._shift // _INDEX_BITS):
            items = chain.from_iterable(items)
        return iter(items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vector) and self._tree == other._tree

    def __hash__(self) -> int:
        return hash(self._tree)  # a tuple stores its hash, so only the new branches are read

    def __repr__(self) -> str:
        return f"Vector({list(self)})"


def _replace_item(branch: tuple[Any, ...], shift: int, index: int, item: object) -> tuple[Any, ...]:
    slots, slot = [*branch], index >> shift & _INDEX_MASK
    slots[slot] = _replace_item(branch[slot], shift - _INDEX_BITS, index, item) if shift else item
    return tuple(slots)
