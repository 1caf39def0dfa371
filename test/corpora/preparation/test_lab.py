import miniatures
import numpy as np
import pytest
from miniatures import SENSORS, clip
from scipy.spatial.transform import Rotation

from aaitk.corpora.preparation.prepare import open_source
from aaitk.corpora.preparation.writer import write_corpus
from aaitk.data.directory import DataDir
from aaitk.data.ema import stored_palate
from aaitk.errors import AaitkError
from aaitk.io.interval import Interval
from aaitk.io.textgrid import write_textgrid

FILES = "ema: pos/*.pos\naudio: wav/*.wav\nsensors: {TT: 6, TB: 5, TD: 4, UL: 9, LL: 8, LI: 7}\n"
ONE = f"{FILES}speakers: {{S1: .}}\nhead_correction: done\n"


def read(folder, yaml):
    (folder / "corpus.yaml").write_text(yaml)
    return list(open_source(str(folder / "corpus.yaml"), folder).read())


def xy(utterance, sensor):
    return utterance.ema.values[:, [utterance.ema.channels.index(f"{sensor}_{axis}") for axis in "xy"]]


def test_each_visit_has_its_own_sensor_map(tmp_path):
    miniatures.ag501_visit(tmp_path / "day 1", [1, 2])
    miniatures.ag501_visit(tmp_path / "day 2", [1, 3], channels=(1, 2, 3, 4, 5, 6))
    visits = "speakers:\n  010: [day 1, {folder: day 2, sensors: {TT: 1}}]\n"
    found = read(tmp_path, f"{FILES}{visits}head_correction: done\ntranscripts: text.tsv")
    assert [(u.person, u.speaker) for u in found[1:3]] == [("010", "010_v1"), ("010", "010_v2")]
    for utterance in found[::2]:
        assert xy(utterance, "TT") == pytest.approx(clip(1).at("TT", 250), abs=1e-4)
    assert [utterance.text_set for utterance in found] == ["valid", "train", "valid", "test"]


def test_repetitions_of_a_text_share_a_set(tmp_path):
    miniatures.ag501_visit(tmp_path, [11, 12, 21, 22, 31, 32])
    (tmp_path / "text.tsv").write_text("11\tone\n12\tOne!\n21\ttwo\n22\tTWO\n31\ta, b\n32\ta b\n")
    for way in ("transcripts: text.tsv", r"prompt: '(\d)\d$'"):
        assert [u.text_set for u in read(tmp_path, ONE + way)] == ["valid", "valid", "train", "train", "test", "test"]


@pytest.mark.parametrize(
    "table",
    [
        "0001 yes, no\n",
        '\ufeffMy texts\r\nfile,text\r\n"0001.WAV","yes, no",\r\n,,\r\n',
        "name;text\n1;yes, no\n",
    ],
)
def test_tables_of_texts_as_spreadsheets_save_them(tmp_path, table):
    (miniatures.ag501_visit(tmp_path, [1]) / "text.csv").write_bytes(table.encode())
    assert read(tmp_path, ONE + "transcripts: text.csv")[0].text == "yes, no"


def test_a_tier_cuts_a_long_sweep_whose_audio_started_earlier(tmp_path):
    whole, starts = miniatures.joined([clip(1), clip(2)])
    miniatures.write_pos(tmp_path / "pos" / "a b.pos", {6: whole.left_up("TT", 250)[100:]})
    whole.write_audio(tmp_path / "wav" / "a b.WAV", 16000)
    spans = [Interval(starts[0], clip(1).duration, "first"), Interval(starts[1], starts[1] + 1, "second")]
    write_textgrid(tmp_path / "wav" / "a b.TextGrid", {"items": spans, "phones": whole.phones})
    tiers = "segment_tier: items\nphone_tier: phones\naudio_offset_s: 0.4"
    first, second = read(tmp_path, ONE.replace("TB: 5, TD: 4, UL: 9, LL: 8, LI: 7", "") + tiers)
    assert (second.name, second.text) == ("a_b_0002", "second")
    assert np.isnan(first.ema.values[:100]).all()
    sample = round(second.segment.start * 250)
    assert xy(second, "TT")[:200] == pytest.approx(whole.at("TT", 250)[sample : sample + 200], abs=1e-3)
    assert second.phones[1].label == clip(2).phones[1].label
    assert second.phones[1].start == pytest.approx(clip(2).phones[1].start, abs=0.003)


