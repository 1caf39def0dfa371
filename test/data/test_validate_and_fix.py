import pytest
from sample_directory import contents, sample_directory

from aaitk.data.directory import DataDir
from aaitk.data.validate import fix, validate
from aaitk.errors import AaitkError


@pytest.fixture
def folder(tmp_path):
    sample_directory().save(tmp_path)
    return tmp_path


def edit(path, change):
    path.write_bytes(change(path.read_text()).encode())


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("utt2spk", lambda text: "".join(text.splitlines(True)[::-1]), "not sorted: M10-2 is before M10-1"),
        ("utt2mood", lambda text: text.splitlines(True)[0] + text, "lists F1-0 twice"),
        ("wav.scp", lambda text: text.replace("\n", "\r\n"), "Windows line ends"),
        ("text", lambda text: "\ufeff" + text, "byte-order mark"),
        ("segments", lambda text: text + "\n", "empty line"),
        ("ema.scp", str.strip, "no line end"),
        ("spk2utt", lambda text: text.replace(" M1-3", ""), "does not agree"),
        ("spk2age", lambda text: text + "Z 40\n", "lists Z, but the set has no such speaker"),
        ("reco2room", lambda text: text + "z hall\n", "no such recording"),
        ("phones.ctm", lambda text: text + "Z-0 1 0 1 a\n", "no such utterance"),
    ],
)
def test_what_validate_sends_to_fix_is_fixed(folder, name, change, cause):
    sound = contents(folder)
    edit(folder / name, change)
    damaged = contents(folder)
    with pytest.raises(AaitkError, match=f"{name} .*{cause}.*aaitk data fix"):
        validate(folder)
    assert name in fix(folder)[0]
    assert contents(folder) == sound
    assert contents(folder / ".backup" / "1") == damaged


def test_fix_says_what_it_drops_and_keeps_every_backup(folder):
    edit(folder / "wav.scp", lambda text: text.replace("takeF1 false F1 |\n", ""))
    with pytest.raises(AaitkError, match="wav.scp lacks takeF1; add lines"):
        validate(folder)
    report = fix(folder)
    assert "Dropped for lack of an entry in wav.scp: F1-0, F1-1" in report and "Removed from spk2age: F1" in report
    edit(folder / "ema.scp", lambda text: text.replace("M1-3 false M1-3 |\n", ""))
    assert "Kept 6 of 7" in fix(folder)[-1]
    assert validate(folder).tables == sample_directory({"M1": 3, "M10": 3}).tables
    assert [len(DataDir.load(folder / ".backup" / number).utterances) for number in "12"] == [9, 7]


def test_a_sound_directory_is_not_touched(folder):
    edit(folder / "utt2spk", lambda text: text.replace(" ", "\t"))
    validate(folder)
    assert fix(folder) == []
    assert not (folder / ".backup").exists()


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("utt2spk", "F1-0 F1", "F1-0", "write `<utterance> <speaker>`"),
        ("utt2spk", "F1-0 F1", "F1-0 F1\nF1-0 M1", "delete the wrong line"),
        ("segments", " 1 9", " 1,5 9", "cannot use 'F1-1 takeF1 1,5 9'"),
        ("segments", " 1 9", " 9 1", "a later end"),
        ("segments", " 1 9", " nan 9", "start in seconds"),
        ("utt2ema_rate", "250", "0", "rate in Hz"),
        ("utt2ema_channels", "TT_y", "TT_x", "a different name"),
        ("utt2masked", " 1 2", " 1", "<sensor>"),
        ("spk2corpus", "synthetic", "fake", r"real\|synthetic"),
        ("phones.ctm", " sil", "", "<phone>"),
        ("phones.ctm", " sil", " sil\nM1-0 1 0 9 a\nM1-0 1 1 9 b", "not past the next start"),
        ("wav.scp", "take", "other", "takeF1|no utterance would be left"),
    ],
)
def test_what_only_the_user_can_mend_is_left_alone(folder, name, old, new, cause):
    edit(folder / name, lambda text: text.replace(old, new))
    before = contents(folder)
    for tool in (validate, fix):
        with pytest.raises(AaitkError, match=f"{name}.*({cause})"):
            tool(folder)
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["utt2spk", "spk2utt", "wav.scp", "utt2ema_rate"])
def test_a_missing_table(folder, name):
    (folder / name).unlink()
    with pytest.raises(AaitkError, match=f"no {name}; (write one|run)"):
        validate(folder)


def test_a_missing_file(folder):
    edit(folder / "wav.scp", lambda text: text.replace("false M1 |", "absent.wav"))
    with pytest.raises(AaitkError, match="takeM1 names absent.wav, which is not a file"):
        validate(folder)
    assert len(validate(folder, audio=False).utterances) == 9


def test_keys_that_kaldis_scripts_would_refuse_get_a_warning(caplog):
    validate(sample_directory())
    assert not caplog.text
    validate(DataDir({"utt2spk": {"M1_a": "M1", "M10_a": "M10"}}), audio=False)
    assert "M10_a sorts before M1_a" in caplog.text


@pytest.mark.parametrize("name", ["utt2spk", "text", "spk2age", "reco2room"])
@pytest.mark.parametrize("form", ["{},{}\n", "{};{}\n", '"{}" "{}"\n'])
def test_a_table_from_a_spreadsheet_is_refused_and_not_emptied(folder, name, form):
    edit(folder / name, lambda text: "".join(form.format(*line.split(" ", 1)) for line in text.splitlines()))
    with pytest.raises(AaitkError, match=f"{name}: .*spreadsheet"):
        fix(folder)


def test_utf_16_tables_and_two_forms_of_a_name_are_read_and_mended_for_kaldi(tmp_path):
    (tmp_path / "utt2spk").write_text("a Jos\u00e9\nb Jose\u0301\n", "utf-16")
    (tmp_path / "spk2utt").write_text("Jose\u0301 b\nJos\u00e9 a\n", "utf-8")
    (tmp_path / "spk2gender").write_text("Jose\u0301 m\n", "utf-8")
    assert DataDir.load(tmp_path).spk2utt == {"Jos\u00e9": ["a", "b"]}
    assert any("utt2spk is in UTF-16" in change for change in fix(tmp_path))
    assert (tmp_path / "utt2spk").read_text("utf-8") == "a Jos\u00e9\nb Jos\u00e9\n"
    assert (tmp_path / "spk2gender").read_text("utf-8") == "Jos\u00e9 m\n"
