"""The public corpora in miniature: the demo corpus in each one's native layout, with its known defects put in.

The files are written from the formats' descriptions, with none of the toolkit's writers but the TextGrid's.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.io
import soundfile
import soxr

from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.table import read_table
from aaitk.io.textgrid import write_textgrid

DEMO = Path(__file__).resolve().parents[1] / "egs" / "demo" / "corpus"
SENSORS = ("TT", "TB", "TD", "UL", "LL", "LI")


class Clip(NamedTuple):
    audio: np.ndarray  # 16 kHz
    sensors: dict  # name -> (samples, 2) mm forward and up, at 100 Hz
    phones: list
    text: str

    @property
    def duration(self):
        return len(self.audio) / 16000

    def at(self, sensor, rate, duration=None):
        """(samples, 2) positions at another rate."""
        known = self.sensors[sensor]
        times = np.arange(round((duration or self.duration) * rate)) / rate
        return np.column_stack([np.interp(times, np.arange(len(known)) / 100, axis) for axis in known.T])

    def left_up(self, sensor, rate, duration=None):
        """(samples, 3): forward, left and up, with the sensor 2 mm to the left."""
        return np.insert(self.at(sensor, rate, duration), 1, 2.0, axis=1)

    def write_audio(self, path, rate, **options):
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, soxr.resample(self.audio, 16000, rate), rate, subtype="PCM_16", **options)


@functools.cache
def clip(number, speaker="medium"):
    recordings = sorted((DEMO / speaker).glob("*.flac"))
    path = recordings[number % len(recordings)]
    table = np.genfromtxt(path.with_suffix(".csv"), delimiter=",", names=True)
    sensors = {name: np.column_stack([table[f"{name}_x"], table[f"{name}_y"]]) for name in SENSORS}
    phones, text = read_ctm(DEMO / "phones.ctm")[path.stem], read_table(DEMO / "text")[path.stem]
    return Clip(soundfile.read(path)[0], sensors, phones, text)


def joined(clips, pause=0.6):
    """One long clip, and the time at which each part starts."""
    slots = [round((part.duration + pause) * 100) for part in clips]
    starts = np.cumsum([0, *slots[:-1]]) / 100
    parts = list(zip(clips, slots, starts, strict=True))
    audio = np.concatenate([np.pad(part.audio, (0, 160 * slot - len(part.audio))) for part, slot, _ in parts])
    sensors = {name: np.concatenate([part.at(name, 100, slot / 100) for part, slot, _ in parts]) for name in SENSORS}
    phones = [Interval(start + a, start + b, label) for part, _, start in parts for a, b, label in part.phones]
    return Clip(audio, sensors, phones, " ".join(part.text for part in clips)), starts


def write_mat(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    scipy.io.savemat(path, {path.stem: value})


def write_mview(path, audio, audio_rate, signals, rate, sentence="", phones=()):
    labels = np.array([(label, [start, end]) for start, end, label in phones], [("LABEL", "O"), ("OFFS", "O")])
    rows = [("AUDIO", audio_rate, soxr.resample(audio, 16000, audio_rate)[:, None], sentence, labels)]
    rows += [(name, rate, signal, "", np.empty(0)) for name, signal in signals.items()]
    fields = ["NAME", "SRATE", "SIGNAL", *(["SENTENCE", "PHONES"] if sentence else [])]
    write_mat(path, np.array([row[: len(fields)] for row in rows], [(field, "O") for field in fields]))


def write_pos(path, channels, rate=250):
    """An AG501 sweep of 16 channels, from channel number -> (samples, 3)."""
    body = np.zeros((len(next(iter(channels.values()))), 16, 7), "<f4")
    for number, positions in channels.items():
        body[:, number - 1, :3] = positions
    header = f"AG50xDATA_V003\n00004096\nNumberOfChannels=16\nSamplingFrequencyHz={rate}\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(header.encode().ljust(4096, b"\0") + body.tobytes())


def ieee_ema(folder, speakers=("F01", "F02", "M01", "M04"), sentences=(1, 2, 6)):
    names = {"TR": "TD", "TB": "TB", "TT": "TT", "UL": "UL", "LL": "LL", "ML": "LL", "JAW": "LI", "JAWL": "LI"}
    for speaker in speakers:
        for number, rate in [*((number, "N") for number in sentences), (1, "F")]:
            said = clip(number, "small" if speaker == "F02" else "medium")
            signals = {
                name: np.pad(said.left_up(sensor, 100, said.duration + 0.015), ((0, 0), (0, 3)))
                for name, sensor in names.items()
                if (speaker, name) != ("F02", "ML")
            }
            phones = [(a, b, "sp" if p == "sil" else p + "1" * (p[0] in "AEIOU")) for a, b, p in said.phones]
            path = folder / speaker / "data" / f"{speaker}_B01_S{number:02}_R01_{rate}.mat"
            write_mview(path, said.audio, np.uint16(44100), signals, np.uint8(100), f"{said.text}.", phones)
        write_mat(folder / speaker / "data" / f"{speaker}_palate.mat", np.ones((20, 3)))
    return folder


def usc_timit(folder, files=(("F5", 61), ("F5", 66), ("M1", 1), ("M1", 6), ("M3", 1))):
    """Sentence 6 of M1 begins at the end of the file before its own."""
    for speaker, first in files:
        data = folder / "USC-TIMIT" / "EMA" / "Data" / speaker
        stem = f"usctimit_ema_{speaker.lower()}_{first:03}_{first + 4:03}"
        numbers = range(first, first + 5 + ((speaker, first) == ("M1", 1)))
        whole, starts = joined([clip(number) for number in numbers])
        length = starts[5] + 0.7 if len(numbers) > 5 else whole.duration
        rate = 100.08 + first / 1e4
        signals = {
            name.replace("LI", "JAW"): np.pad(whole.at(name, rate, length - 0.1), ((0, 0), (0, 1)), constant_values=1)
            for name in (SENSORS if speaker[0] == "F" else SENSORS[::-1])
        }
        signals["TB"][60:80] = np.nan
        if speaker == "F5" and first <= 65:
            signals = {name: signal + [4, 0, 11] for name, signal in signals.items()}
        write_mview(data / "mat" / f"{stem}.mat", whole.audio[: round(length * 16000)], 22050, signals, rate)

        rows = ["0.050000,0.010000,sil,,,"]
        for number, start in zip(numbers, starts + 1.5 * (speaker == "M3"), strict=True):
            text = clip(number).text.replace(" ", ", ", 1)
            for a, b, phone in clip(number).phones:
                rest = "sil,,," if phone == "sil" else f"{phone.lower()},word,{text},{number}"
                rows += [f"{start + a:f},{start + b:f},{rest}"] * bool(start + a < length)
        (data / "trans").mkdir(exist_ok=True)
        name = stem.replace("ema", "mri") if speaker == "M3" else stem
        (data / "trans" / f"{name}.trans").write_text("\n".join(rows) + "\n\n")
        if speaker == "F5":
            (data / "trans" / "usctimit_ema_f5_461_465.trans").write_text("0.1,0.9,ah,a,a,461\n\n")
    return folder


def mocha_timit(folder, numbers=(39, 42, 118, 125, 126)):
    channels = "ui_x li_x ul_x ll_x tt_x ui_y li_y ul_y ll_y tt_y tb_x td_x v_x **** bn_x tb_y td_y v_y **** bn_y"
    for speaker, voice in (("fsew0", "small"), ("msak0", "medium")):
        for number in numbers:
            said, stem = clip(number, voice), folder / speaker / f"{speaker}_{number:03}"
            said.write_audio(stem.with_suffix(".wav"), 16000, format="NIST")
            shift = 3.0 * (number >= {"fsew0": 125, "msak0": 40}[speaker])
            places = {name.lower(): said.at(name, 500, said.duration - 0.08) + shift for name in SENSORS}
            places["v"] = places["td"] + [-10, 8]
            frames = np.zeros((len(places["v"]), 22), "<f4")
            frames[:, 0], frames[:, 1] = np.arange(len(frames)) / 500, 1
            header = ["EST_File Track", "DataType binary", "ByteOrder 01", f"NumFrames {len(frames)}"]
            header += ["NumChannels 20", "BreaksPresent true"]
            for column, name in enumerate(channels.split()):
                header.append(f"Channel_{column} {name} ")
                if name[:-2] in places:
                    frames[:, 2 + column] = (places[name[:-2]] * [-100, 100])[:, "xy".index(name[-1])]
            content = "\n".join([*header, "EST_Header_End\n"]).encode() + frames.tobytes()
            stem.with_suffix(".ema").write_bytes(content[:700] if stem.name == "msak0_118" else content)
            *rows, (start, end, _) = said.phones
            rows.append((start, end + 0.3, "breath"))
            stem.with_suffix(".lab").write_text("".join(f"{a} {b} {phone.lower()}\n" for a, b, phone in rows))
    (folder / "mocha-timit.txt").write_text("".join(f"{n:03}. {clip(n).text}.\n\n" for n in numbers))
    return folder


def stem_e2va(folder, texts=(1, 2, 3, 4, 6, 8)):
    """CXYFNE02's tongue-root coil is displaced, JJWMNE01 has more audio than EMA, and the audio clips."""
    for speaker, voice, origin in (("CXYF", "small", 0), ("JJWM", "medium", 90)):
        for number in texts:
            said, name = clip(number, voice), f"{speaker}NE{number:02}"
            said._replace(audio=said.audio / abs(said.audio).max()).write_audio(folder / f"wavfiles/{name}.wav", 48000)
            length = said.duration - 0.112 * (name == "JJWMNE01")
            coils = [
                said.left_up(sensor, 250, length) + origin for sensor in ["UL", "LL", "LL", "LL", "TD", "TB", "TT"]
            ]
            coils[4][:, 1] += 15 * (name == "CXYFNE02")
            write_mat(folder / f"matfiles/{name}.mat", np.hstack([np.pad(coil, ((0, 0), (0, 3))) for coil in coils]))
    return folder


