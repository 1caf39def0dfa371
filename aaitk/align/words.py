"""One recording's words and phones in time, and whether its transcript fits it."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from aaitk.align.aligner import UNFINISHED, Aligner, Transcribed, path_intervals
from aaitk.align.phone_set import is_silence
from aaitk.align.viterbi import STATES_PER_PHONE, best_paths
from aaitk.dsp.clock import FRAME_LENGTH, FRAME_RATE, FRAME_SHIFT, SAMPLE_RATE
from aaitk.dsp.indices import runs
from aaitk.errors import NAMED_FAILURES, AaitkError
from aaitk.io.interval import Interval

FRAME_EDGE = (FRAME_LENGTH - FRAME_SHIFT) / 2 / SAMPLE_RATE  # s; puts a boundary midway between two frames' centres
# A frame's misfit is log2 of the rank of its aligned state, among all states by how well they fit it. Unlike a
# likelihood, a rank hardly depends on the voice. The limits were chosen on LibriSpeech's training and validation sets.
CLEAR_MISFIT = 1.9  # on average over all the speech: below it, no other aligner is tried
MOST_MISFIT = 2.6  # likewise
MOST_SHORT_MISFIT = 3.0  # in a word or two, where one odd sound is not evened out by the rest
SHORT_FRAMES = 100
MOST_LOCAL_MISFIT = 3.5  # on average over a stretch
MOST_UNCLEAR_LOCAL_MISFIT = 3.7  # likewise, where noise or a telephone has raised the misfit throughout
STRETCH_FRAMES = 60
RUSHED_PHONES = 10  # so many in a row, each as short as the model allows, were not spoken


class WordAlignment(NamedTuple):
    """Both tiers cover the whole recording. Pauses have empty labels."""

    words: list[Interval]
    phones: list[Interval]
    guesses: dict[str, str]  # the phones of each word that the lexicon lacks
    doubt: str | None  # what speaks against the transcript


class _Fit(NamedTuple):
    path: np.ndarray  # (frames,) positions in the transcript's chain
    misfit: np.ndarray  # (frames,) 0 in quiet frames that were aligned as a pause
    frames: int  # all the others

    @property
    def mean(self) -> float:
        return float(self.misfit.sum()) / self.frames


def align_words(aligners: Sequence[Aligner], waveform: np.ndarray, transcript: str) -> WordAlignment:
    """From 16 kHz samples, by the aligner that fits them best. The first is for clean speech, and gives the lexicon."""
    aligner = aligners[0]
    unknown = [spelling for spelling, phones in aligner.lexicon.words(transcript) if not phones]
    words = aligner.lexicon.with_guesses([transcript]).words(transcript)
    if unread := [spelling for spelling, phones in words if not phones]:
        raise AaitkError(
            f"cannot pronounce {', '.join(map(repr, list(dict.fromkeys(unread))[:10]))}; "
            "write numbers and symbols as English words, or give their phones with --lexicon"
        )
    utterance = Transcribed.of(waveform, [phones for _, phones in words])
    fit = _best_fit(aligners, utterance)
    phones = _on_the_clock(path_intervals(fit.path, utterance.labels), len(waveform) / SAMPLE_RATE)
    guesses = {spelling: " ".join(own) for spelling, own in words if spelling in unknown}
    doubt = _poor_fit(fit) or _rush(phones)
    return WordAlignment(_word_tier(words, phones), phones, guesses, doubt)


def _best_fit(aligners: Sequence[Aligner], utterance: Transcribed) -> _Fit:
    fits = []
    for aligner in aligners:
        chain = utterance.chain(aligner.phone_set)
        [path] = best_paths([chain], [utterance.features], aligner.model.score)
        if path is None:
            continue
        scores, states = aligner.model.score(utterance.features), chain.states[path]
        ranks = (scores >= np.take_along_axis(scores, states[:, None], axis=1)).sum(axis=1)
        counted = utterance.speech | (states >= STATES_PER_PHONE)
        fits.append(_Fit(path, np.log2(ranks) * counted, int(counted.sum())))
        if fits[0].mean < CLEAR_MISFIT:
            break
    if not fits:
        raise AaitkError(UNFINISHED)
    return min(fits, key=lambda fit: fit.mean)


def _on_the_clock(phones: list[Interval], duration: float) -> list[Interval]:
    edges = [0.0, *(round(phone.start + FRAME_EDGE, 4) for phone in phones[1:]), duration]
    labels = ("" if is_silence(phone.label) else phone.label for phone in phones)
    return list(map(Interval, edges, edges[1:], labels))


def _word_tier(words: list[tuple[str, list[str]]], phones: list[Interval]) -> list[Interval]:
    tier = [phone for phone in phones if not phone.label]
    spoken = (phone for phone in phones if phone.label)
    for spelling, pronunciation in words:
        if own := list(islice(spoken, sum(not is_silence(phone) for phone in pronunciation))):
            tier.append(Interval(own[0].start, own[-1].end, spelling))
    return sorted(tier)


def _poor_fit(fit: _Fit) -> str | None:
    if fit.mean > (MOST_SHORT_MISFIT if fit.frames < SHORT_FRAMES else MOST_MISFIT):
        return "the transcript fits the speech poorly: it may be the wrong one or only a part, or the audio noisy"
    most = MOST_LOCAL_MISFIT if fit.mean < CLEAR_MISFIT else MOST_UNCLEAR_LOCAL_MISFIT
    poor = np.convolve(fit.misfit, np.ones(STRETCH_FRAMES), "same") > most * STRETCH_FRAMES
    stretches = list(runs(np.convolve(poor, np.ones(STRETCH_FRAMES), "same")[: len(fit.path)] > 0))
    if not stretches:
        return None
    times = ", ".join(
        f"{start / FRAME_RATE:.1f} to {end / FRAME_RATE:.1f} s" for start, end in stretches[:NAMED_FAILURES]
    )
    more = f" and {len(stretches) - NAMED_FAILURES} more places" * (len(stretches) > NAMED_FAILURES)
    return f"the transcript does not fit the speech at {times}{more}: words may be missing or wrong, or there is noise"


def _rush(phones: list[Interval]) -> str | None:
    spoken = [phone for phone in phones if phone.label]
    is_shortest = np.array([(phone.end - phone.start) * FRAME_RATE < STATES_PER_PHONE + 0.5 for phone in spoken])
    for first, end in runs(is_shortest):
        if end - first >= RUSHED_PHONES:
            return f"the transcript has more words than are spoken, near {spoken[first].start:.1f} s"
    return None
