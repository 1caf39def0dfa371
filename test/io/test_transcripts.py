import pytest
from praatio import textgrid

from aaitk.errors import AaitkError
from aaitk.io.transcripts import read_transcript, turns_in

TURNS = [("Anna", "Hello there", (1.5, 2.25)), ("Bob", "42", (62.0, 63.0))]
EAF = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT AUTHOR="" DATE="2024-01-01T00:00:00+00:00" FORMAT="3.0" VERSION="3.0"
 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="EAFv3.0.xsd">
<HEADER MEDIA_FILE="" TIME_UNITS="milliseconds"/>
<TIME_ORDER><TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="1500"/><TIME_SLOT TIME_SLOT_ID="t2" TIME_VALUE="2250"/>
<TIME_SLOT TIME_SLOT_ID="t3" TIME_VALUE="62000"/><TIME_SLOT TIME_SLOT_ID="t4" TIME_VALUE="63000"/></TIME_ORDER>
<TIER LINGUISTIC_TYPE_REF="u" PARTICIPANT="Anna" TIER_ID="tx@A"><ANNOTATION>
<ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="t1" TIME_SLOT_REF2="t2">
<ANNOTATION_VALUE>Hello there</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
<TIER LINGUISTIC_TYPE_REF="f" PARENT_REF="tx@A" PARTICIPANT="Anna" TIER_ID="ft@A"><ANNOTATION>
<REF_ANNOTATION ANNOTATION_ID="a3" ANNOTATION_REF="a1"><ANNOTATION_VALUE>Hallo</ANNOTATION_VALUE></REF_ANNOTATION>
</ANNOTATION></TIER>
<TIER LINGUISTIC_TYPE_REF="u" TIER_ID="Bob"><ANNOTATION>
<ALIGNABLE_ANNOTATION ANNOTATION_ID="a2" TIME_SLOT_REF1="t3" TIME_SLOT_REF2="t4">
<ANNOTATION_VALUE>42</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
</ANNOTATION_DOCUMENT>
"""
FILES = {
    "a.eaf": EAF,
    "a.srt": "1\n00:00:01,500 --> 00:00:02,250\n[Anna]: Hello <i>there</i>\n\n"
    "2\n00:01:02,000 --> 00:01:03,000\nBob: 42\n",
    "a.vtt": "WEBVTT\n\none\n00:01.500 --> 00:02.250 align:start\n<v Anna>Hello there\n\nNOTE to\nself\n\ntwo\n"
    "01:02.000 --> 01:03.000\n<v Bob>42</v>\n",
    "elan.txt": "tx@A\tAnna\t00:00:01.500\t1.5\t00:00:02.250\t2.25\t00:00:00.750\t0.75\tHello there\n"
    "Bob\t\t00:01:02.000\t62.0\t00:01:03.000\t63.0\t00:00:01.000\t1.0\t42\n",
    "milliseconds.tsv": "who\tstart\tend\ttext\nAnna\t1500\t2250\tHello there\nBob\t62000\t63000\t42\n",
    "fave.txt": "A\tAnna\t1.5\t2.25\tHello there\nB\tBob\t62\t63\t42\n",
    "praat.tsv": "Saved today\n\nline\ttmin\ttier\ttext\ttmax\t\n"
    "1\t1.5\tAnna\tHello there\t2.25\t\n2\t62\tBob\t42\t63\t\n",
    "columns.txt": "Begin Time - msec\tEnd Time - msec\tDuration - msec\tAnna\tBob\tFile\n"
    "1500\t2250\t750\tHello there\t\ta.eaf\n62000\t63000\t1000\t\t42\ta.eaf\n",
    "forms.txt": "Anna\t\t1.5\t1500\t2.25\t2250\tHello there\ta.eaf\nBob\t\t62.0\t62000\t63.0\t63000\t42\ta.eaf\n",
    "excel.csv": 'Anna;1,5;2,25;"Hello there"\nBob;62;63;42\n',
}


def read(path, *tiers):
    return [(talker, text.strip(), span) for talker, text, span in read_transcript(path, tiers) if text.strip()]


@pytest.mark.parametrize("name", FILES)
def test_every_timed_form_gives_the_same_turns(name, tmp_path):
    (tmp_path / name).write_text(FILES[name], "utf-8-sig", newline="\r\n")
    assert read(tmp_path / name) == TURNS


def test_a_row_with_no_time_is_named_and_prose_is_no_table(tmp_path):
    (path := tmp_path / "a.txt").write_text("Anna\t1\t2\tso\nBob\t\t4\tno\n")
    with pytest.raises(AaitkError, match="row `Bob  4 no` lacks"):
        read(path)
    path.write_text("1, 2, 3, go")
    assert read(path) == [("", "1, 2, 3, go", None)]


def test_a_textgrid_has_a_tier_for_each_talker(tmp_path):
    grid = textgrid.Textgrid(0, 70)
    for talker, text, span in [*TURNS, ("notes", "a door", (1, 2))]:
        grid.addTier(textgrid.IntervalTier(talker, [(*span, text)], 0, 70))
    grid.save(str(path := tmp_path / "a.TextGrid"), "short_textgrid", includeBlankSpaces=True)
    assert read(path) == TURNS and read(path, "bob") == TURNS[1:]
    with pytest.raises(AaitkError, match="'Anna', 'Bob', 'notes'"):
        read(path, "Carl")


def test_a_dependent_tier_can_be_chosen_and_a_damaged_file_is_named(tmp_path):
    (path := tmp_path / "a.eaf").write_text(EAF)
    assert read(path, "ft@A") == [("Anna", "Hallo", (1.5, 2.25))]
    path.write_text(EAF[:900])
    with pytest.raises(AaitkError, match="not a whole ELAN file"):
        read(path)


@pytest.mark.parametrize(
    ("text", "turns"),
    [
        (
            "A: one\ntwo\nSpeaker 2:\tthree\na: four",
            [("A", "one"), ("A", "two"), ("Speaker 2", "three"), ("A", "four")],
        ),
        ("He said: go\nAt 3:30", [("", "He said: go"), ("", "At 3:30")]),
        (
            "[0:01] Anna: hi\n*CHI:\tno\nBob Lee  0:02\nBOB\tso",
            [("Anna", "hi"), ("CHI", "no"), ("Bob Lee", ""), ("BOB", "so")],
        ),
        (
            "Date: 3 May\nAnna (low): hi\nBob: so\nAnna: no",
            [("Date", "3 May"), ("Anna", "hi"), ("Bob", "so"), ("Anna", "no")],
        ),
        ("00:00:01 Speaker 1\nhi\n[Speaker 2] so", [("Speaker 1", ""), ("Speaker 1", "hi"), ("Speaker 2", "so")]),
        ("0:01\n00:00:02 hi\n%mor:\tco|hi", [("", ""), ("", "hi"), ("", "")]),
        ("A: one B: two", [("A", "one"), ("B", "two")]),
        ("Warning: hot", [("", "(Warning) hot")]),
        ("0 45360 You know", [("", "You know")]),
        ("小王：你好\n小李：好", [("小王", "你好"), ("小李", "好")]),
    ],
)
def test_names_begin_turns(text, turns):
    assert [(turn.talker, " ".join(turn.text.split())) for turn in turns_in(text)] == turns
