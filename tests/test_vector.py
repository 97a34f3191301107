from random import Random

import pytest

from graphlint.model import Vector


@pytest.mark.parametrize("length", [1, 16, 17, 256, 257, 5000])
def test_vector_matches_list(length):
    random, items = Random(length), [0] * length
    original = vector = Vector(items)
    for value in range(1, 50):
        index = random.randrange(length)
        items[index] = value
        vector = vector.set(index, value)
        assert vector[index] == value
    assert (list(vector), len(vector), list(original)) == (items, length, [0] * length)
    assert (vector, hash(vector)) == (Vector(items), hash(Vector(items)))
    assert vector != original


@pytest.mark.parametrize("index", [-1, 20])
def test_vector_rejects_index_out_of_range(index):
    vector = Vector(range(20))
    with pytest.raises(IndexError, match=f"index {index} is out of range"):
        vector[index]
    with pytest.raises(IndexError, match=f"index {index} is out of range"):
        vector.set(index, 0)
