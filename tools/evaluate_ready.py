"""Record the ready models' scores for `aaitk info`, and measure their lip closure and how they adapt.

STEM is the data folder of the Mandarin recipe on the STEM-E2VA sample. LABS is a folder of recordings, one for each
talker, with a CSV from `aaitk convert` beside each. SPEECH is the work folder of the LibriSpeech recipe.
"""

import argparse
import dataclasses
from pathlib import Path

import numpy as np
from aaitk.training.adaptation import SETTINGS, adapt
from evaluate_adaptation import EPOCHS_FROM_NOTHING, one_minute, untrained

import aaitk
from aaitk.data.directory import DataDir
from aaitk.dsp.clock import FRAME_RATE, SAMPLE_RATE
from aaitk.inference.card import Source
from aaitk.inference.lookup import READY, find_model
from aaitk.inference.model import TrainedModel
from aaitk.io.derived import file_sha256
from aaitk.io.kaldi_labels import read_ctm
from aaitk.report.model_summary import BY_MODEL, RECORD, SetAccuracy
from aaitk.scoring.results import table
from aaitk.training.process import tuned_for_training


def accuracy(model: TrainedModel, name: str, recordings: Path, **settings: object) -> SetAccuracy:
    result, audio = aaitk.score(model, recordings, **settings), aaitk.RecordingSet(recordings, "audio")
    return SetAccuracy(
        name=name,
        recordings=result.utterances,
        talkers=len({each.talker or each.name for each in audio}),
        seconds=round(sum(len(each.samples()) for each in audio) / SAMPLE_RATE),
        pcc=round(result.pcc, 3),
        range_ratio=round(result.range_ratio, 2),
        pcc_by_channel={channel: round(own.pcc, 2) for channel, own in result.by_channel.items() if channel != "LP"},
    )


def adaptation(model: TrainedModel, train: DataDir, test: DataDir) -> str:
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
        own = test.subset(test.spk2utt[talker])
        scores = (aaitk.score(each, own, rmse="always") for each in (rescaled, alone, adapted))
        rows.append([talker, *(f"{each.rmse:.2f} / {each.pcc:.3f}" for each in scores)])
    return table(["talker", "unadapted, rescaled", "trained on the minute", "adapted"], rows)


def lip_closures(model: TrainedModel, work: Path) -> list[str]:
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
    parser.add_argument("--adaptation", action="store_true")
    parser.add_argument("--record", action="store_true", help="keep the accuracy in the package, for `aaitk info`")
    args = parser.parse_args()
    models = {name: TrainedModel.load(find_model(name)) for name in args.models}
    train, stem = DataDir.load(args.stem / "train"), DataDir.load(args.stem / args.set)
    found = {
        name: [accuracy(model, f"STEM-E2VA {args.set} texts", args.stem / args.set)] for name, model in models.items()
    }
    for name, model in models.items() if args.labs else ():
        found[name].append(accuracy(model, "other labs", args.labs, lowpass=0))
    for name, own in found.items():
        print(name, *own, sep="\n")
    if args.record:
        by_file = {file_sha256(find_model(name)): own for name, own in found.items()}
        RECORD.write_bytes(BY_MODEL.dump_json(by_file, indent=1) + b"\n")
    if args.speech:
        heading = ["model", "p, b and m", "least LA, mm", "in the lowest tenth"]
        print(table(heading, ([name, *lip_closures(model, args.speech)] for name, model in models.items())))
    for name, model in models.items() if args.adaptation else ():
        print(f"{name}: RMSE mm / PCC", adaptation(model, train, stem), sep="\n\n")


if __name__ == "__main__":
    main()