def test_head_motion_is_removed_and_the_bite_plate_sets_the_origin(tmp_path):
    said = clip(1)
    skull = {1: [-90, 70, 30], 2: [-90, -70, 30], 3: [15, 0, 60]}  # forward, left, up
    plate = {4: [5, 0, 0], 5: [-35, 20, 0], 6: [-35, -20, 0]}

    def write(name, channels, tilt):
        times = np.arange(round(said.duration * 250))[:, None] / 250
        pose = Rotation.from_rotvec(tilt + 0.1 * np.sin(2 * times) * [1, 0.5, -1])
        moved = {n: pose.apply(np.ones_like(times) * place) + 9 * times for n, place in (skull | channels).items()}
        miniatures.write_pos(tmp_path / "pos" / name, moved)

    write("0001.pos", {n: said.left_up(s, 250) for n, s in zip((6, 5, 4, 9, 8, 7), SENSORS, strict=True)}, 0.2)
    write("plate.pos", plate, -0.1)
    said.write_audio(tmp_path / "wav" / "0001.wav", 16000)
    correction = (
        "reference: [1, 2, nose]\nbite_plate: {sweep: pos/plate.pos, front: 4, left: 5, right: 6, offset_mm: 5}"
    )
    (utterance,) = read(tmp_path, ONE.replace("done", "apply").replace("LI: 7", "LI: 7, NOSE: 3") + correction)
    assert utterance.corpus.origin_at_incisors
    assert len(utterance.ema.channels) == 18
    for sensor in SENSORS:
        assert xy(utterance, sensor) == pytest.approx(said.at(sensor, 250), abs=0.05)


@pytest.mark.parametrize(
    ("yaml", "message"),
    [
        (ONE.replace("head_correction: done", ""), "set head_correction: done"),
        (ONE.replace("done", "apply"), "three sensors on the skull"),
        (ONE + "audio_chanel: 1", "did you mean 'audio_channel'"),
        (ONE.replace("S1", "my speaker"), "only letters, digits"),
        (ONE.replace("S1: .", "S1: ., S2: ."), "belongs to two speakers"),
        (ONE.replace("S1: .", "S1: elsewhere"), "elsewhere has no file like pos/"),
        (ONE.replace("wav/*", "pos/*"), "set `audio`"),
        (ONE.replace("pos/*", "pos/0001"), r"needs one \*"),
        (ONE.replace("sensors:", "#"), "does not name its sensors"),
        (ONE + "segment_tier: items", "no file like wav/.*TextGrid"),
        (ONE + "transcripts: corpus.yaml", "names none of the recordings"),
        (ONE.replace("TB: 5", "tt: 5"), "given twice"),
        (ONE + "prompt: '('", "regular expression"),
    ],
)
def test_mistakes_get_one_line(tmp_path, yaml, message):
    with pytest.raises(AaitkError, match=message) as caught:
        read(miniatures.ag501_visit(tmp_path, [1]), yaml)
    assert "\n" not in str(caught.value)


def test_a_first_sensor_named_chin_is_named(tmp_path):
    (tmp_path / "a.csv").write_text("time_s,chin_x,chin_y\n0,1,2\n0.01,1,2\n")
    clip(1).write_audio(tmp_path / "a.wav", 16000)
    (utterance,) = read(tmp_path, 'ema: "*.csv"\nspeakers: {S1: .}\nhead_correction: done')
    assert utterance.ema.channels == ("chin_x", "chin_y")


def test_a_sensor_map_may_be_in_small_letters_with_padded_numbers(tmp_path):
    miniatures.ag501_visit(tmp_path, [1])
    (utterance,) = read(tmp_path, ONE.replace("TT: 6", "tt: 06"))
    assert xy(utterance, "TT") == pytest.approx(clip(1).at("TT", 250), abs=1e-4)


def test_marks_tell_names_and_texts_apart(tmp_path):
    names = ["ma\u0301", "ma\u0304", "का", "कि"]  # macOS may store accents so
    for name in names:
        (tmp_path / f"{name}.csv").write_text("time_s,TT_x,TT_y\n0,1,2\n0.01,1,2\n")
        clip(1).write_audio(tmp_path / f"{name}.wav", 16000)
    found = read(tmp_path, 'ema: "*.csv"\nspeakers: {S1: .}\nhead_correction: done\nprompt: ".+"')
    assert [utterance.name for utterance in found] == ["má", "mā", "का", "कि"]
    assert len({utterance.prompt for utterance in found}) == 4


@pytest.mark.parametrize("trace", ["pos/trace.pos", "palate.txt"])
def test_a_visit_names_its_palate(tmp_path, trace):
    miniatures.ag501_visit(tmp_path, [1, 2])
    tongue = np.vstack([xy(each, sensor) for each in read(tmp_path, ONE) for sensor in ("TT", "TB", "TD")])
    x, roof = np.linspace(tongue[:, 0].min() - 5, tongue[:, 0].max() + 5, 100), tongue[:, 1].max() + 1
    np.savetxt(tmp_path / "palate.txt", np.column_stack([x, 0 * x + roof]) / 10)
    drawn = np.column_stack([x, 0 * x, 0 * x + roof])
    miniatures.write_pos(tmp_path / "pos/trace.pos", {6: drawn - [0, 0, 9], 5: drawn})
    found = read(tmp_path, f"{ONE}palate: {trace}\npalate_sensor: TB")
    write_corpus(found, tmp_path / "out" / "tables", tmp_path / "out")
    points = stored_palate(DataDir.load(tmp_path / "out/tables"), "S1").points
    assert len(found) == 2
    assert points == pytest.approx(np.column_stack([x[::-1], 0 * x + roof]), abs=1e-3)


def test_recordings_are_real_unless_they_are_called_synthetic(tmp_path):
    miniatures.ag501_visit(tmp_path, [1])
    assert [read(tmp_path, ONE + more)[0].corpus.synthetic for more in ("", "synthetic: true")] == [False, True]
