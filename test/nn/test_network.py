import numpy as np
import pytest
import torch
from scipy import special, stats

from aaitk.config import recipes_folder
from aaitk.config.design import design_of
from aaitk.config.lookup import find_config, load_system
from aaitk.nn.inverter import Inverter
from aaitk.nn.layout import Layout
from aaitk.nn.network import Sizes, SlowOffsets
from aaitk.nn.outputs import mixture_loss

SIZES = Sizes(inputs=39, channels=16, speakers=2, phones=7, units=9)
SMALL = ["network.width=16", "network.cells=8", "network.projection=4"]


def inverter_of(conf, *assignments):
    torch.manual_seed(0)
    system = load_system(find_config(conf, []), recipes_folder() / "TEMPLATE", assignments)
    return Inverter(design_of(system), SIZES).eval()


def network_of(conf, *assignments):
    return inverter_of(conf, *assignments).first


def disturbed(network):
    """Layers that start at zero would hide their faults."""
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.02 * torch.randn_like(parameter)
    return network


def streams_of(frames, speaker=1):
    return {
        "features": torch.randn(frames, 39),
        "phones": torch.randint(7, (frames,)),
        "speakers": torch.tensor([speaker]),
    }


@pytest.mark.parametrize(("conf", "millions"), [("tcn128", 0.6), ("tcn256", 2.5), ("tcn512", 9.9), ("blstm", 11.0)])
def test_parameter_counts_are_the_papers(conf, millions):
    assert sum(each.numel() for each in network_of(conf).parameters()) / 1e6 == pytest.approx(millions, rel=0.05)


