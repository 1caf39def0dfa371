"""A small data directory with one table of every kind."""

from aaitk.data.directory import DataDir
from aaitk.io.overwrite import RECORD

SPEAKERS = {"F1": 2, "M1": 4, "M10": 3}


def sample_directory(speakers=SPEAKERS):
    """Its audio and EMA are commands that fail, so nothing may read them."""
    utt2spk = {f"{speaker}-{n}": speaker for speaker, count in speakers.items() for n in range(count)}
    firsts = [f"{speaker}-0" for speaker in speakers]
    return DataDir(
        {
            "utt2spk": utt2spk,
            "segments": {utt: f"take{speaker} {utt[-1]} 9" for utt, speaker in utt2spk.items()},
            "wav.scp": {f"take{speaker}": f"false {speaker} |" for speaker in speakers},
            "ema.scp": {utt: f"false {utt} |" for utt in utt2spk},
            "utt2ema_rate": dict.fromkeys(utt2spk, "250"),
            "utt2ema_channels": dict.fromkeys(utt2spk, "TT_x TT_y"),
            "text": dict.fromkeys(firsts, "你好"),
            "utt2masked": dict.fromkeys(firsts, "TT 0 0.5 UL 1 2"),
            "phones.ctm": dict.fromkeys(firsts, "1 0 0.1 sil\n1 0.1 0.2 n"),
            "lexicon.txt": dict.fromkeys(["read R IY D", "read R EH D", "a AH"], ""),
            "spk2corpus": dict.fromkeys(speakers, "toy zh synthetic incisors"),
            "utt2mood": {utt: f"mood of {utt}" for utt in utt2spk},
            "spk2age": {speaker: f"age of {speaker}" for speaker in speakers},
            "reco2room": {f"take{speaker}": f"room of {speaker}" for speaker in speakers},
        }
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file() and path.name != RECORD}
