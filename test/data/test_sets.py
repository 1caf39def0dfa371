import pytest
from sample_directory import sample_directory

from aaitk.data.directory import DataDir
from aaitk.data.sets import combine
from aaitk.data.validate import validate
from aaitk.errors import AaitkError


def plain(**tables):
    return DataDir({"utt2spk": {"X-0": "X"}, "wav.scp": {"X-0": "false |"}, **tables})


def test_sets_with_different_tables(caplog):
    ema = {name: table for name, table in sample_directory({"X": 1}).tables.items() if "ema" in name}
    lexicon = dict.fromkeys(["read R EH D", "read R EY D", "b B IY"], "")
    other = plain(**ema, **{"feats.scp": {"X-0": "a.ark:4"}, "lexicon.txt": lexicon})
    data = validate(combine([sample_directory(), other]))
    assert data.entry("segments", "X-0") == ("X-0", 0, None, None)
    assert (data.corpus("X").name, data.corpus("M1").name) == ("unknown", "toy")
    assert data.tables["utt2mood"] == sample_directory().tables["utt2mood"]
    assert data.lexicon == "read R IY D\nread R EH D\na AH\nread R EY D\nb B IY\n"
    assert "feats.scp" not in data.tables and "Left out feats.scp" in caplog.text


def test_ema_is_never_dropped():
    with pytest.raises(AaitkError, match="has no ema.scp but another set has"):
        combine([sample_directory(), plain()])


def test_one_key_for_two_things():
    with pytest.raises(AaitkError, match=r"wav.scp gives X-0 as 'b.wav', but an earlier set gives 'false \|'"):
        combine([plain(), plain(**{"wav.scp": {"X-0": "b.wav"}})])


def test_features_at_different_rates():
    with pytest.raises(AaitkError, match="frame shifts of 0.01 and 0.02 s"):
        combine([plain(frame_shift={"0.01": ""}), plain(frame_shift={"0.02": ""})])
