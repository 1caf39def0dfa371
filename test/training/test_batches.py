import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aaitk.training.batches import shuffled_batches
from aaitk.training.workers import Worker


@given(st.integers(1, 60), st.integers(1, 20), st.integers(1, 5))
def test_every_utterance_counts_once_an_epoch_and_no_process_is_idle(count, batch_size, processes):
    batches = shuffled_batches(count, batch_size, seed=0, epoch=0)
    workers = [Worker(rank=rank, size=processes) for rank in range(processes)]
    counted = [worker.share(batch) for batch in batches for worker in workers if worker.has_share(batch)]
    assert sorted(np.concatenate(counted)) == list(range(count))
    assert all(len(worker.share(batch)) for batch in batches for worker in workers)
    assert max(map(len, batches)) <= min(batch_size, min(map(len, batches)) + 1)


def test_the_order_depends_on_seed_and_epoch_alone():
    orders = [tuple(shuffled_batches(30, 30, *key)[0]) for key in [(0, 0), (0, 0), (0, 1), (1, 0)]]
    assert orders[0] == orders[1]
    assert len(set(orders)) == 3
