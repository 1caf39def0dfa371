"""Each corpus's function, on its miniature. The truth is the demo corpus that the miniature was made from."""

import miniatures
import numpy as np
import pytest
from miniatures import clip

from aaitk import corpora
from aaitk.config import plug_ins
from aaitk.corpora import demo, ieee_ema, mocha_timit, sait_ema, stem_e2va, usc_timit
from aaitk.corpora.catalogue import corpus_module, corpus_names
from aaitk.errors import AaitkError


def by_key(utterances):
    return {f"{utterance.speaker}-{utterance.name}": utterance for utterance in utterances}


def assert_positions(utterance, said, shift=0.0, start=0.0, sensors=miniatures.SENSORS, tolerance=0.01):
    ema = utterance.ema
    times = start + np.arange(len(ema.values)) / ema.rate
    for sensor in sensors:
        for axis, truth in zip("xy", said.sensors[sensor].T, strict=True):
            expected = np.interp(times, np.arange(len(truth)) / 100, truth) + shift
            assert ema.values[:, ema.channels.index(f"{sensor}_{axis}")] == pytest.approx(expected, abs=tolerance)


def speech(phones):
    return [phone.label for phone in phones if phone.label != "sil"]


def test_demo_holds_out_texts_of_every_speaker(demo_corpus):
    utterances = list(demo.read(demo_corpus))
    assert len({(utterance.speaker, utterance.text_set) for utterance in utterances}) == 9
    assert len({(u.text, u.text_set) for u in utterances}) == len({u.text for u in utterances})
    assert all(utterance.phones and utterance.corpus.synthetic for utterance in utterances)


def test_ieee_ema_takes_normal_speech_by_sensor_name(tmp_path):
    found = by_key(ieee_ema.read(miniatures.ieee_ema(tmp_path, speakers=["F02"])))
    assert [(u.name[4:], u.text_set) for u in found.values()] == [
        ("B01_S01_R01_N", "train"),
        ("B01_S02_R01_N", "valid"),
        ("B01_S06_R01_N", "test"),
    ]
    utterance = found["F02-F02_B01_S02_R01_N"]
    assert_positions(utterance, clip(2, "small"))
    assert utterance.ema.values[:, utterance.ema.channels.index("TT_z")] == pytest.approx(-2)
    assert [phone.label for phone in utterance.phones] == [phone.label for phone in clip(2, "small").phones]


def test_the_real_ieee_utterance_shuts_its_lips_in_a_bilabial(real_data):
    (utterance,) = ieee_ema.read(real_data / "hprc")
    column = dict(zip(utterance.ema.channels, utterance.ema.values.T, strict=True))
    closest = np.hypot(column["UL_x"] - column["LL_x"], column["UL_y"] - column["LL_y"]).argmin() / utterance.ema.rate
    assert next(phone.label for phone in utterance.phones if phone.end > closest) in ("B", "M", "P")


@pytest.fixture(scope="module")
def usc(tmp_path_factory):
    return by_key(usc_timit.read(miniatures.usc_timit(tmp_path_factory.mktemp("usc"))))


def test_usc_timit_cuts_sentences_with_their_ema_and_labels(usc):
    utterance = usc["M1-006_010_008"]
    _, starts = miniatures.joined([clip(number) for number in range(6, 11)])
    offset = utterance.segment.start - starts[2]
    assert_positions(utterance, miniatures.joined([clip(n) for n in range(6, 11)])[0], start=utterance.segment.start)
    assert speech(utterance.phones) == speech(clip(8).phones)
    assert utterance.phones[1].start == pytest.approx(clip(8).phones[1].start - offset, abs=1e-3)
    assert utterance.phones[-1].end == pytest.approx(utterance.segment.end - utterance.segment.start)
    assert utterance.text == clip(8).text.replace(" ", ", ", 1)


def test_usc_timit_keeps_both_pieces_of_a_cut_sentence_out_of_training(usc):
    pieces = [usc["M1-001_005_006"], usc["M1-006_010_006"]]
    assert [(piece.text_set, piece.text) for piece in pieces] == [("test", None)] * 2
    assert all(piece.segment.end <= piece.audio.duration for piece in pieces)


def test_usc_timit_cuts_m3_at_pauses_and_ignores_his_transcripts(usc):
    _, starts = miniatures.joined([clip(number) for number in range(1, 6)])
    for number, start in enumerate(starts, 1):
        utterance, said = usc[f"M3-001_005_{number:03}"], clip(number)
        assert not utterance.phones and not utterance.text
        assert start - 0.3 < utterance.segment.start < start + said.phones[1].start
        assert start + said.phones[-2].end - 0.05 < utterance.segment.end < start + said.duration + 0.3


