import pytest
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid

from aaitk.errors import AaitkError
from aaitk.io.interval import Interval
from aaitk.io.textgrid import read_tier, write_textgrid

PHONES = [Interval(0, 0.25, ""), Interval(0.25, 0.5, 'say "ʃ" 1!'), Interval(0.5, 1, "ā")]
SHORT = '''File type = "ooTextFile"
Object class = "TextGrid"
-0.5 1 <exists> 1 ! 1 tier, called "x"
"IntervalTier" "x" -0.5 1 2
-0.5 1e-05 "a"
1e-05 1 """b"""'''


def saved_by_praatio(path, form="long_textgrid", names=("words", "phones")):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.PointTier("bursts", [(0.3, "b")], 0, 1))
    grid.addTier(textgrid.IntervalTier(names[0], [(0.25, 1, "word")], 0, 1))
    grid.addTier(textgrid.IntervalTier(names[1], PHONES[1:], 0, 1))
    grid.save(str(path), form, includeBlankSpaces=True)
    return path


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_reads_both_forms_in_every_encoding(tmp_path, form, encoding):
    path = saved_by_praatio(tmp_path / "a.TextGrid", form)
    assert read_tier(path) == PHONES
    path.write_text("\ufeff" + path.read_text("utf-8"), encoding, newline="\r\n")
    assert read_tier(path) == PHONES


def test_signs_exponents_comments_and_no_final_newline(tmp_path):
    (tmp_path / "a").write_text(SHORT)
    assert read_tier(tmp_path / "a") == [Interval(-0.5, 1e-5, "a"), Interval(1e-5, 1, '"b"')]


@pytest.mark.parametrize("name", ["Phone", "PHONEMES", "anna - phones", "MAU"])
def test_finds_the_phone_tier(tmp_path, name):
    assert read_tier(saved_by_praatio(tmp_path / "a", names=("microphone", name))) == PHONES


def test_an_unclear_tier_must_be_named(tmp_path):
    path = saved_by_praatio(tmp_path / "a", names=("one", "two"))
    with pytest.raises(AaitkError, match="'one', 'two'"):
        read_tier(path)
    assert read_tier(path, "Two") == PHONES


@pytest.mark.parametrize("text", ["", "hello", SHORT[:-16], SHORT + ' 1 2 "c"', SHORT.replace("TextGrid", "Pitch")])
def test_a_broken_file_is_refused(tmp_path, text):
    (tmp_path / "a").write_text(text)
    with pytest.raises(AaitkError, match="not a whole TextGrid"):
        read_tier(tmp_path / "a")


def test_praatio_reads_what_is_written_with_gaps_filled(tmp_path):
    write_textgrid(tmp_path / "a", {"phones": PHONES[1:], "words": [Interval(0.25, 0.5, "w")]})
    grid = textgrid.openTextgrid(str(tmp_path / "a"), includeEmptyIntervals=True, reportingMode="error")
    assert [tuple(entry) for entry in grid.getTier("phones").entries] == PHONES
    assert [entry.label for entry in grid.getTier("words").entries] == ["", "w", ""]


@given(st.lists(st.text('a"! =1\n[]都').map(str.strip), min_size=1, max_size=5))
def test_any_label_survives(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "any.TextGrid"
    intervals = [Interval(n / 3, (n + 1) / 3, label) for n, label in enumerate(labels)]
    write_textgrid(path, {"phones": intervals})
    assert read_tier(path) == intervals


def test_of_webmaus_tiers_mau_holds_the_phones(tmp_path):
    words = [Interval(0, 1, "word")]
    write_textgrid(tmp_path / "a", {"ORT-MAU": words, "KAN-MAU": words, "KAS-MAU": words, "MAU": PHONES})
    assert read_tier(tmp_path / "a") == PHONES


@pytest.mark.parametrize("size", [2, 4])
def test_a_wrong_size_loses_no_interval(tmp_path, size):
    path = tmp_path / "a"
    write_textgrid(path, {"phones": PHONES, "again": PHONES})
    whole = path.read_text("utf-8")
    path.write_text(whole.replace("size = 3", f"size = {size}"), "utf-8")
    assert read_tier(path) == read_tier(path, "again") == PHONES
    for cut, message in [("intervals [3]", "2 intervals, but its size says 3"), ("item [2]", "1 more tier")]:
        path.write_text(whole.rpartition(cut)[0], "utf-8")
        with pytest.raises(AaitkError, match=message):
            read_tier(path)


def test_latin_1_is_not_guessed_and_praats_setting_is_named(tmp_path):
    (tmp_path / "a").write_text(SHORT.replace('"a"', '"ø"'), "latin-1")
    with pytest.raises(AaitkError, match="is not UTF-8 text; in Praat, .* UTF-8 chosen in the text writing"):
        read_tier(tmp_path / "a")


@pytest.mark.parametrize(("times", "message"), [("-0.2 1", "overlap at -0.2 s"), ("2 1", "runs from 2 to 1 s")])
def test_impossible_times_are_named(tmp_path, times, message):
    (tmp_path / "a").write_text(SHORT.replace("1e-05 1", times))
    with pytest.raises(AaitkError, match=f"tier 'x': .*{message}"):
        read_tier(tmp_path / "a")


def test_accents_are_joined_to_their_letters(tmp_path):
    write_textgrid(tmp_path / "a", {"phone\u0300mes": [Interval(0, 1, "a\u0303")]})
    assert read_tier(tmp_path / "a", "phon\u00e8mes") == [Interval(0, 1, "\u00e3")]
