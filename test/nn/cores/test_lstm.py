from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from packed_batches import assert_batch_matches, assert_close, changed_rows

from aaitk.nn.cores.blstm import Blstm
from aaitk.nn.cores.lstm import ProjectedLstm, as_packed_sequence

pytestmark = pytest.mark.filterwarnings("ignore:LSTM with projections is not supported")
both_stacks = pytest.mark.parametrize(
    "build",
    [lambda: Blstm(6, 16, 2), lambda: ProjectedLstm(6, 16, 5, 2)],
    ids=["blstm", "projected"],
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def torch_lstm(stack):
    return lambda x: stack.lstm(x)[0]


@both_stacks
def test_short_and_long_clips_match_torch_alone(build):
    stack = build()
    assert_batch_matches(stack, torch_lstm(stack), [100, 1000], 6)


@both_stacks
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@settings(max_examples=10)
@given(lengths=st.lists(st.integers(1, 12), min_size=1, max_size=5))
def test_any_lengths_match_torch_alone(build, dtype, lengths):
    torch.manual_seed(0)
    stack = build().to(dtype)
    assert_batch_matches(stack, torch_lstm(stack), lengths, 6, dtype)


@both_stacks
def test_one_utterance_without_a_layout_matches_torch(build):
    stack, x = build(), torch.randn(30, 6)
    assert_close(stack(x), torch_lstm(stack)(x))


@both_stacks
def test_the_route_for_cudnn_matches_torch_alone(build, monkeypatch):
    stack = build().eval()
    monkeypatch.setattr(stack, "forward", partial(as_packed_sequence, stack.lstm))
    assert_batch_matches(stack, torch_lstm(stack), [40, 7, 90], 6)


def test_a_blstm_hears_its_whole_utterance_and_no_other():
    assert changed_rows(Blstm(6, 16, 2), [9, 7, 5], 6, row=12) == list(range(9, 16))


def test_a_one_way_lstm_hears_only_its_own_past():
    assert changed_rows(ProjectedLstm(6, 16, 5, 2), [9, 7, 5], 6, row=12) == list(range(12, 16))
