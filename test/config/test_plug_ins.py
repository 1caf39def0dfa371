"""Finding a user's own code, and giving it its settings."""

import os
from pathlib import Path

import pytest
import torch

from aaitk.config.lookup import as_yaml, load_system
from aaitk.config.plug_ins import CORE, LOSS, find, names
from aaitk.config.system import LossSettings
from aaitk.errors import AaitkError
from aaitk.launch.submit import aaitk_command
from aaitk.nn.layout import Layout
from aaitk.pipeline.experiment import front_end_code, training_code
from aaitk.pipeline.plan import Request
from aaitk.training.batches import Batch
from aaitk.training.tasks import Task

OWN_CORE = """
from aaitk.config.base import Settings

class Options(Settings):
    gap: int = 2
    heads: int = 1

def build(settings, in_dim, layers, options): ...
"""


@pytest.fixture
def load(own_files, tmp_path):
    own_files("gated.py", OWN_CORE)

    def run(text, *assignments):
        (tmp_path / "system.yaml").write_text(text)
        return load_system(tmp_path / "system.yaml", tmp_path, assignments)

    return run


def test_own_settings_are_typed_and_completed_in_whatever_order_they_come(load):
    system = load("", "network.Gap=03", "network.type=Gated")
    assert (system.network.type, system.network.options) == ("gated", {"gap": 3, "heads": 1})


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("network.gaps=3", "network: unknown key 'gaps'; did you mean 'gap'"),
        ("network.gap=wide", "network.gap: Input should be a valid integer.*not 'wide'"),
        ("loss.gap=1", "loss: unknown key 'gap'"),
        ("second_network={type: tcn, gap: 1}", "second_network: unknown key 'gap'"),
        ("classifier.network={type: conformer, kernel: 4}", "classifier.network.kernel: .* give an odd number"),
        ("network.type=gate", "'gate' is not installed; put the path of gate.py in AAITK_PLUGINS.* dense, gated, lstm"),
        ("loss.type=gated", "gated.py is no loss, since it does not define `loss`"),
    ],
)
def test_a_mistake_is_named(load, assignment, message):
    with pytest.raises(AaitkError, match=f"system.yaml.*{message}"):
        load("network: {type: gated}", assignment)


def test_another_type_leaves_the_earlier_ones_settings_behind(load):
    system = load("base: conformer.yaml\nensemble: 2\nsecond_network: {type: blstm}", "network.type=gated")
    assert [each.options for each in system.networks] == [{"gap": 2, "heads": 1}, {}]
    assert system.network.width == system.second_network.width == 96


@pytest.mark.parametrize("second", ["{gap: 2}", "{type: conformer, heads: 3}", "{type: tcn}", "{}"])
def test_the_written_config_gives_the_same_system(load, second):
    system = load(f"network: {{type: gated, gap: 5, heads: 3}}\nensemble: 2\nsecond_network: {second}")
    assert load(as_yaml(system)) == system and "options" not in as_yaml(system)


def test_the_written_config_lets_one_change_reach_both_networks(load):
    system = load("network: {type: gated}\nensemble: 2\nsecond_network: {heads: 3}")
    assert load(as_yaml(system), "network.gap=7").second_network.options == {"gap": 7, "heads": 3}


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("tcn.py", OWN_CORE, "are both the core 'tcn'; rename"),
        ("signal.py", OWN_CORE, "Python has another module called signal"),
        ("my-net.py", OWN_CORE, "my-net.py cannot be imported by its name"),
        ("net.py", "def build(:", r"net.py is not valid Python: .*line 1"),
        ("net.py", f"import nowhere{OWN_CORE}", "net.py cannot be imported .*nowhere"),
        ("net.py", OWN_CORE.replace("(Settings)", ""), r"write `class Options\(Settings\)`"),
        ("net.py", OWN_CORE.replace(", options", ""), "net.py has Options, so `build` is given them; add"),
        ("net.py", OWN_CORE.replace("gap", "width"), "every core has a key 'width'; rename it"),
    ],
)
def test_a_file_that_cannot_serve_is_named_and_harms_no_other(load, own_files, file, text, message):
    own_files(file, text)
    with pytest.raises(AaitkError, match=message):
        load(f"network: {{type: {Path(file).stem}}}")
    assert load("network: {type: gated}").network.type in names(CORE)


