import pytest

from aaitk.errors import AaitkError
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import read_ctm, write_ctm

EXPECTED = {"u": [Interval(0, 0.1, "sil"), Interval(0.1, 0.3, "ā")]}


@pytest.mark.parametrize(
    "text",
    [
        "u 1 0.000 0.100 sil\nu 1 0.100 0.200 ā\n",
        "\ufeff;; made by hand\r\n\r\nu\tA\t0.1\t0.2\tā\t0.97\r\nu A 0 .1 sil",
        "u 1 0,0 0,1 sil\nu 1 0,1 0,2 ā\n",
    ],
)
def test_reads_files_as_they_are_saved(tmp_path, text):
    (tmp_path / "a.ctm").write_bytes(text.encode())
    assert read_ctm(tmp_path / "a.ctm") == EXPECTED


@pytest.mark.parametrize("line", ["u 1 0 0.1", "u 1 x 0.1 a", "u 1 0 -1 a", "u 1 nan 1 a", "u 1 0 1 two words"])
def test_a_bad_line_is_named(tmp_path, line):
    (tmp_path / "a.ctm").write_text(f"v 1 0 1 a\n{line}\n")
    with pytest.raises(AaitkError, match="a.ctm line 2"):
        read_ctm(tmp_path / "a.ctm")


def test_end_times_in_place_of_durations_are_noticed(tmp_path):
    (tmp_path / "a.ctm").write_text("u 1 0 0.1 a\nu 1 0.1 0.2 b\nu 1 0.2 0.3 c\n")
    with pytest.raises(AaitkError, match="'b' and 'c' of u overlap"):
        read_ctm(tmp_path / "a.ctm")


def test_rounding_leaves_no_gap_and_an_empty_label_becomes_sil(tmp_path):
    write_ctm(tmp_path / "a.ctm", {"u": [Interval(0.0004, 0.1006, ""), Interval(0.1006, 0.2, "a")]})
    assert (tmp_path / "a.ctm").read_text() == "u 1 0.000 0.101 sil\nu 1 0.101 0.099 a\n"


@pytest.mark.parametrize("interval", [Interval(0, 1, "a b"), Interval(-1, 1, "a")])
def test_what_could_not_be_read_back_is_not_written(tmp_path, interval):
    with pytest.raises(AaitkError, match="cannot write"):
        write_ctm(tmp_path / "a.ctm", {"u": [interval]})
    assert not list(tmp_path.iterdir())


def test_a_ctm_from_kaldi_survives_unchanged(real_data, tmp_path):
    original = real_data / "stem_e2va" / "kaldi_mono.ctm"
    write_ctm(tmp_path / "a.ctm", read_ctm(original))
    assert sorted((tmp_path / "a.ctm").read_text().splitlines()) == sorted(original.read_text().splitlines())
