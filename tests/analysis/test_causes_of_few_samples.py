"""Which cause of few samples a recording's times support, where no live run can fix them."""

import pytest

from support.recordings.notes import RUN, note, words
from support.reports import words as flat

MS = 10**6


@pytest.mark.parametrize("wall, user, system, later_words, cause", [
    (20, 15, 2, [], "too short"),
    (20, 0, 0, [], "too short"),
    (50, 1, 1, [1], "too short"),
    (5000, 10, 10, [], "mostly slept"),
    (5000, 0, 0, [1], "mostly slept"),
    (5000, 0, 0, [], "does not show why"),
    (5000, 10, 0, [1, 2, 4000 * MS], "work is in children"),
    (5000, 0, 0, [0, 2, 0], "If they do the work"),
    (5000, 10, 0, [1, 2, 0], "mostly slept"),
])
def test_times(fake_run, memprof, wall, user, system, later_words, cause):
    file = fake_run(soft=True).rest(10).file
    note(file, RUN, words(file, wall * MS, user * MS, system * MS, wall * MS, 0, 2, *later_words))
    file.write(memprof.directory / "memprof.data")
    gate = memprof("c2c", "--fail-on", "any", status=1)
    assert cause in flat(gate.stdout) and cause in flat(gate.stderr)


def test_filters(fake_run, memprof):
    made = fake_run(soft=True).rest(150)
    made.write(memprof.directory / "memprof.data")
    assert "filters leave out" in flat(memprof("c2c", "--tid", made.pid + 1).stdout)


def test_a_low_rate(memprof):
    recorded = memprof("record", "--engine", "soft", "-F", "10", "sh", "-c",
                       "ulimit -t 1; while :; do :; done", status=None)
    assert "rate is too low" in recorded.stderr
