"""Measure models that have learnt from no EMA, for the tables of docs/ready-models.md.

STEM is the data folder of the Mandarin recipe on the STEM-E2VA sample. LABS is a folder of recordings, one for each
talker, with a CSV from `aaitk convert` beside each. SPEECH is the work folder of the LibriSpeech recipe.
"""

import argparse
import dataclasses
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from evaluate_adaptation import EPOCHS_FROM_NOTHING, one_minute, untrained
from evaluate_robustness import Spoiler

from aaitk.audio.reading import read_audio
from aaitk.config.system import TargetSettings
from aaitk.data.directory import DataDir
from aaitk.dsp.clock import FRAME_RATE, SAMPLE_RATE, frame_count
from aaitk.ema.reading import read_ema
from aaitk.ema.targets import fit_to_frames, make_targets
from aaitk.inference.card import Source
from aaitk.inference.lookup import READY, find_model
from aaitk.inference.model import Model
from aaitk.io.kaldi_labels import read_ctm
from aaitk.report.model_summary import BY_MODEL, RECORD, SetAccuracy
from aaitk.report.results import table
from aaitk.scoring.metrics import score_channels
from aaitk.storage.derived import file_sha256
from aaitk.training.adaptation import SETTINGS, adapt
from aaitk.training.process import tuned_for_training
from aaitk.trajectories import Trajectories

IN_THE_MEAN = [f"{sensor}_{axis}" for sensor in ("TT", "TB", "TD", "UL", "LL") for axis in "xy"]
CHANNELS = [*IN_THE_MEAN, "LI_x", "LI_y", "LA"]
UNFILTERED = TargetSettings(cutoff_hz=49)
Spoil = Callable[[np.ndarray], tuple[np.ndarray, int]]


class Take(NamedTuple):
    talker: str
    audio: np.ndarray
    measured: np.ndarray  # (frames, CHANNELS) mm

    @classmethod
    def of(cls, talker: str, audio: np.ndarray, track: Trajectories, settings: TargetSettings) -> "Take":
        return cls(talker, audio, fit_to_frames(make_targets(track, CHANNELS, settings), frame_count(len(audio))))


def takes_in_set(folder: Path) -> list[Take]:
    data = DataDir.load(folder)
    return [Take.of(data.utt2spk[each], data.audio(each), data.ema(each), TargetSettings()) for each in data.utterances]


def takes_in_folder(folder: Path) -> list[Take]:
    tables = sorted(folder.glob("*.csv"))
    return [Take.of(path.stem, read_audio(path.with_suffix(".flac")), read_ema(path), UNFILTERED) for path in tables]


def measure(model: Model, takes: Sequence[Take], spoil: Spoil = lambda audio: (audio, 0)) -> np.ndarray:
    """(3, takes, CHANNELS): RMSE in mm, PCC, and the predicted over the measured standard deviation."""
    rows = []
    for take in takes:
        audio, first = spoil(take.audio)
        result = model.invert(
            audio.astype(np.float32), SAMPLE_RATE, speaker=take.talker if take.talker in model.mouths else None
        )
        predicted = np.stack([result[name] for name in CHANNELS], axis=1)[first : first + len(take.measured)]
        scores, measured = score_channels(predicted, take.measured), np.ma.masked_invalid(take.measured)
        spread = np.ma.array(predicted, mask=measured.mask).std(axis=0) / measured.std(axis=0)
        rows.append([scores.rmse, scores.pcc, spread.filled(np.nan)])
    return np.array(rows).transpose(1, 0, 2)


def mean(scores: np.ndarray) -> float:
    return float(np.nanmean(scores[:, : len(IN_THE_MEAN)], axis=1).mean())


def accuracy(model: Model, name: str, takes: Sequence[Take]) -> SetAccuracy:
    _, pcc, ratios = measure(model, takes)
    known = [(channel, own) for channel, own in zip(CHANNELS, pcc.T, strict=True) if np.isfinite(own).any()]
    return SetAccuracy(
        name=name,
        recordings=len(takes),
        talkers=len({take.talker for take in takes}),
        seconds=round(sum(len(take.audio) for take in takes) / SAMPLE_RATE),
        pcc=round(mean(pcc), 3),
        range_ratio=round(float(np.nanmedian(ratios[:, : len(IN_THE_MEAN)])), 2),
        pcc_by_channel={channel: round(float(np.nanmean(own)), 2) for channel, own in known},
    )


