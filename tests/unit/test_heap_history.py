"""The recorder's table of heap blocks gives a sample's true block, or none."""

import pytest


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_no_answer_is_wrong_and_most_are_given(unit, threads):
    for seed in [*range(12), 298, 543]:
        right, unknown = map(int, unit("heap_history", seed, threads).stdout.split())
        assert right > unknown > 0


def test_a_crowd_of_births_at_one_place_has_no_owner_and_spares_its_neighbour(unit):
    assert unit("heap_history", "crowded").stdout == "0 1\n"
