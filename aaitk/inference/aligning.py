"""`aaitk align`: from recordings and their transcripts to TextGrids."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from itertools import chain
from pathlib import Path

from aaitk.align.languages import Language
from aaitk.align.tiers import Alignment, align_turns
from aaitk.data.recording import ALIGNED, Recording
from aaitk.data.recording_set import Batch, FilePath, RecordingSet
from aaitk.errors import NAMED_FAILURES, AaitkError, about, counted, examples, logger, option
from aaitk.inference.phone_network import phone_scores, spectrogram
from aaitk.io.folders import as_path
from aaitk.io.text import composed, read_text
from aaitk.io.textgrid import DOUBT_TIER, write_textgrid
from aaitk.io.transcripts import Turn, read_transcript, turns_in

MOST_UNHEARD = 0.01  # of the transcript; above that share, time stamps may be at fault


def align_recordings(
    audio: FilePath | Iterable[FilePath],
    out: FilePath | None = None,
    *,
    language: str | None = None,
    transcript: str | None = None,
    transcripts: FilePath | None = None,
    tier: str | Sequence[str] = (),
    lexicon: FilePath | None = None,
    stress: bool = False,
    keep_doubtful: bool = False,
    channel: int | None = None,
    overwrite: bool = False,
) -> Batch:
    """Write a TextGrid of words and phones for each recording, as `aaitk align` does. See docs/alignment.md.

    Args:
        audio: a file, a folder or a data directory; or a list of these.
        out: the folder for the TextGrids. By default each goes beside its recording.
        language: `en` (the default, or a data directory's own), `zh`, or any other language of espeak-ng, such as `de`.
        transcript: the words of a single recording. By default each transcript lies beside its recording.
        transcripts: a table of each recording's name and words.
        tier: the tier or tiers that hold what was said, in a TextGrid or an ELAN file.
        lexicon: a file of your own pronunciations, in the IPA or ARPAbet.
        stress: whether English vowels keep their stress digits.
        keep_doubtful: whether to write a TextGrid even if most of the transcript does not fit.
        channel: the audio channel, from 1. By default the one with the speech.
        overwrite: whether to replace TextGrids that were edited, or that aaitk did not write.

    Returns:
        A Batch, which names the recordings that are `done` and those that `failed`.
    """
    recordings = RecordingSet(audio, "audio", transcripts=transcripts, channel=channel)
    folder = as_path(out) if out else None
    if transcript is not None:
        if len(recordings) > 1:
            raise AaitkError(f"{option('transcript')} is for one recording; give a table to {option('transcripts')}")
        recordings[0].text = transcript
    if folder and folder.suffix.lower() == ".textgrid":
        raise AaitkError(f"{folder}: TextGrids are named after their recordings; give a folder for them")
    lexicon = as_path(lexicon) if lexicon else None
    entries = read_text(lexicon) if lexicon else ""
    own = {each: each.data.corpus(each.talker).language for each in recordings if each.data and each.talker}
    with about(lexicon) if lexicon else nullcontext():
        languages = {code: Language(language or code, entries, stress) for code in set(map(own.get, recordings))}
    paths = {each: _textgrid_path(each, folder) for each in recordings}
    files = {each: each.transcript_files[:1] for each in recordings if each.text is None and not transcripts}
    reads, tiers = [lexicon, *chain(*files.values())], [tier] if isinstance(tier, str) else tier
    with recordings.writing("align", lambda each: [paths[each]], reads=reads, overwrite=overwrite) as batch:
        for each in batch.recordings:
            with batch.attempt(each):
                if transcripts and each.text is None:
                    raise AaitkError(f"{transcripts} has nothing for {each.key}; add it under that name")
                turns = read_transcript(files[each][0], tiers) if files.get(each) else turns_in(each.transcript())
                write_textgrid(paths[each], _aligned(each, turns, languages[own.get(each)], keep_doubtful).tiers)
    remedy = f"{option('lexicon')} or {option('language')}"
    for word, phones in chain(*(each.guesses.items() for each in languages.values())):
        logger.warning("Guessed `%s %s` as English; if that is wrong, use %s", word, phones, remedy)
    place = f"; the TextGrids are {f'in {folder}' if folder else 'beside the audio'}"
    logger.info("Aligned %s%s", batch, place * bool(batch.done))
    return batch


def _textgrid_path(recording: Recording, folder: Path | None) -> Path:
    """A TextGrid of the recording that has no phones is the user's own work, and the result goes beside it."""
    if not folder and not (recording.file and composed(recording.file.stem) == composed(recording.stem)):
        raise AaitkError(f"{recording} has no file of that name to put its TextGrid beside; add {option('out', 'DIR')}")
    stem = folder / recording.name if folder else recording.place
    plain, aligned = (stem.with_name(f"{stem.name}{ending}.TextGrid") for ending in ("", ALIGNED))
    is_own = plain.exists() and any(map(plain.samefile, recording.transcript_files))
    return aligned if is_own or aligned.exists() else plain


def _translations(turns: list[Turn], alignment: Alignment) -> set[str]:
    """The tiers that do not fit, and whose turns mostly begin with those of a tier that does."""
    starts = {name: {round(t.span[0]) for t in turns if t.span and t.talker == name} for name in alignment.misfits}
    fitting = {start for name in starts if alignment.fits(name) for start in starts[name]}
    return {name for name, own in starts.items() if 2 * len(own & fitting) > len(own) and not alignment.fits(name)}


def _aligned(recording: Recording, turns: list[Turn], language: Language, keep_doubtful: bool) -> Alignment:
    features = spectrogram(recording.blocks(quiet=False))
    heard = language, features, phone_scores(features), recording.seconds or 0
    alignment = align_turns(turns, *heard)
    if turns[0].span and alignment.unheard > MOST_UNHEARD:
        in_order = [turn._replace(span=None) for turn in sorted(turns, key=lambda turn: turn.span or ())]
        if (other := align_turns(in_order, *heard)).unheard < alignment.unheard / 2 and other.fits():
            logger.warning("%s: the time stamps do not fit the speech, so only their order is used", recording)
            turns, alignment = in_order, other
    if not keep_doubtful and (translations := _translations(turns, alignment)):
        logger.warning("%s: leaving out %s, most of which does not fit the speech", recording, examples(translations))
        alignment = align_turns([turn for turn in turns if turn.talker not in translations], *heard)
    unread = f"cannot pronounce {examples(alignment.unpronounced)}; use {option('language')} or {option('lexicon')}"
    if not alignment.fits() and not keep_doubtful:
        misfit = f"most of the transcript does not fit the speech; check its words and {option('language')}"
        misfit += f", name the {option('tier')} that has the speech" * bool(turns[0].span and turns[0].talker)
        raise AaitkError(unread if alignment.unpronounced else f"{misfit}, or add {option('keep_doubtful', True)}")
    if alignment.unpronounced:
        logger.warning("%s: %s", recording, unread)
    if doubts := [each for each in alignment.tiers.get(DOUBT_TIER, []) if each.label]:
        some = ", ".join(f"{start:.1f} to {end:.1f} s ({label[:40]})" for start, end, label in doubts[:NAMED_FAILURES])
        logger.warning("%s: check %s on the tier `%s`: %s", recording, counted(len(doubts), "place"), DOUBT_TIER, some)
    return alignment
