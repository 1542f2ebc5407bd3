"""The hash table agrees with Python's dict through removals, and trims the least worthy entries."""

import random

import pytest


def run(unit, commands):
    return [int(word) for word in unit("table", input="\n".join(commands) + "\n").stdout.split()]


@pytest.mark.parametrize("keys", [1, 12, 300, 6000])
def test_lookups_survive_removals(unit, keys):
    generator = random.Random(keys)
    pool = [generator.getrandbits(64) for _ in range(keys)]
    model, commands, expected = {}, [], []
    for value in range(1, 40000):
        key, action = generator.choice(pool), generator.choice("++-?")
        commands.append(f"{action} {key} {value}")
        if action == "+":
            model[key] = value
        elif action == "-":
            model.pop(key, None)
        else:
            expected.append(model.get(key, 0))
    assert run(unit, commands) == expected


@pytest.mark.parametrize("highest", [1, 5, 2**64 - 1])
@pytest.mark.parametrize("most", [100, 4000])
def test_a_trim_keeps_the_best_half_and_nothing_worthless(unit, highest, most):
    generator = random.Random(highest)
    worths = [generator.randint(0, highest) if key % 3 else 0 for key in range(1000)]
    count, *found = run(unit, [*(f"+ {key} {worth}" for key, worth in enumerate(worths)),
                               f"t {most}", *(f"? {key}" for key in range(1000))])
    best = sorted(filter(None, worths))[-most // 2:]
    assert (count, sorted(filter(None, found))) == (len(best), best)
    assert all(value in (0, worth) for value, worth in zip(found, worths))
