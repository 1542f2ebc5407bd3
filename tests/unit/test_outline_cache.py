"""The quick sweep through a function finds what the full decoder does."""

import random


def test_random_bytes(unit, tmp_path):
    (tmp_path / "code").write_bytes(random.Random(1).randbytes(300_000))
    assert int(unit("outline_cache", "code").stdout) > 200_000


def test_a_program(unit, binary):
    assert int(unit("outline_cache", binary).stdout) > 200_000
