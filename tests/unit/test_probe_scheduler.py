"""What the probe scheduler remembers of a line, as the words that its next probe watches show."""

import pytest

MS = 10**6
LINE, ELSEWHERE, SWEPT = 0x10000, 0x20000, 0x1000000
FIRST, SECOND, SWEEPER = 101, 102, 103


def watched_later(unit, meanwhile):
    """Two threads use a word each. Later only the first is sampled there: give what is watched."""
    commands = [f"s {MS + i} {tid} {LINE + offset}"
                for i in range(10) for tid, offset in ((FIRST, 8), (SECOND, 40))]
    later = 50000 * MS
    commands += [f"p {2 * MS}", *meanwhile, f"s {later} {SECOND} {ELSEWHERE}",
                 *[f"s {later} {FIRST} {LINE + 8}"] * 100, f"p {later + MS}"]
    last = unit("probe_scheduler", input="\n".join(commands) + "\n").stdout.splitlines()[-1]
    return {int(tid): int(address) - LINE
            for tid, address in (watch.split(":") for watch in last.split()[1:])}


@pytest.mark.parametrize("steps", [0, 20])
def test_a_probed_line_outlasts_a_sweep_of_memory(unit, steps):
    sweep = []
    for step in range(steps):
        time = (step + 1) * 200 * MS
        sweep += [f"s {time} {SWEEPER} {SWEPT + 64 * (3000 * step + i)}" for i in range(3000)]
        sweep.append(f"p {time + MS}")
    assert watched_later(unit, sweep) == {FIRST: 8, SECOND: 40}


@pytest.mark.parametrize("records", ["ef", "f", "e"], ids=["both", "end lost", "start lost"])
def test_a_reused_tid_has_no_word_of_its_own(unit, records):
    reuse = [f"{letter} {10 * MS} {SECOND}" for letter in records]
    assert watched_later(unit, reuse) == {FIRST: 8, SECOND: 8}
