import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile

from aaitk.audio.reading import read_audio
from aaitk.dsp.clock import frame_count, frame_times
from aaitk.dsp.prosody import prosody

SCRIPT = """
sound = Read from file: "take.wav"
intensity = To Intensity: 100, 0.01, "yes"
selectObject: sound
pitch = To Pitch: 0.01, 75, 600
frames = Get number of frames
for frame to frames
    selectObject: pitch
    time = Get time from frame number: frame
    hertz = Get value in frame: frame, "Hertz"
    selectObject: intensity
    decibels = Get value at time: time, "cubic"
    appendInfoLine: time, " ", hertz, " ", decibels
endfor
"""


def test_a_glide_is_followed_on_the_clock_however_it_is_cut_into_blocks():
    times = np.arange(7 * 16000) / 16000
    phase = 2 * np.pi * (80 * times + 35 * times**2)
    samples = (0.1 * sum(np.sin(number * phase) for number in (2, 3, 4)) * (times > 0.5)).astype("f")
    (pitch, intensity), centres = prosody([samples]).T, frame_times(frame_count(len(samples)))
    steady = (centres > 0.55) & (centres < 6.95)
    np.testing.assert_allclose(pitch[steady], 80 + 70 * centres[steady], rtol=0.01)
    np.testing.assert_allclose(intensity[steady], 10 * np.log10(0.015 / 4e-10), atol=0.1)
    assert np.isnan(pitch[centres < 0.45]).all()
    np.testing.assert_array_equal(prosody(np.array_split(samples, 37)), np.c_[pitch, intensity])


@pytest.mark.parametrize("length", [0, 399, 400, 561, 80_239, 80_240, 80_399, 80_400, 80_401])
def test_noise_and_silence_have_every_frame_and_no_pitch(length):
    for samples in (np.zeros(length), np.random.default_rng(0).normal(size=length)):
        values = prosody([samples])
        assert len(values) == frame_count(length) and np.isnan(values[:, 0]).all() and np.isfinite(values[:, 1]).all()


@pytest.mark.skipif(not shutil.which("praat"), reason="Praat is not installed")
@pytest.mark.parametrize("folder", ["librispeech", "children"])
def test_real_speech_agrees_with_praat(real_data, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = sorted(each for each in (real_data / folder).rglob("*") if each.suffix in (".flac", ".wav", ".ogg"))
    samples = np.concatenate([read_audio(each)[:48000] for each in files[:: len(files) // 5]])
    soundfile.write("take.wav", samples, 16000, "FLOAT")
    Path("pitch.praat").write_text(SCRIPT)
    printed = subprocess.run(["praat", "--run", "pitch.praat"], capture_output=True, text=True, check=True).stdout
    times, hertz, decibels = np.loadtxt(printed.replace("--undefined--", "nan").splitlines()).T
    pitch, intensity = prosody([samples])[np.rint((times - 0.0125) * 100).astype(int)].T
    assert np.mean(np.isnan(pitch) == np.isnan(hertz)) > 0.9
    assert np.mean(np.abs(pitch / hertz - 1)[np.isfinite(pitch + hertz)] < 0.05) > 0.95
    assert np.nanmedian(np.abs(intensity - decibels)) < 1