def test_usc_timit_gives_f5_two_visits(usc):
    visits = {(u.speaker, u.name[:3]) for u in usc.values() if u.person == "F5"}
    assert visits == {("F5_v1", "061"), ("F5_v2", "066")}


@pytest.mark.parametrize("bursts", [1, 6], ids=["no pause", "a pause too many"])
def test_usc_timit_keeps_a_file_without_four_clear_pauses_whole_and_out_of_the_text_split(tmp_path, bursts):
    signals = {name.replace("LI", "JAW"): np.ones((100, 3)) for name in miniatures.SENSORS}
    noise = np.tile(np.r_[np.random.default_rng(0).normal(0, 0.1, 16000), np.zeros(8000)], bursts)
    miniatures.write_mview(tmp_path / "mat" / "usctimit_ema_m3_001_005.mat", noise, 22050, signals, 100.0)
    assert [(u.segment, u.text_set) for u in usc_timit.read(tmp_path)] == [(None, "none")]


def test_mocha_timit_makes_visits_and_leaves_out_the_corrupt_file(tmp_path):
    found = by_key(mocha_timit.read(miniatures.mocha_timit(tmp_path)))
    assert [key.replace("-fsew0", "").replace("-msak0", "") for key in found] == [
        *("fsew0_v1_039", "fsew0_v1_042", "fsew0_v1_118", "fsew0_v2_125", "fsew0_v2_126"),
        *("msak0_v1_039", "msak0_v2_042", "msak0_v2_125", "msak0_v2_126"),
    ]
    utterance = found["msak0_v2-msak0_042"]
    assert_positions(utterance, clip(42), shift=3)
    assert (utterance.person, utterance.text_set, utterance.text) == ("msak0", "valid", f"{clip(42).text}.")
    assert utterance.phones[-1][1:] == (pytest.approx(clip(42).duration), "sil")


def test_stem_e2va_parses_names_from_the_right(tmp_path):
    found = by_key(stem_e2va.read(miniatures.stem_e2va(tmp_path, texts=(1, 4, 6, 8))))
    assert [u.text_set for u in found.values()] == ["train", "test", "test2", "valid"] * 2
    assert_positions(found["JJWM-JJWMNE04"], clip(4), shift=90, sensors=["UL", "LL", "TD", "TB", "TT"])
    assert found["JJWM-JJWMNE04"].text.startswith("zai4 guo4")


def test_sait_ema_knows_each_speakers_channels(tmp_path):
    found = by_key(sait_ema.read(miniatures.sait_ema(tmp_path, items=[2])))
    assert list(found) == ["A_F001-0002", "F001-0002"]
    for utterance in found.values():
        assert_positions(utterance, clip(2))
        assert (utterance.text, speech(utterance.phones)) == ("ma1", speech(clip(2).phones))


def test_corpora_are_found_by_their_files():
    assert {"demo", "ieee_ema", "mocha_timit", "sait_ema", "stem_e2va", "usc_timit"} <= set(corpus_names())
    assert [corpus_module(name).CORPUS.name for name in corpus_names()] == corpus_names()


@pytest.mark.parametrize("corpus", [corpus_module(name) for name in corpus_names()])
def test_a_wrong_folder_is_named(corpus, tmp_path):
    with pytest.raises(AaitkError, match="has no file like .*the folder that holds the corpus"):
        list(corpus.read(tmp_path))


@pytest.mark.parametrize("content", ["0.1 0.2\n", "a,b,c,d,e,f\n", "\0"])
def test_damaged_labels_are_named(content, tmp_path):
    (miniatures.mocha_timit(tmp_path, numbers=[1]) / "fsew0" / "fsew0_001.lab").write_text(content)
    next(miniatures.usc_timit(tmp_path, files=[("M1", 6)]).rglob("*.trans")).write_text(content)
    for corpus, name in ((mocha_timit, "fsew0_001.lab"), (usc_timit, "006_010.trans")):
        with pytest.raises(AaitkError, match=name):
            list(corpus.read(tmp_path))


def test_a_corpus_is_known_by_its_files_name_however_its_code_is_laid_out(tmp_path, monkeypatch):
    folder = tmp_path / "aaitk" / "corpora"
    folder.mkdir(parents=True)
    (folder / "annotated.py").write_text("CORPUS: str = 'found'")
    for name in ("helper.py", "_helper.py", "._annotated.py", "splits.py"):
        (folder / name).write_text("")
    monkeypatch.setattr(plug_ins, "ROOT", tmp_path)
    monkeypatch.setattr(corpora, "__path__", [str(folder)])
    assert corpus_names() == ["annotated", "helper"]
    assert corpus_module("annotated").CORPUS == "found"
    with pytest.raises(AaitkError, match="helper.py has no CORPUS"):
        corpus_module("helper")
