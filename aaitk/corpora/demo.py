"""The bundled synthetic corpus, whose phones are known exactly."""

from collections.abc import Iterator
from pathlib import Path

from aaitk.corpora.files import find
from aaitk.corpora.splits import split_prompts
from aaitk.corpora.utterance import Utterance
from aaitk.data.entries import CorpusInfo
from aaitk.ema.reading import read_ema
from aaitk.errors import AaitkError
from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.table import read_table

CORPUS = CorpusInfo("demo", "en", synthetic=True, origin_at_incisors=True)
INPUTS = r"[^/]+_\d+\.(?:flac|csv)|text|phones\.ctm"


def read(folder: Path) -> Iterator[Utterance]:
    recordings = find(folder, r"(\w+)_\d+\.flac", "small/small_001.flac")
    texts, phones = read_table(folder / "text"), read_ctm(folder / "phones.ctm")
    prompt_of_text: dict[str, str] = {}
    for stem, text in texts.items():
        prompt_of_text.setdefault(text, f"demo_{stem}")
    set_of_prompt = split_prompts(prompt_of_text.values())
    for path, match in recordings:
        if path.stem not in texts:
            raise AaitkError(f"{folder / 'text'} has no line for {path.stem}; add one, or remove {path}")
        prompt = prompt_of_text[texts[path.stem]]
        yield Utterance(
            corpus=CORPUS,
            speaker=match[1],
            name=path.stem,
            prompt=prompt,
            audio=path,
            ema=read_ema(path.with_suffix(".csv")),
            text_set=set_of_prompt[prompt],
            text=texts[path.stem],
            phones=phones.get(path.stem),
        )
