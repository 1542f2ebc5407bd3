"""An open recording never changes, so analyses on several threads can share it."""

import pytest

from support.recordings.perffile import HEAP, LOAD_HITM, LOCKED, PID, TEXT, PerfFile


@pytest.mark.threads
def test_two_threads_analyse_one_recording(unit, tmp_path):
    file = PerfFile().process()
    for line in range(100):
        for turn in range(200):
            side = turn % 2
            file.sample(tid=PID + 1 + side, cpu=side, ip=TEXT + 8 * line + 4 * side,
                        addr=HEAP + 64 * line + 8 * side, data_src=LOAD_HITM | LOCKED, weight=100)
    path = file.write(tmp_path / "perf.data")
    assert unit("two_passes", path).stdout == 2 * "20000 samples, 100 findings\n"
