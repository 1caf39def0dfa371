"""The utterances of a lab's own corpus."""

import logging
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from aaitk.align.phone_set import is_silence
from aaitk.audio.reading import duration
from aaitk.config.lab import LabSettings, Visit
from aaitk.corpora.lab.positions import position_reader
from aaitk.corpora.lab.recordings import Recording, calibration_files, find_recordings, read_transcripts
from aaitk.corpora.splits import split_prompts
from aaitk.corpora.utterance import Utterance, cut
from aaitk.data.entries import CorpusInfo
from aaitk.data.labels import read_tier_for
from aaitk.data.validate import examples
from aaitk.dsp.indices import at_most
from aaitk.ema.palate import read_palate
from aaitk.ema.reading import AS_IN_FILE
from aaitk.errors import AaitkError
from aaitk.io.derived import fingerprint
from aaitk.io.interval import Interval

logger = logging.getLogger(__name__)

SHORTEST_SEGMENT = 0.05  # seconds
SWEEPS_UNDER_PALATE = 10  # that a trace is checked against


@dataclass(frozen=True)
class Part:
    """An utterance to be: a whole recording, or one interval of its segment tier."""

    prompt: str
    text: str | None
    span: Interval | None = None


def input_files(settings: LabSettings, folder: Path) -> list[Path]:
    """All that `read` reads. A lab's folder may hold much else, which is free to change."""
    files: list[Path | None] = [folder / "lexicon.txt"]
    for _, _, visit in _visits(settings):
        files += calibration_files(visit, folder / visit.folder)
        for recording in find_recordings(visit, folder / visit.folder):
            files += [recording.ema, recording.audio, recording.textgrid, recording.transcript]
    return list(dict.fromkeys(filter(None, files)))


def read(settings: LabSettings, folder: Path) -> Iterator[Utterance]:
    visits = _visits(settings)
    # Every text must be known before any can be given to a set.
    plans = [_plan(settings.name, visit, folder / visit.folder) for _, _, visit in visits]
    _refuse_shared_sweeps([recording.ema for plan in plans for recording in plan])
    prompts = (part.prompt for plan in plans for parts in plan.values() for part in parts)
    set_of_prompt = split_prompts(prompts, settings.held_out_texts)
    for (person, speaker, visit), plan in zip(visits, plans, strict=True):
        at_incisors = visit.origin == "incisors" or (visit.head_correction == "apply" and bool(visit.bite_plate))
        read_positions = position_reader(visit, folder / visit.folder, next(iter(plan)).ema)
        palate = None
        if visit.palate:
            sweeps = [recording.ema for recording in plan]
            speech = (read_positions(sweeps[place]) for place in at_most(len(sweeps), SWEEPS_UNDER_PALATE))
            layout = AS_IN_FILE if visit.head_correction == "apply" else visit  # whose axes are those of raw files
            trace = folder / visit.folder / visit.palate
            palate = read_palate(trace, speech, layout, visit.palate_sensor, read_positions).points
        for recording, parts in plan.items():
            assert recording.audio
            phones = None
            if recording.textgrid and visit.phone_tier:
                is_cut = bool(visit.segment_tier)
                phones = read_tier_for(recording.audio, recording.textgrid, visit.phone_tier, may_stop_early=is_cut)
            whole = Utterance(
                corpus=CorpusInfo(settings.name, settings.language, settings.synthetic, origin_at_incisors=at_incisors),
                speaker=speaker,
                person=person,
                name=_utterance_name(recording.name),
                prompt="",
                audio=recording.audio,
                audio_channel=visit.audio_channel,
                ema=read_positions(recording.ema),
                text_set="",
                phones=phones,
                palate=palate,
            )
            for number, part in enumerate(parts, 1):
                piece = replace(cut(whole, *part.span[:2]), name=f"{whole.name}_{number:04}") if part.span else whole
                prompt = part.prompt if part.text or visit.prompt else ""  # a file's name proves nothing of its text
                yield replace(piece, prompt=prompt, text=part.text, text_set=set_of_prompt[part.prompt])


def _visits(settings: LabSettings) -> list[tuple[str, str, Visit]]:
    """The person, the visit's name as a speaker, and its settings."""
    return [
        (person, f"{person}_v{number}" if len(visits) > 1 else person, visit)
        for person, visits in settings.speakers.items()
        for number, visit in enumerate(settings.visits(person), 1)
    ]


def _plan(corpus: str, visit: Visit, folder: Path) -> dict[Recording, list[Part]]:
    found = find_recordings(visit, folder)
    recordings = [recording for recording in found if recording.audio]
    if silent := [recording.ema.name for recording in found if not recording.audio]:
        logger.warning("%s: left out for want of audio: %s", folder, examples(silent))
    texts = read_transcripts(visit, recordings)
    if not (texts or visit.prompt or visit.segment_tier):
        logger.warning("%s: with no `transcripts` or `prompt`, one text may be both trained and tested on", folder)
    plan = {}
    for recording in recordings:
        if visit.segment_tier:
            spans = _segments(recording, visit.segment_tier)
            plan[recording] = [Part(f"{corpus}_{_text_id(span.label)}", span.label, span) for span in spans]
        else:
            text = texts.get(recording.name, "").strip()
            plan[recording] = [Part(f"{corpus}_{_prompt(recording, text, visit)}", text)]
    if not any(plan.values()):
        raise AaitkError(f"{folder} gives no utterance; check `ema`, `audio` and any `segment_tier` in the YAML")
    return plan


def _segments(recording: Recording, tier: str) -> list[Interval]:
    assert recording.audio
    if not recording.textgrid:
        raise AaitkError(f"{recording.ema} has no TextGrid to be cut by; add one, or move the sweep away")
    length = duration(recording.audio)
    intervals = read_tier_for(recording.audio, recording.textgrid, tier, may_stop_early=True)
    spans = [span for span in intervals if not is_silence(span.label)]
    for start, end, label in spans:
        if min(end, length) - start < SHORTEST_SEGMENT:
            raise AaitkError(
                f"{recording.textgrid}: {label[:40]!r} at {start:g} s covers under {SHORTEST_SEGMENT} s "
                f"of the {length:.2f} s of audio; mend that interval"
            )
    return [span._replace(end=min(span.end, length)) for span in spans]


def _prompt(recording: Recording, text: str, visit: Visit) -> str:
    if not visit.prompt:
        return _text_id(text or recording.name)
    if match := visit.prompt.search(recording.name):
        return _text_id(match[match.lastindex or 0])
    raise AaitkError(f"{recording.ema}: `prompt` ({visit.prompt.pattern}) does not fit {recording.name!r}; correct it")


def _text_id(text: str) -> str:
    """The same for two texts that differ only in letter case, spacing or punctuation."""
    return fingerprint("".join(filter(_is_spelling, unicodedata.normalize("NFKC", text).casefold())))


def _utterance_name(name: str) -> str:
    composed = unicodedata.normalize("NFC", name)  # macOS may store an accent apart from its letter
    return "".join(symbol if _is_spelling(symbol) or symbol in ".-" else "_" for symbol in composed)


def _is_spelling(symbol: str) -> bool:
    """Marks count: they are the vowels and tones of Hindi or Thai, and the diacritics of the IPA."""
    return symbol.isalnum() or unicodedata.category(symbol).startswith("M")


def _refuse_shared_sweeps(paths: list[Path]) -> None:
    seen = set()
    for path in map(Path.resolve, paths):
        if path in seen:
            raise AaitkError(f"{path} belongs to two speakers or visits; give each its own `folder` or `ema` pattern")
        seen.add(path)
