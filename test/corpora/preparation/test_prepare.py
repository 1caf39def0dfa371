import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import miniatures
import pytest

from aaitk.__main__ import main
from aaitk.corpora.files import matching
from aaitk.corpora.preparation.prepare import Order, open_source, prepare, prepare_again_if_changed, require_current
from aaitk.corpora.splits import Split
from aaitk.data.directory import DataDir
from aaitk.data.validate import validate
from aaitk.errors import AaitkError


def no_findings(data_dir, out):
    out.mkdir(exist_ok=True)
    (out / "utt2masked").touch()


@pytest.fixture(scope="module")
def mocha(tmp_path_factory):
    return miniatures.mocha_timit(tmp_path_factory.mktemp("mocha corpus"))


def run(folder, data, *split, check=no_findings):
    prepare(Order(corpora=[("mocha_timit", folder, "")], split=Split(*split)), data, check)
    return {path.parent.name: validate(path.parent) for path in data.glob("*/utt2spk")}


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_kaldi_reads_audio_that_was_sphere(mocha, tmp_path, kaldi):
    run(mocha, tmp_path)
    seconds = kaldi(f"wav-to-duration scp:{tmp_path}/valid/wav.scp ark,t:-").split()[-1]
    assert float(seconds) == pytest.approx(miniatures.clip(42).duration, abs=1e-4)


def test_a_second_run_touches_nothing_until_the_corpus_changes(tmp_path):
    # The work folder lies inside the corpus's, and what appears there is no change to the corpus.
    data = miniatures.mocha_timit(tmp_path) / "data"
    run(tmp_path, data)
    before = snapshot(data)
    (tmp_path / "exp").mkdir()
    (tmp_path / "exp" / "train.log").touch()
    (tmp_path / "notes.txt").touch()
    run(tmp_path, data)
    assert snapshot(data) == before
    (tmp_path / "lexicon.txt").write_text("aaitk EY T K\n")
    run(tmp_path, data)
    assert (data / "train" / "lexicon.txt").read_text().split() == ["aaitk", "EY", "T", "K"]
    (tmp_path / "fsew0" / "fsew0_039.ema").unlink()
    assert len(run(tmp_path, data)["all"].utterances) == 8


@pytest.mark.parametrize("corpus", ["demo", "ieee_ema", "mocha_timit", "sait_ema", "stem_e2va", "usc_timit"])
def test_a_corpus_reads_no_file_that_its_version_ignores(corpus, demo_corpus, tmp_path):
    def contents():
        utterances = open_source(corpus, folder).read()
        return [(each.name, each.text, each.phones, _has_audio(each)) for each in utterances]

    folder = tmp_path / "corpus"
    shutil.copytree(demo_corpus, folder) if corpus == "demo" else getattr(miniatures, corpus)(folder)
    (folder / "archive.zip").touch()
    version, before = open_source(corpus, folder).version, contents()
    for path, _ in matching(folder, "[^/]+"):
        aside = path.rename(tmp_path / "aside")
        if open_source(corpus, folder).version != version:
            aside.rename(path)
    assert not (folder / "archive.zip").exists()
    assert contents() == before


def _has_audio(utterance):
    return not isinstance(utterance.audio, Path) or utterance.audio.is_file()


def test_a_new_split_replaces_the_old_sets_and_leaves_the_users_own(mocha, tmp_path):
    folds = run(mocha, tmp_path, "loso")
    assert list(folds["loso_fsew0_test_enrol"].spk2utt) == ["fsew0_v1", "fsew0_v2"]
    shutil.copytree(tmp_path / "test", tmp_path / "mine")
    sets = run(mocha, tmp_path, "speaker")
    assert sorted(sets) == ["all", "mine", "test", "train", "valid"]
    assert list(sets["test"].spk2utt) == ["msak0_v1", "msak0_v2"]
    assert sets["valid"].utterances == ["fsew0_v1-fsew0_042"]


def test_tables_that_a_user_made_or_changed_are_backed_up(mocha, tmp_path):
    (tmp_path / "train").mkdir()
    (tmp_path / "train" / "feats.scp").write_text("mine feats.ark:5\n")
    run(mocha, tmp_path, "loso")
    assert (tmp_path / "train" / ".backup" / "1" / "feats.scp").read_text() == "mine feats.ark:5\n"
    (tmp_path / "loso_fsew0_test" / "utt2mood").write_text("a b\n")
    assert "loso_fsew0_test" not in run(mocha, tmp_path, "speaker")
    assert {path.parents[1].name for path in tmp_path.glob("*/.backup/*")} == {"train", "loso_fsew0_test"}
    assert (tmp_path / "loso_fsew0_test" / ".backup" / "1" / "utt2mood").exists()


def test_with_nobody_to_test_all_but_the_validating_person_train(mocha, tmp_path, caplog):
    sets = run(mocha, tmp_path, "speaker", ("fsew0",), ("none",))
    assert {name: set(data.tables["spk2person"].values()) for name, data in sets.items() if name != "all"} == {
        "train": {"msak0"},
        "valid": {"fsew0"},
    }
    assert "WARNING" not in caplog.text


def test_interrupted_and_parallel_runs_end_in_whole_sets(mocha, tmp_path):
    def interrupt(data_dir, out):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(mocha, tmp_path, check=interrupt)
    assert not (tmp_path / "train").exists()
    with ThreadPoolExecutor(2) as pool:
        for sets in pool.map(lambda _: run(mocha, tmp_path), range(2)):
            assert [len(sets[name].utterances) for name in ("train", "valid", "test")] == [5, 2, 2]
    shutil.rmtree(tmp_path / "test")
    assert "test" in run(mocha, tmp_path)


