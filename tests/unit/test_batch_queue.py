"""The batch queue delivers every item in order, on a second thread once a batch has filled."""

import pytest

BATCH = (256 << 10) // 8  # items


@pytest.mark.threads
@pytest.mark.parametrize("items, thread", [
    (0, "same"), (1, "same"), (BATCH, "same"), (BATCH + 1, "another"), (8 * BATCH, "another"),
    (30 * BATCH + 7, "another")])
def test_items_arrive_in_order(unit, items, thread):
    assert unit("batch_queue", items).stdout == 2 * (
        f"{items} received, 0 misplaced, {thread} thread\n")
