"""A model with a user's own core and front end: what it needs, and that its weights never meet edited code."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from recipe_runs import REPOSITORY
from tiny_models import recordings, tiny_model

import aaitk
from aaitk.audio.reading import read_audio
from aaitk.config.design import design_of
from aaitk.config.features import FeatureSettings
from aaitk.config.system import System
from aaitk.errors import AaitkError
from aaitk.features.front_end import FrontEnd
from aaitk.inference.model import TrainedModel
from aaitk.inference.plug_ins import require_unchanged, responses_of
from aaitk.pipeline.tuning import Take, tuned
from aaitk.report.model_summary import summarise_model

CORE, FRONT_END = "glu.py", "fbank.py"
TAKE = recordings("small")[0]
PAGE = dict(re.findall(r"```python\n# mine/(\S+)\n(.*?)```", (REPOSITORY / "docs/extending.md").read_text(), re.DOTALL))


@pytest.fixture
def install(own_files):
    """One of the manual's examples, perhaps with an edit."""

    def run(file, old="", new=""):
        assert old in PAGE[file]
        own_files(file, PAGE[file].replace(old, new))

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
        (CORE, "[-options.gap, 0,", "[-options.gap, 1,"),
        (CORE, "super().forward(x))", "super().forward(x)).relu()"),
        (FRONT_END, "np.log(", "np.log10("),
        (FRONT_END, "1e-10", "1e-5"),
        (FRONT_END, "mel_filters(warp)", "mel_filters(1.0)"),
    ],
)
def test_an_edit_that_changes_the_numbers_is_refused(install, system, file, old, new):
    responses = responses_of(system)
    install(file, old, new)
    with pytest.raises(AaitkError, match=f"{file} computes something else"):
        require_unchanged(system, responses, with_cores=True)


def test_other_edits_do_no_harm(install, system):
    responses = responses_of(system)
    assert responses.keys() == {"core glu", "front end fbank"}
    install(FRONT_END, "Log mel energies", "Filter banks")
    install(CORE, "    return modules", "    nn.init.zeros_(modules[1].bias)\n    return modules")
    require_unchanged(system, responses, with_cores=True)
    install(CORE, "[-options.gap, 0,", "[-options.gap, 1,")
    require_unchanged(system, responses, with_cores=False)  # an export holds its core


def test_a_front_end_that_dithers_is_not_taken_for_edited(install, system):
    install(FRONT_END, "1e-10", "np.random.default_rng().random()")
    assert responses_of(system).keys() == {"core glu"}


def test_the_shipped_ones_are_not_probed():
    assert responses_of(tiny_model().card.system) == {}


@pytest.fixture
def model_file(install, tmp_path):
    """Of a model with the page's core, whose loss is nowhere to be found."""
    network = {"type": "glu", "width": 8, "layers": 1, "options": {"gap": 3}}
    design = design_of(System.model_validate({"network": network, "loss": {"type": "gone"}}))
    model = tiny_model().with_card(system=design, plug_ins=responses_of(design))
    replace(model, weights=model.untrained_network().weights()).save(tmp_path / "glu.safetensors")
    return tmp_path / "glu.safetensors"


def test_a_model_keeps_its_settings_when_the_defaults_change(install, model_file):
    before = aaitk.load(model_file).invert(TAKE).values
    install(CORE, "gap: PositiveInt = 2", "new: bool = False\n    gap: PositiveInt = 5")
    np.testing.assert_array_equal(aaitk.load(model_file).invert(TAKE).values, before)


def test_it_gives_gradients_and_adapts_without_its_loss(model_file):
    model, samples = TrainedModel.load(model_file), read_audio(TAKE)
    result, waveform = model.invert(TAKE), torch.from_numpy(samples)[None].requires_grad_()
    values, _ = model.to_module()(waveform)
    np.testing.assert_allclose(values[0].detach(), result.values, atol=1e-3)
    assert torch.autograd.grad(values.sum(), waveform)[0].abs().max() > 0

    takes = [Take("take", samples, aaitk.read_ema(TAKE.with_suffix(".csv")))]
    adapted = tuned(model, "new", takes, model.card.trained_on[0], True)
    assert not np.allclose(adapted.weights["members.0.lower.1.1.weight"], model.weights["members.0.lower.1.1.weight"])
    assert adapted.invert(TAKE).values.shape == result.values.shape


def test_info_and_publish_do_without_the_core_and_say_that_it_is_needed(model_file, monkeypatch, run_main, tmp_path):
    monkeypatch.delenv("AAITK_PLUGINS")
    assert "the core 'glu', which is not part of aaitk" in summarise_model(model_file)
    run_main("publish", model_file, "lab/glu", "--dry-run", "preview")
    card = (tmp_path / "preview" / "README.md").read_text()
    assert "glu.py" in card and str(tmp_path) not in card
    assert "put the path of glu.py in AAITK_PLUGINS" in run_main("invert", model_file, TAKE, "--out=out", code=1)


@pytest.mark.parametrize("name", ["script", "beside", "elsewhere.beside", "../beside", "FOLDER/beside.py"])
def test_a_model_file_cannot_have_other_code_run(own_files, system, tmp_path, monkeypatch, name):
    mark = f"open({str(tmp_path / 'ran')!r}, 'w').close()\n"
    own_files("script.py", mark)  # in the named folder, but no core
    for file in ("../beside.py", "../elsewhere/beside.py"):
        own_files(file, f"{mark}def build(): ...")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    network = system.network.model_copy(update={"type": name.replace("FOLDER", str(tmp_path))})
    tiny_model().with_card(system=tiny_model().card.system.model_copy(update={"networks": (network,)})).save(
        tmp_path / "m"
    )
    with pytest.raises(AaitkError, match="is not installed|is no core"):
        aaitk.load(tmp_path / "m")
    with pytest.raises(AaitkError, match="is not installed|is no core"):
        TrainedModel.load(tmp_path / "m", to_run=False).invert(TAKE)
    assert not (tmp_path / "ran").exists()


def test_a_front_end_off_the_clock_is_refused(install):
    install(FRONT_END, "[:, : options.bands]", "[::2]")
    with pytest.raises(AaitkError, match="fbank.py gave the shape"):
        FrontEnd.fit(FeatureSettings(type="fbank", vtln=False), {"small": [read_audio(TAKE)]})