def sait_ema(folder, items=(1, 2, 6)):
    for speaker, tongue in (("F001", (4, 5, 6)), ("A_F001", (14, 10, 16))):
        for item in (*items, 963):
            said = clip(item)
            sensors = dict(zip((*tongue, 7, 8, 9), ["TD", "TB", "TT", "LI", "LL", "UL"], strict=True))
            write_pos(folder / speaker / f"pos/{item:04}.pos", {n: said.left_up(s, 250) for n, s in sensors.items()})
            write_pos(folder / speaker / f"rawpos/{item:04}.pos", {1: np.ones((9, 3))})
            said.write_audio(folder / speaker / f"wav/{item:04}.wav", 48000)
            tiers = {"words": [Interval(0.1, 0.9, "ma1")], "phones": said.phones}
            write_textgrid(folder / "TextGrids" / speaker / f"{item:04}.TextGrid", tiers)
    return folder


def spire_ema(folder, speakers=(1, 2, 3, 10), sentences=(1, 2, 6), scale=(-0.1, 0.1), rear=("TB", "TD")):
    """`scale` leads from our x and y to the files': by default cm, with x backward. torch writes the .pt files."""
    import torch

    for speaker in speakers:
        for number in sentences:
            said, name = clip(number, ("small", "medium", "large")[speaker % 3]), f"spk{speaker}/eng_m_{number:04}"
            said.write_audio(folder / f"audios/{name}.wav", 16000)
            places = {sensor: (said.at(sensor, 100) + 7 * speaker) * scale for sensor in SENSORS}
            places["corner"], places["throat"] = (places["UL"] + places["LL"]) / 2, np.ones_like(places["UL"])
            raw = np.hstack([places[each] for each in ("UL", "LL", "corner", "corner", "LI", "throat", "TT", *rear)])
            begin, end = 5, len(raw) - 3
            six = np.hstack([places[each] for each in ("UL", "LL", "LI", "TT", "TB", "TD")])[begin:end]
            ends = np.clip([round(100 * phone.end) for phone in said.phones], begin, end)
            content = {
                "ema_raw": raw,
                "ema_trimmed": raw[begin:end],
                "ema_trimmed_and_normalised_with_6_articulators": (six - six.mean(axis=0)) / six.std(axis=0),
                "begin_end": [begin, end],
                "phonemes": [phone.label.lower() for phone in said.phones],
                "durations": np.diff([begin, *ends]).tolist(),
            }
            (folder / f"processed/spk{speaker}").mkdir(parents=True, exist_ok=True)
            torch.save(content, folder / f"processed/{name}.pt")
    return folder


def ag501_visit(folder, numbers=(1, 2, 3), channels=(6, 5, 4, 9, 8, 7), voice="medium"):
    """A lab's sweeps, with the right corner of the mouth on channel 10, and a table of their texts."""
    for number in numbers:
        said = clip(number, voice)
        positions = {channel: said.left_up(sensor, 250) for channel, sensor in zip(channels, SENSORS, strict=True)}
        corner = said.left_up("LL", 250)
        corner[:, 1] = corner[:, 2] / 5 - 25
        write_pos(folder / f"pos/{number:04}.pos", positions | {10: corner})
        said.write_audio(folder / f"wav/{number:04}.wav", 48000)
    (folder / "text.tsv").write_text("".join(f"{number:04}\t{clip(number, voice).text}\n" for number in numbers))
    return folder
