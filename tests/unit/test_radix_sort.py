"""The radix sort orders items as Python's stable sort does."""

import random

import pytest


@pytest.mark.parametrize("count", [0, 1, 2, 255, 70000])
@pytest.mark.parametrize("bits", [1, 11, 32])
def test_the_sort_is_stable(unit, count, bits):
    generator = random.Random(count + bits)
    keys = [generator.getrandbits(bits) for _ in range(count)]
    printed = unit("radix_sort", input="".join(f"{key}\n" for key in keys)).stdout
    assert printed.splitlines() == [f"{key} {place}"
                                    for key, place in sorted(zip(keys, range(count)))]
