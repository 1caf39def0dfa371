import json
import re
import subprocess
import sys
import zlib
from base64 import b64decode

import numpy as np
import pytest
from tiny_models import save_tiny_model

from aaitk.__main__ import main
from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.textgrid import write_textgrid


@pytest.fixture
def take(demo_corpus):
    return [str(demo_corpus / "small" / f"small_001.{suffix}") for suffix in ("flac", "csv")]


def test_a_page_with_measurements_and_labels(take, demo_corpus, tmp_path):
    phones = read_ctm(demo_corpus / "phones.ctm")["small_001"]
    labels, page = tmp_path / "take.TextGrid", tmp_path / "page.html"
    write_textgrid(labels, {"phones": phones})
    assert main(["view", *take, "--measured", take[1], "--labels", str(labels), "--out", str(page)]) == 0
    (shown,) = shown_in(page)
    assert shown["title"] == "small_001.flac"
    assert [label for *_, label in shown["tiers"][0]["labels"]] == [phone.label for phone in phones]
    assert {"TT_y", "LA", "LP", "TT_speed"} < {channel["name"] for channel in shown["channels"]}
    for channel in shown["channels"]:
        np.testing.assert_allclose(unpacked(channel["measured"]), unpacked(channel["predicted"]), atol=0.11)
    assert any(token["times"] for token in shown["tokens"])


def test_a_page_does_not_wait_for_scipy(take, tmp_path):
    code = "import sys; from aaitk.__main__ import main; sys.exit(main(sys.argv[1:]) or 'scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, "view", *take, f"--out={tmp_path}/page.html"], check=True)


def test_a_second_recording_is_matched_and_has_its_own_part(take, demo_corpus, ready, tmp_path):
    second = [f"--compare={demo_corpus}/large/large_001.flac", "--compare-start=0.2", "--signals=tt_y, TT_x"]
    assert main(["view", *take, *second, "--model=mini", f"--out={tmp_path}/both.html"]) == 0
    first, other = shown_in(tmp_path / "both.html")
    assert (first["shown"], other["title"], other["start"]) == (["TT_y", "TT_x"], "large_001.flac", 0.2)
    assert "small_001.csv" in first["note"] and "model mini" in other["note"]


def test_an_ema_file_is_shown_as_measured_under_its_palate(real_data, tmp_path):
    stem = real_data / "emu" / "dfg91_s1em_0666"
    files = [f"{stem}.wav", f"{stem}.t_tip", f"--labels={stem}.MAU", f"--palate={stem}.palxyz"]
    assert main(["view", *files, f"--out={tmp_path}/page.html"]) == 0
    (shown,) = shown_in(tmp_path / "page.html")
    assert shown["kind"] == "measured" and "traced" in shown["palateRemark"]
    assert "TTCD" in {gesture["signal"] for gesture in shown["tokens"] if gesture["times"]} <= set(shown["shown"])


def test_numbered_sensors_are_named_as_for_clean_and_a_reference_is_not_plotted(real_data, tmp_path):
    files = [str(real_data / f"ag501/0023.{suffix}") for suffix in ("wav", "pos")]
    assert main(["view", *files, "--sensors=nose=3,TD=5,TB=6,TT=7,UL=8,LL=9", f"--out={tmp_path}/page.html"]) == 0
    (shown,) = shown_in(tmp_path / "page.html")
    assert (shown["kind"], shown["shown"]) == ("measured", ["LA", "TT_y", "TB_y", "TD_y"])
    assert shown["mouth"]["outlines"] and "nose" not in str(shown["mouth"]["sensors"])


def shown_in(page):
    return json.loads(re.search('application/json">(.*)</script>', page.read_text("utf-8"))[1])["takes"]


def unpacked(series):
    return series["least"] + series["step"] * np.frombuffer(zlib.decompress(b64decode(series["data"])), "<i4").cumsum()


def test_without_trajectories_it_shows_what_invert_gives(take, ready, tmp_path):
    part = "--start=0.3", "--end=1"
    assert main(["invert", "general", take[0], "--out", "out"]) == 0
    assert main(["view", take[0], *part, f"--out={tmp_path}/csv.html", "out/small_001.csv"]) == 0
    assert main(["view", take[0], *part, f"--out={tmp_path}/model.html"]) == 0
    (expected,), (found,) = shown_in(tmp_path / "csv.html"), shown_in(tmp_path / "model.html")
    np.testing.assert_allclose(
        *([unpacked(each["predicted"]) for each in page["channels"]] for page in (found, expected)), atol=0.11
    )
    assert "model general" in found["note"] and "average mouth of small, large" in found["note"]


def test_a_figure_names_its_model_and_mouth_but_no_folder(take, tmp_path):
    model = save_tiny_model(tmp_path)
    assert main(["view", take[0], f"--model={model}", "--speaker=small", f"--out={tmp_path}/a.svg"]) == 0
    drawn = (tmp_path / "a.svg").read_text("utf-8")
    assert "model tcn.safetensors" in drawn and "mouth of small" in drawn and tmp_path.name not in drawn


def test_a_textgrid_in_place_of_trajectories_is_sent_to_its_option(take, tmp_path, capsys):
    assert main(["view", take[0], "take.TextGrid", f"--out={tmp_path}/page.html"]) == 1
    assert "after --labels" in capsys.readouterr().err


def test_a_figure_of_an_excerpt(take, tmp_path):
    assert main(["view", *take, "--start=0.5", "--end=1", "--note=synthetic", f"--out={tmp_path}/a.svg"]) == 0
    assert ">synthetic · " in (tmp_path / "a.svg").read_text("utf-8")
    assert main(["view", take[0], "--model=mini", "--no-model-note", "--end=0.5", f"--out={tmp_path}/a.svg"]) == 0
    assert "Predicted" not in (tmp_path / "a.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model=mini"], "are for inverting"),
        (["--tier=words"], "give a TextGrid with --labels"),
        (["--compare-start=1"], "give it with --compare"),
        (["--signals=TT_q"], "no signal TT_q"),
        (["--signals=ttcd"], "give --palate"),
        (["--start=9"], "earlier --start"),
        (["--start=1", "--end=0.5"], "before --end"),
        (["--end=0.001"], "longer stretch"),
        (["--end=0.00001"], "longer stretch"),
    ],
)
def test_mistakes_get_one_line_and_no_file(take, tmp_path, capsys, options, message):
    assert main(["view", *take, *options, f"--out={tmp_path}/page.html"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())
