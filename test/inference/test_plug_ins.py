"""Old weights never run through an edited core or front end."""

import re

import pytest
from recipe_runs import REPOSITORY
from tiny_models import tiny_model

from aaitk.errors import AaitkError
from aaitk.inference.plug_ins import require_unchanged, responses_of

CORE, FRONT_END = "aaitk/nn/cores/glu.py", "aaitk/features/types/fbank.py"
PAGE = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", (REPOSITORY / "docs/extending.md").read_text(), re.DOTALL))


@pytest.fixture
def install(own_files):
    """One of the manual's examples, perhaps with an edit."""

    def run(file, old="", new=""):
        assert old in PAGE[file]
        own_files(file.rpartition("/")[2], PAGE[file].replace(old, new))

    run(CORE)
    run(FRONT_END)
    return run


@pytest.fixture
def system():
    shipped = tiny_model().card.system
    own = shipped.network.model_copy(update={"type": "glu"}), shipped.features.model_copy(update={"type": "fbank"})
    return shipped.model_copy(update={"networks": (shipped.network, own[0]), "features": own[1]})


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        (CORE, "[-2, 0, 2]", "[-3, 0, 3]"),
        (CORE, "super().forward(x))", "super().forward(x)).relu()"),
        (FRONT_END, "np.log(", "np.log10("),
        (FRONT_END, "1e-10", "1e-5"),
        (FRONT_END, "mel_filters(warp)", "mel_filters(1.0)"),
    ],
)
def test_an_edit_that_changes_the_numbers_is_refused(install, system, file, old, new):
    responses = responses_of(system)
    install(file, old, new)
    with pytest.raises(AaitkError, match=f"{file.rpartition('/')[2]} computes something else"):
        require_unchanged(system, responses, with_cores=True)


def test_other_edits_do_no_harm(install, system):
    responses = responses_of(system)
    assert responses.keys() == {"core glu", "front end fbank"}
    install(FRONT_END, "23 log mel energies", "Log mel energies")
    install(CORE, "    return modules", "    nn.init.zeros_(modules[1].bias)\n    return modules")
    require_unchanged(system, responses, with_cores=True)
    install(CORE, "[-2, 0, 2]", "[-3, 0, 3]")
    require_unchanged(system, responses, with_cores=False)  # an export holds its core


def test_a_front_end_that_dithers_is_not_taken_for_edited(install, system):
    install(FRONT_END, "1e-10", "np.random.default_rng().random()")
    assert responses_of(system).keys() == {"core glu"}


def test_the_shipped_ones_are_not_probed():
    assert responses_of(tiny_model().card.system) == {}
