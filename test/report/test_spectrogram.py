import numpy as np

from aaitk.report.figure import spectrogram


def test_a_tone_burst_is_dark_at_its_time_and_frequency():
    time = np.arange(16000) / 16000
    ink = 255.0 - spectrogram(np.sin(2 * np.pi * 2000 * time) * np.exp(-(((time - 0.25) / 0.01) ** 2)))
    assert 8000 - 62.5 * ink.sum(axis=1).argmax() == 2000
    middles = (np.arange(ink.shape[1]) + 0.5) / ink.shape[1]
    assert abs(np.average(middles, weights=ink.sum(axis=0)) - 0.25) < 0.002


def test_silence_is_white():
    assert (spectrogram(np.zeros(800)) == 255).all()
