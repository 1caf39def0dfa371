"""Data directories for the quality check, from recordings held in memory."""

from aaitk.data.directory import DataDir
from aaitk.ema.reading import read_ema
from aaitk.io.ark import MatrixWriter
from aaitk.io.kaldi_labels import read_ctm, write_ctm


def demo_speaker(corpus, speaker):
    """By utterance: audio paths, tracks and phones."""
    audio = {f"{speaker}-{path.stem}": path for path in sorted((corpus / speaker).glob("*.flac"))}
    phones = read_ctm(corpus / "phones.ctm")
    tracks = {key: read_ema(path.with_suffix(".csv")) for key, path in audio.items()}
    return audio, tracks, {key: phones[path.stem] for key, path in audio.items()}


def data_directory(folder, audio, tracks, phones=None):
    DataDir(
        {
            "wav.scp": {key: str(path) for key, path in audio.items()},
            "utt2spk": {key: key.split("-")[0] for key in audio},
            "utt2ema_rate": {key: str(track.rate) for key, track in tracks.items()},
            "utt2ema_channels": {key: " ".join(track.channels) for key, track in tracks.items()},
        }
    ).save(folder)
    with MatrixWriter.to_files(folder / "ema.ark", folder / "ema.scp") as writer:
        for key in sorted(tracks):
            writer.write(key, tracks[key].values)
    if phones:
        write_ctm(folder / "phones.ctm", phones)
    return DataDir.load(folder)
