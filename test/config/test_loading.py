import pytest

from aaitk.config import recipes_folder
from aaitk.config.loading import load_settings
from aaitk.config.lookup import as_yaml, find_config, load_system
from aaitk.errors import AaitkError
from aaitk.pipeline.plan import Study

TEMPLATE = recipes_folder() / "TEMPLATE"


def load(tmp_path, text, *assignments):
    (tmp_path / "mine.yaml").write_bytes(text.encode())
    return load_system(tmp_path / "mine.yaml", tmp_path, assignments)


@pytest.mark.parametrize("path", sorted(TEMPLATE.glob("conf/*.yaml")), ids=lambda path: path.stem)
def test_every_shipped_config_loads_in_every_recipe(path):
    for script in recipes_folder().glob("*/run.sh"):
        assert load_system(path, script.parent).train.max_epochs > 0


@pytest.mark.parametrize(("name", "rows"), [("sun2021", [4, 11, 2]), ("xie2016", [14, 4, 2, 3]), ("ablation", [10])])
def test_the_papers_tables_name_configs_that_load(name, rows):
    study = load_settings(find_config(f"papers/{name}", []), Study)
    assert [len(table.rows) for table in study.tables] == rows
    for table in study.tables:
        assert len(
            {load_system(find_config(r.conf, []), TEMPLATE, [r.set] if r.set else []) for r in table.rows}
        ) == len(table.rows)


def test_a_saved_config_reads_back_and_a_change_to_it_reaches_every_member(tmp_path):
    fast = load_system(find_config("fast", []), TEMPLATE)
    assert load(tmp_path, as_yaml(fast)) == fast
    assert {each.stride for each in load(tmp_path, as_yaml(fast), "network.stride=3").networks} == {3}


def test_scalars_keep_their_sense(tmp_path):
    system = load(tmp_path, "seed: 010\ntrain: {learning_rate: 1e-4}\nfeatures: {vtln: no}\nalign: {lexicon: no}")
    assert (system.seed, system.train.learning_rate, system.features.vtln, system.align.lexicon) == (
        10,
        1e-4,
        False,
        "no",
    )


def test_a_file_saved_on_windows_in_capitals_reads_the_same(tmp_path):
    clean = load(tmp_path, "base: tcn128.yaml\ntrain:\n  max_epochs: 3\n  optimiser: adamw\n")
    assert (
        load(tmp_path, "\ufeff\r\nBase: tcn128.yaml\r\n\r\nTRAIN:\r\n  Max-Epochs: 3\r\n  optimiser: AdamW\r\n")
        == clean
    )


@pytest.mark.parametrize("text", ["classifier:\n\xa0\xa0network:\xa0{}", "classifier:\n\u3000network:\t{}"])
def test_spaces_from_a_web_page_or_an_input_method_are_spaces(tmp_path, text):
    system = load(tmp_path, text.format("{bottleneck: 8}"))
    assert (system.classifier.network.bottleneck, system.network.bottleneck) == (8, 0)


def test_set_beats_the_config_which_beats_its_base_and_the_recipe(tmp_path):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf" / "recipe.yaml").write_text("seed: 5\ntargets: {cutoff_hz: 20}\nnetwork: {width: 7}")
    system = load(tmp_path, "base: tcn128.yaml\nseed: 1\nnetwork: {layers: 2}", "seed=2", "network.splice=[-1, 0]")
    assert (system.seed, system.targets.cutoff_hz) == (2, 20)
    assert (system.network.width, system.network.layers, system.network.splice) == (128, 2, (-1, 0))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {max_epoch: 3}", "train: unknown key 'max_epoch'; did you mean 'max_epochs'"),
        ("train:\n  learning_rate: 0,001", "train.learning_rate: .*decimal point.*'0,001'"),
        ("train:\n\tmax_epochs: 3", "line 2: .*indent with spaces"),
        ("train:\nseed: 2", "train: the section is empty"),
        ("ensemble: 2\nsecond_network: {stride: 2}", "second_network cannot have a stride of its own"),
        ("network: {stride: 2}\nloss: {type: mdn}", "set network.stride=1"),
        ("seed: 1\nseed: 2", "line 2: 'seed' is given twice"),
        ("Seed: 1\nseed: 2", "line 2: 'seed' is given twice"),
        ("augment: [{speed: 0,9}]", "line 1: '0,9' has a comma"),
        ("train: {patience:3}", "line 1: .*a colon and a space"),
        ("train: {patience: 3，max_epochs: 4}", "line 1: .*full-width ，"),
        ("base: mine.yaml", "its own base"),
        ("- a\n- b", "key: value"),
        ("guide: none", "guide: write the keys of this section, or null"),
        ("base: light.yaml\nnetwork: {bottleneck: 8, stride: 2}", "needs a stride of 1"),
        ("gvp: {}", "network.bottleneck"),
        ("loss: {type: ctc}", "for classifiers"),
        ("seed: !!python/object/apply:os.getpid []", "constructor"),
        ("seed: " + "[" * 5000, "not YAML"),
        ("#" * 1_000_001, "too long"),
    ],
    ids=range(20),
)
def test_mistakes_name_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(AaitkError, match=f"mine.yaml.*{message}"):
        load(tmp_path, text)


def test_the_warm_start_is_the_shipped_acoustic_system():
    def shipped(name):
        return load_system(find_config(name, []), TEMPLATE)

    assert shipped("hier_rnn_rnn").parent_system() == shipped("rnn")
    assert shipped("gvp_hier_dnn").parent_system() == shipped("gvp_dnn").network_system()
    assert shipped("hier_dnn_rnn").classifier_system() == shipped("hier_rnn_rnn").classifier_system()
    assert shipped("hier_rnn_rnn_noinit").parent_system() is None
