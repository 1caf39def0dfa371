import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from packed_batches import assert_batch_matches, assert_close, changed_rows
from torch import nn

from aaitk.nn.cores.tcn import TcnStack
from aaitk.nn.layout import Layout


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("causal", [False, True])
def test_one_utterance_follows_the_definition(causal):
    stack = TcnStack(8, blocks=3, causal=causal).eval()
    x = torch.randn(40, 8)
    expected = x.T
    for dilation, block in zip([1, 2, 4], stack.blocks, strict=True):
        y = expected
        for conv in block.convs:
            padding = 2 * dilation if causal else dilation
            y = nn.functional.conv1d(y, conv.weight, conv.bias, padding=padding, dilation=dilation)[:, :40].relu()
        expected = (expected + y).relu()
    assert_close(stack(x), expected.T)


@pytest.mark.parametrize("training", [True, False], ids=["winograd", "plain"])
@pytest.mark.parametrize("causal", [False, True])
def test_short_and_long_clips_are_the_same_alone_and_batched(causal, training):
    stack = TcnStack(8, dropout=0.0, causal=causal).train(training)
    assert_batch_matches(stack, stack, [100, 1000, 1], 8)


def test_winograd_is_accurate_at_full_width():
    stack = TcnStack(256, dropout=0.0)
    x = torch.randn(150, 256)
    assert_close(stack(x, Layout([150])), stack(x), 2e-5)


@settings(max_examples=25)
@given(st.lists(st.integers(1, 100), min_size=1, max_size=4), st.booleans())
def test_any_lengths_are_the_same_alone_and_batched(lengths, causal):
    torch.manual_seed(0)
    stack = TcnStack(8, blocks=3, dropout=0.0, causal=causal)
    assert_batch_matches(stack, stack, lengths, 8)


@pytest.mark.parametrize(
    ("convs", "causal", "field", "first"), [(2, False, 253, 174), (1, False, 127, 237), (2, True, 253, 300)]
)
def test_an_impulse_spreads_over_the_stated_receptive_field(convs, causal, field, first):
    stack = TcnStack(2, convs_per_block=convs, causal=causal).eval().double()
    for parameter in stack.parameters():
        nn.init.ones_(parameter)
    impulse = torch.zeros(600, 2, dtype=torch.float64)
    silence = stack(impulse)
    impulse[300] = 1
    reached = (stack(impulse) != silence).any(dim=1).nonzero().flatten().tolist()
    assert reached == list(range(first, first + field))


@pytest.mark.parametrize("row", [50, 79])
def test_an_impulse_moves_other_utterances_by_rounding_error_at_most(row):
    changed = changed_rows(TcnStack(8, dropout=0.0), [50, 30, 50], 8, row, tolerance=1e-4)
    assert len(changed) > 1
    assert set(changed) <= set(range(50, 80))


def test_the_seed_fixes_a_training_step_bit_for_bit():
    stack, x, layout = TcnStack(8, blocks=2), torch.randn(60, 8), Layout([20, 40])

    def gradients(seed):
        torch.manual_seed(seed)
        return nn.utils.parameters_to_vector(
            part.contiguous() for part in torch.autograd.grad(stack(x, layout).sum(), list(stack.parameters()))
        )

    assert torch.equal(gradients(1), gradients(1))
    assert not torch.equal(gradients(1), gradients(2))


def test_mixed_precision_stays_near_float32():
    stack, x, layout = TcnStack(8, blocks=2).eval(), torch.randn(60, 8), Layout([20, 40])
    with torch.autocast("cpu", torch.bfloat16):
        mixed = stack(x, layout)
    assert_close(mixed.float(), stack(x, layout), 0.02)