def test_corpora_with_different_sensors_and_segments_are_pooled(mocha, tmp_path):
    usc = "usc_timit", miniatures.usc_timit(tmp_path / "usc", files=[("M1", 6)]), ""
    stem = "stem_e2va", miniatures.stem_e2va(tmp_path / "stem", texts=[1, 4]), ""
    prepare(Order(corpora=[("mocha_timit", mocha, ""), usc, stem], pooled=3), tmp_path / "data", no_findings)
    test = validate(tmp_path / "data" / "test")
    assert list(test.spk2utt) == ["fsew0_v2", "msak0_v2", "stem_e2va_CXYF", "stem_e2va_JJWM", "usc_timit_M1"]
    assert ["LI_x" in test.ema(key).channels for key in test.utterances] == [True, True, False, False, True]
    for key in test.utterances:
        assert len(test.audio(key)) / 16000 == pytest.approx(len(test.ema(key).values) / test.ema(key).rate, abs=0.1)


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (("text", ("fsew0",)), "need --split speaker"),
        (("speaker", ("fsew0",), ("fsew0",)), "cannot both"),
        (("speaker", (), ("msak0", "fsew")), "no speaker fsew, only fsew0, msak0"),
    ],
)
def test_contradictory_splits_are_refused(mocha, tmp_path, split, message):
    with pytest.raises(AaitkError, match=message):
        run(mocha, tmp_path, *split)


def test_a_second_copy_of_the_corpus_is_refused(tmp_path):
    for copy in "ab":
        miniatures.mocha_timit(tmp_path / "corpus" / copy, numbers=[1])
    with pytest.raises(AaitkError, match="keep one copy"):
        run(tmp_path / "corpus", tmp_path / "data")


def test_the_command_masks_a_displaced_coil_and_drops_nothing(tmp_path, capsys):
    corpus = miniatures.stem_e2va(tmp_path / "corpus", texts=range(1, 11))
    assert main(["prepare", "stem_e2va", str(corpus), str(tmp_path / "data")]) == 0
    assert "CXYF-CXYFNE02 TD" in capsys.readouterr().out
    everything = DataDir.load(tmp_path / "data" / "all")
    assert len(everything.utterances) == 20
    assert {stretch.label for stretch in everything.masked("CXYF-CXYFNE02")} == {"TD"}
    assert len(list(tmp_path.glob("data/corpora/*/quality/*.png"))) == 2


def _prepared(tmp_path):
    """A corpus and its data directories; and a function that edits the EMA of one of its training utterances."""
    corpus, data = miniatures.mocha_timit(tmp_path / "corpus"), tmp_path / "data"
    run(corpus, data, "speaker", ("none",), ("msak0",))
    return data, lambda: shutil.copyfile(corpus / "fsew0" / "fsew0_042.ema", corpus / "fsew0" / "fsew0_039.ema")


def test_a_later_stage_finds_edited_ema_prepared_again_with_the_same_split(tmp_path):
    data, edit_ema = _prepared(tmp_path)
    before = snapshot(data)
    prepare_again_if_changed(data, no_findings)
    assert snapshot(data) == before
    old = DataDir.load(data / "all")
    edit_ema()
    prepare_again_if_changed(data, no_findings)
    new = DataDir.load(data / "all")
    edited, source = "fsew0_v1-fsew0_039", "fsew0_v1-fsew0_042"
    assert new.ema(edited).values.tobytes() == new.ema(source).values.tobytes() != old.ema(edited).values.tobytes()
    assert new.fingerprint("wav.scp") == old.fingerprint("wav.scp")
    assert list(DataDir.load(data / "test").spk2utt) == ["msak0_v1", "msak0_v2"]
    shutil.rmtree(tmp_path / "corpus")
    prepare_again_if_changed(data, no_findings)
    assert DataDir.load(data / "all").fingerprint() == new.fingerprint()


@pytest.mark.parametrize(
    ("file", "stores"),
    [("corpora/mocha_timit.py", 2), ("corpora/files.py", 2), ("corpora/usc_timit.py", 1)],
)
def test_an_edited_reader_reads_again_and_the_same_result_changes_no_set(tmp_path, edit_code, file, stores):
    data, _ = _prepared(tmp_path)
    (data / "train" / "utt2mood").write_text("fsew0_v1-fsew0_039 calm\n")
    before = DataDir.load(data / "train").fingerprint()
    edit_code(file)
    prepare_again_if_changed(data, no_findings)
    assert len(list(data.glob("corpora/mocha_timit-*"))) == stores
    assert DataDir.load(data / "train").fingerprint() == before


def test_after_the_corpus_changes_a_users_sets_are_neither_replaced_nor_used(tmp_path):
    data, edit_ema = _prepared(tmp_path)
    shutil.copytree(data / "all", data / "mine")
    require_current(data, ["mine", "train"])
    (data / "train" / "utt2mood").write_text("fsew0_v1-fsew0_039 calm\n")
    edit_ema()
    with pytest.raises(AaitkError, match="train was edited, and its corpus has changed since; run from --stage 1"):
        prepare_again_if_changed(data, no_findings)
    (data / "train" / "utt2mood").unlink()
    prepare_again_if_changed(data, no_findings)
    with pytest.raises(AaitkError, match="mine holds the corpus as it was before"):
        require_current(data, ["mine", "train"])


def test_the_corpus_is_not_made_a_set(tmp_path):
    corpus = miniatures.mocha_timit(tmp_path / "train")
    with pytest.raises(AaitkError, match="holds the corpus"):
        run(corpus, tmp_path)
    assert not (corpus / "utt2spk").exists()