def test_a_file_saved_on_windows_may_be_named_alone_and_jobs_get_its_full_path(own_files, monkeypatch):
    path = own_files("Gated.py", "\ufeff" + OWN_CORE.replace("\n", "\r\n"))
    monkeypatch.chdir(path.parent)
    monkeypatch.setenv("AAITK_PLUGINS", f"{os.pathsep}Gated.py{os.pathsep}.{os.pathsep}/no/such")
    assert "gap" in find(CORE, "gated").schema.model_fields
    assert aaitk_command()[1].startswith(f"AAITK_PLUGINS={path}{os.pathsep}")
    with pytest.raises(AaitkError, match="AAITK_PLUGINS has /no/such, which does not exist"):
        find(LOSS, "huber")


@pytest.mark.parametrize("edited", ["gated.py", "helper.py", "absolute.py"])
def test_an_edit_changes_the_key_of_training_and_not_of_features(load, own_files, edited):
    files = {"gated.py": f"import helper{OWN_CORE}", "helper.py": "", "absolute.py": "def loss(): ..."}
    for name, text in files.items():
        own_files(name, text)
    system = load("network: {type: gated}\nloss: {type: absolute}")
    training, features = training_code(system), front_end_code(system)
    own_files(edited, f"{files[edited]}\nGAIN = 2")
    assert training_code(system) != training and front_end_code(system) == features


def test_an_installed_package_is_found_by_its_entry_point_and_keys_training(load, own_files, monkeypatch):
    site = own_files("site-packages/mylab/__init__.py", "").parents[1]
    own_files("site-packages/mylab/net.py", f"from . import layers{OWN_CORE}")
    own_files("site-packages/mylab/layers.py", "")
    own_files("site-packages/mylab-1.dist-info/METADATA", "Name: mylab\nVersion: 1\n")
    own_files("site-packages/mylab-1.dist-info/entry_points.txt", "[aaitk.cores]\nlabnet = mylab.net\n")
    monkeypatch.delenv("AAITK_PLUGINS")
    monkeypatch.syspath_prepend(site)
    system = load("network: {type: labnet, gap: 4}")
    assert system.network.options["gap"] == 4
    before = training_code(system)
    own_files("site-packages/mylab/layers.py", "GAIN = 2")
    assert training_code(system) != before


def test_a_loss_gets_its_settings_and_must_give_a_sum_and_a_count(own_files):
    head = "from aaitk.config.base import Settings\nclass Options(Settings):\n    power: int = 1\n"
    head += "def loss(settings, predicted, target, mask, layout, options):\n"
    head += "    errors = (predicted - target)[mask] ** options.power\n"
    task = Task(LossSettings(type="own", options={"power": 3}))
    given = {"trajectories": torch.full((2, 1), 3.0)}, Batch({"targets": torch.tensor([[1], [torch.nan]])}, Layout([2]))
    own_files("own.py", f"{head}    return errors.sum(), len(errors)")
    assert (task(*given)["own"].total, task(*given)["own"].count) == (8, 1)
    own_files("own.py", f"{head}    return errors.mean()")
    with pytest.raises(AaitkError, match="own.py: `loss` must return"):
        task(*given)


def test_a_corpuss_setting_is_checked_and_never_passed_over(own_files, run_main, demo_corpus, tmp_path):
    head = "from aaitk.config.base import Settings\nfrom aaitk.corpora.demo import CORPUS, read\n"
    own_files("mine.py", f"{head}class Options(Settings):\n    takes: int = 1")
    prepare = "prepare", "mine", demo_corpus, "data", "--set"
    assert "did you mean 'takes'" in run_main(*prepare, "take=2", code=1)
    assert "takes: Input should be a valid integer" in run_main(*prepare, "takes=few", code=1)
    assert "put the path of other.py in AAITK_PLUGINS" in run_main("prepare", "other", demo_corpus, "data", code=1)
    stage = "stage 2 --recipe-dir . --work-dir . --conf dnn --train-set a --valid-set b --test-sets c"
    assert "was not made with corpus.takes=2" in run_main(*stage.split(), "--set", "corpus.takes=2", code=1)
    with pytest.raises(AaitkError, match="a sweep has one set of data"):
        Request(tmp_path, tmp_path, "dnn", sweeps=["corpus.takes=1,2"]).experiments()


def test_a_file_with_no_options_inside_the_package_is_found_too(load, own_files, monkeypatch):
    path = own_files("checkout/aaitk/nn/cores/plain.py", "def build(settings, in_dim, layers): return None, in_dim")
    monkeypatch.setattr("aaitk.config.plug_ins.ROOT", path.parents[3])
    monkeypatch.setattr("aaitk.nn.cores.__path__", [str(path.parent)])
    network = load("network: {type: plain}").network
    assert find(CORE, "plain").function("build", network.options)(network, 7, 1) == (None, 7)
