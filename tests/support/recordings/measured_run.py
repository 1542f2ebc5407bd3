"""Made-up recordings with experiments, of two threads whose true gains are known."""

import random
from dataclasses import dataclass

from support.recordings.fake_run import PERIOD
from support.recordings.notes import EXPERIMENT, TRIAL, note, trial, words
from support.recordings.perffile import LOAD_HITM, LOAD_L1, LOCKED, PID

TOGETHER, ALONE = 1, 2
WINDOW, STEP = 10, 200_000


@dataclass
class Place:
    """Where a unit of work spends time: nanoseconds beside the rival, and alone."""

    data: str  # a global of fake_run.c, or `block` for a long array. That and `quiet` are private
    function: str
    together: float
    alone: float

    def address(self, run, thread, chance):
        if self.data == "block":
            return run.at["block"] + 0x400000 * (1 + thread) + 64 * chance.randrange(0x10000)
        return run.at[self.data] + thread * (64 if self.data == "quiet" else 8)


class MeasuredRun:
    def __init__(self, run, seed=1):
        self.run, self.chance = run, random.Random(seed)

    def _choose(self, places, alone=False):
        return self.chance.choices(places, [p.alone if alone else p.together for p in places])[0]

    def sample(self, places, count, threads=2):
        for turn in range(count):
            place, thread = self._choose(places), turn % threads
            self.run.access(thread, place.address(self.run, thread, self.chance),
                            LOAD_L1 if place.data in ("quiet", "block") else LOAD_HITM | LOCKED,
                            ip=self.run.at[place.function])

    def _trial(self, places, thread, jitter=0.0, counted=True, sleeps=False, shared=False,
               rival_absent=0.0, scale=1, decoy=False):
        windows = [TOGETHER] * WINDOW + [ALONE] * (1 if sleeps else WINDOW)
        chosen = [self._choose(places, window == ALONE) for window in windows]
        samples = [(self.run.at[place.function], place.address(self.run, thread, self.chance), 0,
                    STEP, window, 0) for place, window in zip(chosen, windows)]
        covered = sum(1 << i for i in range(1, len(windows)) if windows[i] == windows[i - 1])
        alone = scale * STEP / sum(place.alone for place in places)
        together = scale * STEP / sum(place.together for place in places)
        together += rival_absent * (alone - together)
        work = [round(pace * (WINDOW - 1) * self.chance.gauss(1, jitter))
                for pace in (together, alone)]
        counter = (100 + thread, covered, *work, 1, 9, 9, 10 if shared else 1, 1)
        uneven = (200 + thread, covered, *(self.chance.randrange(2**40, 2**42) for _ in work),
                  1, 9, 9, 1, 1)
        return trial(self.run.file, PID + 1 + thread, samples,
                     [uneven] * decoy + [counter] * counted, rival_absent)

    def experiment(self, places, outcome=0, **options):
        file = self.run.file
        note(file, EXPERIMENT, words(file, 4 * PERIOD, outcome))
        for thread in range(0 if outcome else 2):
            note(file, TRIAL, self._trial(places, thread, **options))

    def phase(self, places, experiments=30, **options):
        for _ in range(experiments):
            self.sample(places, 30)
            self.experiment(places, **options)
            self.sample(places, 30)
        return self

    def write(self, path):
        return self.run.write(path)
