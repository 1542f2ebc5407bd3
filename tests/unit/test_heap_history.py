"""The recorder's table of heap blocks gives a sample's true block, or none."""

import pytest


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_no_answer_is_wrong_and_most_are_given(unit, threads):
    for seed in [*range(12), 298, 543]:
        right, unknown = map(int, unit("heap_history", seed, threads).stdout.split())
        assert right > unknown > 0
