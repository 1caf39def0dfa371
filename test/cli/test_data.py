import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from sample_directory import contents, sample_directory

from aaitk.__main__ import main
from aaitk.data.directory import DataDir
from aaitk.data.validate import validate


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample_directory().save("data")
    Path("speakers").write_bytes(b"\xef\xbb\xbfF1\r\n\r\n")
    Path("utterances").write_text("M10-2 the rest is ignored\nF1-1\n")


@pytest.mark.parametrize(
    ("arguments", "chosen"),
    [
        ("data 3", "F1-1 M1-2 M10-1"),
        ("--first data 3", "F1-0 F1-1 M1-0"),
        ("--last data 2", "M10-1 M10-2"),
        ("--shortest data 3", "M1-2 M1-3 M10-2"),
        ("--speakers data 3", "M1-0 M1-1 M1-2 M1-3"),
        ("--per-spk data 1", "F1-1 M1-2 M10-1"),
        ("--spk-list speakers data", "F1-0 F1-1"),
        ("--utt-list utterances data", "F1-1 M10-2"),
    ],
)
def test_subset(arguments, chosen):
    assert main(["data", "subset", *arguments.split(), "out"]) == 0
    assert validate(Path("out")).utterances == chosen.split()


def test_the_shortest_of_whole_recordings():
    for name, length in {"a": 900, "b": 300}.items():
        soundfile.write(f"{name}.wav", np.zeros(length), 16000)
    DataDir({"utt2spk": {"a": "s", "b": "s"}, "wav.scp": {"a": "a.wav", "b": "b.wav"}}).save("data", overwrite=True)
    assert main(["data", "subset", "--shortest", "data", "1", "out"]) == 0
    assert DataDir.load("out").utterances == ["b"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("subset data 10 out", "only 9 utterances"),
        ("subset data 0 out", "1 or more"),
        ("subset data out", "give either a COUNT"),
        ("subset --utt-list speakers data out", "lists F1, but data has no such utterance"),
        ("subset data 2 data/.", "both a source and the destination"),
        ("split data 0", "1 or more"),
        ("combine out data absent", "absent is not a directory"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(capsys, arguments, cause):
    before = contents(Path("data"))
    assert main(["data", *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert contents(Path("data")) == before and not Path("out").exists()


def test_split_keeps_speakers_whole_and_leaves_no_stale_part():
    def speakers(folder):
        return [list(validate(part).spk2utt) for part in sorted(Path(folder).iterdir())]

    main(["data", "split", "data", "2"])
    assert speakers("data/split2") == [["F1", "M10"], ["M1"]]
    main(["data", "split", "--per-utt", "data", "10"])
    assert len(speakers("data/split10utt")) == 9
    sample_directory({"F1": 2}).save("data", overwrite=True)
    main(["data", "split", "data", "2"])
    assert speakers("data/split2") == [["F1"]]


def test_kaldis_names_in_another_locale(repository):
    def utility(name, *arguments):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = {**os.environ, "PATH": path, "LC_ALL": "en_US.UTF-8"}
        subprocess.run([repository / "utils" / name, *arguments], env=environment, check=True)

    sample_directory().save("my data")
    Path("my data/utt2spk").write_text("".join(Path("data/utt2spk").read_text().splitlines(True)[::-1]))
    utility("fix_data_dir.sh", "my data")
    utility("validate_data_dir.sh", "--no-feats", "--no-text", "my data")
    utility("subset_data_dir.sh", "--first", "my data", "9", "my copy")
    utility("split_data.sh", "my copy", "2")
    utility("combine_data.sh", "my whole", "my copy/split2/2", "my copy/split2/1")
    assert contents(Path("my whole")) == contents(Path("data"))


def test_no_heavy_library_is_imported():
    script = "import sys; from aaitk.__main__ import main; main(['data', 'validate', 'data']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "is valid" in done.stderr
    assert not {"numpy", "soundfile", "kaldiio", "pydantic"} & set(done.stdout.split())
