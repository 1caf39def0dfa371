"""Settings of phone labelling."""

from pydantic import Field, field_validator

from aaitk.config.base import Settings


class AlignSettings(Settings):
    lexicon: str = Field(
        default="auto",
        min_length=1,
        description="auto (the data's lexicon.txt, else by its language), mandarin, english, or a file's path",
    )
    prefer_corpus_labels: bool = Field(default=True, description="keep the corpus's own phone labels where it has them")
    guess_words: bool = Field(default=False, description="pronounce unknown English words from their spelling")
    passes: int = Field(default=30, ge=1, le=100, description="rounds of aligning and re-estimating")

    @field_validator("lexicon")
    @classmethod
    def _names_ignore_case(cls, choice: str) -> str:
        return choice.lower() if choice.lower() in ("auto", "mandarin", "english") else choice
