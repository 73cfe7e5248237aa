import numpy as np
import pytest

from driftsieve.monitor.tracker import BLOCK_ROWS, Tracker


def test_a_change_is_the_difference_of_means_in_standard_errors():
    tracker, block = Tracker(reach=3), np.tile([[-1.0], [1.0]], (100, 1))
    tracker.add(block)
    change = tracker.add(block + 0.5)
    assert (change.before.item(), change.after.item()) == pytest.approx((0, 0.5))
    assert change.z.item() == pytest.approx(0.5 / np.sqrt(2 / 200))


def test_small_batches_wait_for_a_whole_block():
    tracker = Tracker(reach=3)
    assert tracker.add(np.ones((BLOCK_ROWS - 1, 1))) is None and tracker.add(np.ones((1, 1))).z.size == 0


@pytest.mark.parametrize("wander", [0.0, 0.5])
def test_z_has_about_unit_spread_even_if_rows_resemble_their_neighbours(wander):
    tracker, rng = Tracker(reach=3), np.random.default_rng(0)
    blocks = [tracker.add(rng.normal(rng.normal(0, wander, 20), 1, (200, 20))) for _ in range(120)]
    assert np.std([changes.z[0] for changes in blocks[40:]]) == pytest.approx(1, abs=0.2)


def test_a_new_entry_counts_as_zero_before_and_a_restart_forgets():
    tracker = Tracker(reach=3)
    tracker.add(np.zeros((100, 1)))
    change = tracker.add(np.ones((100, 2)))
    assert change.before.tolist() == [[0, 0]] and change.after.tolist() == [[1, 1]]
    tracker.restart()
    assert tracker.add(np.ones((100, 2))).z.size == 0
