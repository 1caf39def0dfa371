import torch
from hypothesis import given
from hypothesis import strategies as st
from packed_batches import assert_batch_matches

from aaitk.nn.layout import Layout, Splice

batches = st.lists(st.integers(1, 30), min_size=1, max_size=5)


def test_sums_stay_within_each_utterance():
    layout = Layout([2, 1, 3], "cpu")
    assert layout.utterance_of_frame.tolist() == [0, 0, 1, 2, 2, 2]
    assert layout.sum_per_utterance(torch.arange(6.0)[:, None]).tolist() == [[1], [2], [12]]


def test_splice_holds_the_edge_frames():
    x = torch.tensor([[1, 10], [2, 20], [3, 30]])
    assert Splice([-2, 0, 1])(x).tolist() == [[1, 10, 1, 10, 2, 20], [1, 10, 2, 20, 3, 30], [1, 10, 3, 30, 3, 30]]


@given(batches, st.lists(st.integers(-10, 10), min_size=1, max_size=4))
def test_splice_is_the_same_alone_and_batched(lengths, offsets):
    splice = Splice(offsets)
    assert_batch_matches(splice, splice, lengths, 3)