@pytest.mark.parametrize("conf", ["tcn128", "blstm", "dnn_phone", "rnn_mdn", "dnn_mtl", "gvp_hier_rnn", "fast"])
def test_a_second_alone_equals_the_same_batched_with_ten(conf):
    network = disturbed(inverter_of(conf, *SMALL))
    short, long = streams_of(100), streams_of(1000, speaker=2)
    together = {name: torch.cat([long[name], short[name]]) for name in short}
    with torch.no_grad():
        alone, batched = network(short), network(together, Layout([1000, 100]))
    for name, output in alone.items():
        torch.testing.assert_close(batched[name][1000:], output, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("stride", [2, 3])
def test_a_strided_network_is_a_plain_one_on_fewer_frames_with_lines_between(stride):
    common = *SMALL, "network.post_filter=false", "network.phone_input=true"
    plain = disturbed(inverter_of("light", *common, "network.offset_reach=5", "network.stride=1"))
    strided = inverter_of("light", *common, f"network.offset_reach={5 * stride}", f"network.stride={stride}")
    strided.load_state_dict(plain.state_dict())
    utterances = [streams_of(frames) for frames in (37, 1, 2, 60)]
    together = {name: torch.cat([each[name] for each in utterances]) for name in utterances[0]}
    with torch.no_grad():
        batched = strided(together, Layout([37, 1, 2, 60]))["trajectories"].split([37, 1, 2, 60])
        for streams, in_batch in zip(utterances, batched, strict=True):
            frames = np.arange(len(in_batch))
            heard = plain({name: values[::stride] for name, values in streams.items()})["trajectories"]
            expected = np.stack([np.interp(frames, frames[::stride], channel) for channel in heard.T], axis=1)
            np.testing.assert_allclose(strided(streams)["trajectories"], expected, atol=1e-4)
            np.testing.assert_allclose(in_batch, expected, atol=1e-4)


def test_an_ensemble_takes_its_two_networks_in_turn_and_averages_them():
    ensemble = inverter_of(
        "light", *SMALL, "ensemble=3", "network.stride=1", "second_network.type=blstm", "network.dropout=0.4"
    )
    streams = streams_of(30)
    assert [(each.settings.type, each.settings.dropout) for each in ensemble.members] == [
        ("tcn", 0.4),
        ("blstm", 0.4),
        ("tcn", 0.4),
    ]
    mean = torch.stack([member(streams)["trajectories"] for member in ensemble.members]).mean(0)
    torch.testing.assert_close(ensemble(streams)["trajectories"], ensemble.post_filter(mean))


@pytest.mark.parametrize(
    ("conf", "assignments", "frames"),
    [
        ("tcn128", ["network.post_filter=false"], 253),
        ("tcn128", ["network.post_filter=false", "network.convs_per_block=1"], 127),
        ("dnn", [], 21),
    ],
)
def test_an_impulse_spreads_over_the_stated_receptive_field(conf, assignments, frames):
    network, features = network_of(conf, "network.width=64", *assignments).double(), torch.randn(401, 39).double()
    moved = features.clone()
    moved[200] += 100
    changed = (network({"features": moved})["trajectories"] != network({"features": features})["trajectories"]).any(1)
    assert changed.nonzero()[[0, -1], 0].tolist() == [200 - frames // 2, 200 + frames // 2]


@pytest.mark.parametrize(("conf", "parent_conf"), [("hier_dnn_dnn", "dnn"), ("hier_rnn_rnn", "rnn")])
def test_with_its_new_weights_zeroed_a_hierarchical_network_is_its_parent(conf, parent_conf):
    parent, child, streams = disturbed(network_of(parent_conf, *SMALL)), network_of(conf, *SMALL), streams_of(50)
    fresh = child.load_state_dict(parent.state_dict(), strict=False).missing_keys
    assert {name for name in fresh if not name.startswith("classifier.")} == {"tandem_input.weight"}
    assert not torch.equal(child(streams)["trajectories"], parent(streams)["trajectories"])
    torch.nn.init.zeros_(child.tandem_input.weight)
    assert torch.equal(child(streams)["trajectories"], parent(streams)["trajectories"])


def test_alpha_doubles_the_new_weights_and_the_classifier_stays_frozen():
    doubled, plain = (network_of("hier_dnn_dnn", *SMALL, f"classifier.alpha={alpha}") for alpha in (2, 1))
    plain.tandem_input.weight.data *= 2
    streams = streams_of(50)
    torch.testing.assert_close(doubled(streams)["trajectories"], plain(streams)["trajectories"])
    doubled.train()(streams)["trajectories"].sum().backward()
    assert not doubled.classifier.training and all(each.grad is None for each in doubled.classifier.parameters())


def test_each_speaker_and_the_unknown_talker_are_heard_differently():
    network, streams = disturbed(network_of("light", *SMALL)), streams_of(30)
    outputs = [network(streams | {"speakers": torch.tensor([number])})["trajectories"] for number in range(3)]
    assert all(not torch.allclose(outputs[a], outputs[b]) for a, b in [(0, 1), (0, 2), (1, 2)])


def test_error_bars_teach_the_rest_of_the_network_nothing():
    network = network_of("light", *SMALL)
    network(streams_of(30))["log_deviations"].sum().backward()
    assert {name.split(".")[0] for name, each in network.named_parameters() if each.grad is not None} == {
        "log_deviations"
    }


def test_slow_offsets_of_many_speakers_are_the_same_alone_and_batched():
    offsets, layout = disturbed(SlowOffsets(4, 5, 2, reach=3)), Layout([6, 1, 9, 4])
    features, one_hots = torch.randn(20, 4), torch.eye(6)[[2, 0, 5, 2], 1:]  # the second is unknown
    batched = offsets(features, layout, one_hots[layout.utterance_of_frame])
    pairs = zip(features.split(list(layout.lengths)), one_hots, strict=True)
    alone = torch.cat([offsets(own, None, one_hot[None]) for own, one_hot in pairs])
    torch.testing.assert_close(batched, alone)
    gradients = (torch.autograd.grad(each.square().sum(), list(offsets.parameters())) for each in (batched, alone))
    torch.testing.assert_close(*gradients)


def test_slow_offsets_average_the_frames_within_reach():
    offsets, features = disturbed(SlowOffsets(4, 0, 2, reach=3)), torch.randn(10, 4)
    means = torch.stack([features[max(0, t - 3) : t + 4].mean(0) for t in range(10)])
    torch.testing.assert_close(offsets(features, None, None), offsets.gain * offsets.common(means))


def test_the_mixture_loss_is_scipys_log_density():
    rng = np.random.default_rng(0)
    means, variances, target = rng.normal(size=(5, 2, 3)), rng.uniform(0.5, 2, (5, 2, 3)), rng.normal(size=(5, 3))
    log_weights, mask = np.log(np.tile([0.3, 0.7], (5, 1))), np.tile([True, True, False], (5, 1))
    densities = stats.norm.logpdf(target[:, None], means, variances**0.5)[..., :2].sum(axis=2)
    mixture = {"means": means, "variances": variances, "log_weights": log_weights}
    total, count = mixture_loss(
        {name: torch.tensor(each) for name, each in mixture.items()}, *map(torch.tensor, (target, mask))
    )
    assert (total.item(), count.item()) == pytest.approx(
        (-special.logsumexp(densities + log_weights, axis=1).sum(), 10)
    )


@pytest.mark.parametrize("variance", [0.0, 1e-30, -1.0])
def test_the_mixture_loss_survives_a_bad_variance(variance):
    means, variances = torch.zeros(4, 1, 3, requires_grad=True), torch.full((4, 1, 3), variance, requires_grad=True)
    mixture = {"means": means, "variances": variances, "log_weights": torch.zeros(4, 1)}
    total, _ = mixture_loss(mixture, torch.ones(4, 3), torch.ones(4, 3, dtype=torch.bool))
    total.backward()
    assert all(each.isfinite().all() for each in (total, means.grad, variances.grad))