def robustness(models: dict[str, Model], takes: Sequence[Take], other_speech: list[np.ndarray]) -> str:
    def row(condition: str) -> list[str]:
        pccs = (measure(model, takes, Spoiler(other_speech).conditions()[condition])[1] for model in models.values())
        return [condition, *(f"{mean(each):.3f}" for each in pccs)]

    return table(["audio", *models], map(row, Spoiler(other_speech).conditions()))


def adaptation(model: Model, train: DataDir, test: Sequence[Take]) -> str:
    longer = SETTINGS.model_copy(update=dict.fromkeys(("max_epochs", "patience"), EPOCHS_FROM_NOTHING))
    rows = []
    for talker, utterances in train.spk2utt.items():
        minute = one_minute(train.subset(utterances))
        source = Source(corpus=talker, language="und", synthetic=False, utterances=len(minute))
        with tuned_for_training():
            adapted, alone = (
                adapt(model, talker, minute, source),
                adapt(untrained(model), talker, minute, source, False, longer),
            )
        rescaled = dataclasses.replace(model, mouths={"rescaled": adapted.mouths[talker]})
        scores = (
            measure(each, [take for take in test if take.talker == talker]) for each in (rescaled, alone, adapted)
        )
        rows.append([talker, *(f"{mean(rmse):.2f} / {mean(pcc):.3f}" for rmse, pcc, _ in scores)])
    return table(["talker", "unadapted, rescaled", "trained on the minute", "adapted"], rows)


def lip_closures(model: Model, work: Path) -> list[str]:
    """In the test speakers' p, b and m: how many, their median least LA, and the share that is nearly shut."""
    data, labels = DataDir.load(work / "data" / "test"), read_ctm(work / "exp" / "align" / "phones.ctm")
    least, shut = [], []
    for utterance in data.utterances:
        gap = model.invert(data.audio(utterance), SAMPLE_RATE)["LA"]
        for start, end, phone in labels[utterance]:
            if phone in ("P", "B", "M"):
                least.append(gap[round(start * FRAME_RATE) : round(end * FRAME_RATE)].min())
                shut.append(least[-1] < np.percentile(gap, 10))
    return [str(len(least)), f"{np.median(least):.1f}", f"{np.mean(shut):.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stem", type=Path, required=True)
    parser.add_argument("--labs", type=Path)
    parser.add_argument("--speech", type=Path)
    parser.add_argument("--models", nargs="+", default=READY)
    parser.add_argument("--set", default="test", help="of STEM; choose settings on `valid`")
    for name in ("robustness", "adaptation"):
        parser.add_argument(f"--{name}", action="store_true")
    parser.add_argument("--record", action="store_true", help="keep the accuracy in the package, for `aaitk info`")
    args = parser.parse_args()
    logging.getLogger("aaitk").setLevel(logging.ERROR)  # the audio is spoilt on purpose
    models = {name: Model.load(find_model(name)) for name in args.models}
    train, stem = DataDir.load(args.stem / "train"), takes_in_set(args.stem / args.set)
    sets = {f"STEM-E2VA {args.set} texts": stem} | ({"other labs": takes_in_folder(args.labs)} if args.labs else {})
    found = {name: [accuracy(model, *each) for each in sets.items()] for name, model in models.items()}
    for name, own in found.items():
        print(name, *own, sep="\n")
    if args.record:
        by_file = {file_sha256(find_model(name)): own for name, own in found.items()}
        RECORD.write_bytes(BY_MODEL.dump_json(by_file, indent=1) + b"\n")
    if args.robustness:
        print(robustness(models, stem, [train.audio(each) for each in train.utterances[::5]]))
    if args.speech:
        heading = ["model", "p, b and m", "least LA, mm", "in the lowest tenth"]
        print(table(heading, ([name, *lip_closures(model, args.speech)] for name, model in models.items())))
    for name, model in models.items() if args.adaptation else ():
        print(f"{name}: RMSE mm / PCC", adaptation(model, train, stem), sep="\n\n")


if __name__ == "__main__":
    main()
