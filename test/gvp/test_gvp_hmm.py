import json

import numpy as np
import pytest
import safetensors.numpy

from aaitk.align.phone_set import PhoneSet
from aaitk.config.system import GvpSettings
from aaitk.errors import AaitkError
from aaitk.gvp import GvpHmm, fit_polynomials, frames_by_state
from aaitk.io.interval import Interval

PHONES = PhoneSet(["a", "b", "rare", "absent"])
# For each state of sil, a and b: the constant, then the weights of z1, z2, z1², z2².
TRUE = np.array(
    [
        *[[1, 0, 0, 0, 0], [-1, 0, 0, 0, 0], [0, 0, 0, 0, 0]],
        *[[0.5, 1, -1, 0, 0], [0, -0.5, 0.7, 0, 0], [2, 0, 1, 0, 0]],
        *[[0, 1, 0, 0.5, -0.5], [1, 0, 0, -0.4, 0], [-1, 0.3, 0.3, 0.3, 0.3]],
    ]
)


def terms(z):
    return np.hstack([np.ones((len(z), 1)), z, z**2])


def simulate(random, position, phones=(0, 1, 2, 1, 2)):
    """One utterance and its hidden states. The acoustics give the state away; the features move smoothly."""
    lengths = random.integers(4, 20, (len(phones), 3))
    states = np.repeat(3 * np.array(phones)[:, None] + np.arange(3), lengths.ravel())
    edges = np.cumsum([0, *lengths.sum(axis=1)]) / 100
    labels = [Interval(edges[n], edges[n + 1], PHONES.phones[phone]) for n, phone in enumerate(phones)]
    acoustic = np.eye(15)[states] + random.normal(0, 0.1, (len(states), 15))
    z = 1.5 * np.sin(np.arange(len(states))[:, None] * [0.11, 0.07] + random.uniform(0, 7, 2))
    statics = position(z, states, random)
    return (acoustic, z, statics, np.ones(statics.shape, bool), labels), states


def known_polynomials(z, states, random):
    """Channel 0 has the means of TRUE. Channel 1 has mean 0 and, in b alone, a variance that grows with z1."""
    deviations = np.sqrt(np.where(states >= 6, 1 + 0.4 * z[:, 0], 1))
    noise = random.normal(size=(2, len(z)))
    return np.stack([(terms(z) * TRUE[states]).sum(axis=1) + 0.1 * noise[0], deviations * noise[1]], axis=1)


def one_line(z, states, random):
    return z @ [[1.0, 0.5], [-1.0, 0.5]] + random.normal(0, 0.1, z.shape)


def corpus(position, size):
    random = np.random.default_rng(0)
    return [simulate(random, position)[0] for _ in range(size)]


def error(model, utterance):
    acoustic, z, statics, _, labels = utterance
    return np.sqrt(np.mean((model.generate(acoustic, z, labels) - statics) ** 2))


@pytest.fixture(scope="module")
def fitted():
    return GvpHmm.fit(GvpSettings(max_order=3, ridge=0.01), PHONES, corpus(known_polynomials, 300))


def test_recovers_the_orders(fitted):
    assert fitted.means.orders[:9, 0].tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    assert fitted.means.orders[:9, 1].tolist() == 9 * [0]
    assert fitted.variance_scales.orders[:9, 1].tolist() == 6 * [0] + 3 * [1]


def test_recovers_the_means_and_variances(fitted):
    z, states = np.random.default_rng(1).uniform(-1.4, 1.4, (900, 2)), np.arange(900) % 9
    means, variances = fitted.gaussians(z, states)
    np.testing.assert_allclose(means[:, 0], (terms(z) * TRUE[states]).sum(axis=1), atol=0.02)
    np.testing.assert_allclose(variances[:, 0], 0.01, rtol=0.1)
    np.testing.assert_allclose(variances[:, 1], np.where(states >= 6, 1 + 0.4 * z[:, 0], 1), atol=0.12)


def test_finds_the_hidden_states_from_the_acoustics(fitted):
    (acoustic, *_, labels), states = simulate(np.random.default_rng(1), known_polynomials)
    found = fitted.acoustic_model.states_within(*PHONES.frame_runs(labels, len(states)), acoustic)
    np.testing.assert_array_equal(found, states)


def test_features_far_out_of_range_stay_tame(fitted):
    means, variances = fitted.gaussians(np.full((15, 2), -1e6), np.arange(15))
    assert np.abs(means).max() < 10 and variances.min() > 0


def test_state_survives_a_file(fitted):
    description, arrays = fitted.state()
    loaded = GvpHmm.from_state(
        json.loads(json.dumps(description)), safetensors.numpy.load(safetensors.numpy.save(arrays))
    )
    utterance = corpus(known_polynomials, 1)[0]
    assert error(loaded, utterance) == error(fitted, utterance)


def test_order_0_ignores_the_features_and_does_worse():
    test, *train = corpus(one_line, 30)
    plain, varying = (GvpHmm.fit(GvpSettings(max_order=order), PHONES, train) for order in (0, 2))
    assert error(plain, test) == error(plain, (test[0], -test[1], *test[2:]))
    assert error(varying, test) < 0.12 < 0.5 < error(plain, test)


def test_rare_and_absent_phones_follow_the_shared_polynomial():
    random = np.random.default_rng(1)
    model = GvpHmm.fit(GvpSettings(), PHONES, [*corpus(one_line, 30), simulate(random, one_line, [3])[0]])
    assert error(model, simulate(random, one_line, [3, 4, 3, 4])[0]) < 0.13  # the noise is 0.1


def test_masked_values_have_no_effect_even_on_the_dynamics():
    def fit(filler):
        train = corpus(one_line, 10)
        for _, _, statics, mask, _ in train:
            mask[10:40, 0] = mask[:, 1] = False
            statics[~mask] = filler
        return GvpHmm.fit(GvpSettings(), PHONES, train)

    acoustic, z, statics, _, labels = corpus(one_line, 1)[0]
    generated = fit(np.nan).generate(acoustic, z, labels)
    np.testing.assert_array_equal(generated, fit(1e3).generate(acoustic, z, labels))
    assert np.std(generated[:, 0] - statics[:, 0]) < 0.13 and not generated[:, 1].any()


def test_dead_and_copied_features_do_no_harm():
    z = np.random.default_rng(0).normal(size=(500, 1))
    features, states = np.hstack([z, z, 0 * z]), np.arange(500) % 2
    polynomials = fit_polynomials(features, 2 * z + 1, frames_by_state(states, 2), max_order=2, ridge=10)
    np.testing.assert_allclose(polynomials(features, states), 2 * z + 1, atol=1e-3)


def test_nothing_to_fit():
    with pytest.raises(AaitkError, match="no training utterance has phone labels"):
        GvpHmm.fit(GvpSettings(), PHONES, [])
