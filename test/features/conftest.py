import pytest

from aaitk.audio.reading import read_audio


@pytest.fixture(scope="session")
def voices(demo_corpus):
    """The demo speakers' waveforms, by name."""
    names = ("small", "medium", "large")
    return {name: [read_audio(path) for path in sorted((demo_corpus / name).glob("*.flac"))] for name in names}
