"""Sentencepiece units: CTC targets for transcripts that have no lexicon."""

import io
from collections.abc import Sequence

import numpy as np
import sentencepiece


class Units:
    """Unit 0 is CTC's blank, and unit 1 stands for characters that the training transcripts lack."""

    def __init__(self, transcripts: Sequence[str], wanted: int) -> None:
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(transcripts),
            model_writer=model,
            model_type="bpe",
            normalization_rule_name="nmt_nfkc_cf",
            vocab_size=max(wanted, len(set("".join(transcripts).casefold())) + 3),
            hard_vocab_limit=False,
            character_coverage=1.0,
            pad_id=0,
            unk_id=1,
            bos_id=-1,
            eos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
        self.processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())

    def __len__(self) -> int:
        return self.processor.get_piece_size()

    def encode(self, transcript: str) -> np.ndarray:
        return np.array(self.processor.encode(transcript), dtype=np.int64)
