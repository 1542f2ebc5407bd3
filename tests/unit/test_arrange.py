"""Proposals for the order of a struct's members."""


def test_seeded_structs(unit):
    unit("arrange")
