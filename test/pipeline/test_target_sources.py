"""Training with no EMA: from the rules, and from a teacher."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from recipe_runs import DEMO, InProcess

from aaitk.__main__ import main
from aaitk.data.directory import DataDir
from aaitk.inference.model import TrainedModel
from aaitk.io.table import read_table
from aaitk.pipeline.dataset import Dataset
from aaitk.pipeline.experiment import Experiment
from aaitk.rules.table import BUILT_IN

BY_RULE = "--tag", "rules", "--set", "targets.source=rules", "--set", "train.max_epochs=6"


@pytest.fixture
def work(tmp_path_factory, capsys):
    """The demo's speech, laid out as LibriSpeech."""
    work, corpus = InProcess(tmp_path_factory, capsys), tmp_path_factory.mktemp("speech")
    shutil.rmtree(work.work_dir / "data")
    texts, lines = read_table(DEMO / "corpus" / "text"), []
    for number, path in enumerate(sorted(DEMO.glob("corpus/*/*.flac"))[:60]):
        name = f"{number // 30 + 1}-1-{number:04}"
        soundfile.write(corpus / f"{name}.flac", *soundfile.read(path))
        lines.append(f"{name} {texts[path.stem].upper()}\n" if number else "")
    (corpus / "all.txt").write_text("".join(lines))
    words = "prepare", "librispeech", corpus, work.work_dir / "data", "--transcripts", corpus / "all.txt"
    assert main(list(map(str, words))) == 0
    return work


def trained(work, *options):
    work.stage(5, *options)
    work.stage(8, *options)
    folder = work.exp / f"tiny_{options[1]}"
    return TrainedModel.load(folder / "model.safetensors"), json.loads((folder / "scores.json").read_text())["sets"][
        "test"
    ]


def test_transcribed_speech_trains_a_model_which_can_teach_another(work, capsys):
    assert "set targets.source=rules" in work.failure(2)
    model, scores = trained(work, *BY_RULE)
    assert (model.card.speakers, model.card.phones) == (("typical",), ())
    assert (scores["against"], model.card.trained_on[0].utterances) == ("rules", 47)
    assert scores["strict"]["pcc"] > 0.5
    valid = Dataset(Experiment.load(work.exp / "tiny_rules"), "valid")
    moved = np.concatenate([model.invert(valid.data.audio(each), 16000).values for each in valid.data.utterances])
    np.testing.assert_allclose(moved.std(axis=0), valid.mouths["typical"].scale, rtol=0.05)
    test = DataDir.load(work.work_dir / "data" / "test")
    assert model.invert(test.audio(test.utterances[0]), 16000)["LI_y"].mean() == pytest.approx(-21, abs=2)

    teacher = work.exp / "tiny_rules" / "model.safetensors"
    taught = "--tag", "taught", "--set", "targets.source=teacher", "--set", f"targets.teacher={teacher}"
    student, scores = trained(work, *taught, "--set", "train.max_epochs=6", "--set", "augment=[{excerpts: true}]")
    assert scores["strict"]["pcc"] > 0.7
    assert [source.targets for source in student.card.trained_on] == ["teacher", "rules"]
    assert main(["info", str(work.exp / "tiny_taught" / "model.safetensors")]) == 0
    said = capsys.readouterr().out
    assert "no measurement" in said
    assert "AGAINST THE TEACHER AND NOT EMA" in said

    blended = "--set", f"targets.teacher={teacher}", "--set", "targets.teacher_share=0.5"
    pupil, _ = trained(work, "--tag", "blend", *BY_RULE[2:4], *blended, "--set", "train.max_epochs=1")
    assert [source.targets for source in pupil.card.trained_on] == ["rules"]
    name = valid.data.utterances[0]
    ruled, mixed = (
        Dataset(Experiment.load(work.exp / f"tiny_{tag}"), "valid").targets(name, 80) for tag in ("rules", "blend")
    )
    guessed = model.invert(valid.data.audio(name), 16000).values[:80]
    assert 0.1 < np.std(mixed - guessed) < 0.8 * np.std(ruled - guessed)


def test_edited_rules_make_the_targets_again(work, tmp_path):
    def jaw_heights():
        work.stage(2, *BY_RULE, "--set", f"targets.rules={rules}")
        tables = work.work_dir.glob("dump/targets-*/utt2moments")
        rows = [np.array(row.split(), float).reshape(3, -1) for table in tables for row in read_table(table).values()]
        return {round(total / count, -2) for count, total, _ in (row[:, 11] for row in rows)}

    rules = shutil.copyfile(BUILT_IN, tmp_path / "mine.yaml")
    assert jaw_heights() == {0}
    rules.write_text(rules.read_text("utf-8").replace("LI_y: {neutral: -", "LI_y: {neutral: -1"), "utf-8")
    assert jaw_heights() == {0, -100}
