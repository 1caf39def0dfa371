"""Checks shared by the tests of layers that take packed batches."""

import torch

from aaitk.nn.layout import Layout


def assert_close(actual, expected, tolerance=1e-4):
    """Equal to within a fraction of the largest expected value."""
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance * expected.abs().max().item())


def assert_batch_matches(module, reference, lengths, dim, dtype=torch.float32):
    """The module on a packed batch has the outputs and gradients of `reference` run on one utterance at a time."""
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(sum(lengths), dim, generator=generator, dtype=dtype, requires_grad=True)
    batched = module(x, Layout(lengths))
    alone = torch.cat([reference(utterance) for utterance in x.split(list(lengths))])
    assert_close(batched, alone)

    direction = torch.randn(alone.shape, generator=generator, dtype=dtype)
    leaves = [x, *module.parameters()]
    gradients = [torch.autograd.grad(y, leaves, direction) for y in (batched, alone)]
    for actual, expected in zip(*gradients, strict=True):
        assert_close(actual, expected)


def changed_rows(module, lengths, dim, row, tolerance=0.0):
    """The output rows that an impulse at one input row changes."""
    x = torch.randn(sum(lengths), dim, generator=torch.Generator().manual_seed(0))
    struck = x.clone()
    struck[row] += 10
    layout = Layout(lengths)
    change = (module(struck, layout) - module(x, layout)).abs().amax(dim=1)
    return (change > tolerance).nonzero().flatten().tolist()
