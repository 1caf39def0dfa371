"""A lab's own corpus, which one YAML file describes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from aaitk.align.phone_set import is_silence
from aaitk.audio.reading import duration
from aaitk.config.ema_layout import EmaLayout
from aaitk.config.lab import LabSettings, Visit
from aaitk.corpora.splits import split_prompts
from aaitk.corpora.utterance import Utterance, cut
from aaitk.data.entries import CorpusInfo
from aaitk.data.recording import Labels, Recording
from aaitk.data.recording_set import RecordingSet
from aaitk.dsp.indices import at_most
from aaitk.ema.head_correction import without_sensors
from aaitk.ema.palate import read_palate
from aaitk.ema.reader import EmaReader
from aaitk.ema.reading import start_at_zero
from aaitk.errors import AaitkError, examples, logger
from aaitk.io.derived import fingerprint
from aaitk.io.interval import Interval
from aaitk.io.text import composed, read_text
from aaitk.trajectories import Trajectories

NAME_THE_TEXTS = r"give `transcripts`, or the part of a name that tells its text, as in prompt: '^(.+)_rep\d+$'"
SHORTEST_SEGMENT = 0.05  # seconds
SWEEPS_UNDER_PALATE = 10  # that a trace is checked against


@dataclass(frozen=True)
class Part:
    """An utterance to be: a whole recording, or one interval of its segment tier."""

    prompt: str
    text: str | None
    span: Interval | None = None


def input_files(settings: LabSettings, top: Path) -> list[Path]:
    """All that `read` reads. A lab's folder may hold much else, which is free to change."""
    files: list[Path | None] = [top / "lexicon.txt"]
    for _, _, visit, folder in _visits(settings, top):
        recordings = _recordings(visit, folder)
        files += [*_calibration_files(visit, folder), *recordings.files()]
        files += [file for each in recordings for file in (*each.beside, each.label_source and each.label_source.file)]
    return list(dict.fromkeys(filter(None, files)))


def read(settings: LabSettings, top: Path) -> Iterator[Utterance]:
    visits = _visits(settings, top)
    # Every text must be known before any can be given to a set.
    plans = [_plan(settings.name, visit, folder) for _, _, visit, folder in visits]
    uses = Counter(Path(recording.source).resolve() for plan in plans for recording in plan)
    if shared := next((path for path, count in uses.items() if count > 1), None):
        raise AaitkError(f"{shared} belongs to two speakers or visits; give each its own `folder` or `ema` pattern")
    prompts = (part.prompt for plan in plans for parts in plan.values() for part in parts)
    set_of_prompt = split_prompts(prompts, settings.held_out_texts)
    for (person, speaker, visit, folder), plan in zip(visits, plans, strict=True):
        at_incisors = visit.origin == "incisors" or (visit.head_correction == "apply" and bool(visit.bite_plate))
        sweeps, reader = [Path(recording.source) for recording in plan], _reader(visit, folder)
        # The first sweep settles any axes that the YAML leaves open and, without a bite plate, the head's pose.
        axes = reader.read(sweeps[0]).axes
        positions = partial(_positions, visit, replace(reader, forward=axes["forward"], up=axes["up"]), sweeps[0])
        palate = None
        if visit.palate:
            speech = (positions(sweeps[place]) for place in at_most(len(sweeps), SWEEPS_UNDER_PALATE))
            palate = read_palate(folder / visit.palate, speech, reader, visit.palate_sensor, sweeps[0]).points
        for (recording, parts), sweep in zip(plan.items(), sweeps, strict=True):
            phones = None
            if recording.has_labels and visit.phone_tier:
                phones = recording.labels(visit.phone_tier, may_stop_early=bool(visit.segment_tier))
            whole = Utterance(
                corpus=CorpusInfo(settings.name, settings.language, settings.synthetic, origin_at_incisors=at_incisors),
                speaker=speaker,
                person=person,
                name="".join(each if _is_spelling(each) or each in ".-" else "_" for each in recording.stem),
                prompt="",
                audio=recording.audio_files[0],
                audio_channel=visit.audio_channel,
                ema=positions(sweep),
                text_set="",
                phones=phones,
                palate=palate,
            )
            for number, part in enumerate(parts, 1):
                piece = replace(cut(whole, *part.span[:2]), name=f"{whole.name}_{number:04}") if part.span else whole
                prompt = part.prompt if part.text or visit.prompt else ""  # a file's name proves nothing of its text
                yield replace(piece, prompt=prompt, text=part.text, text_set=set_of_prompt[part.prompt])


def _visits(settings: LabSettings, top: Path) -> list[tuple[str, str, Visit, Path]]:
    """The person, the visit's name as a speaker, its settings and its folder."""
    return [
        (person, f"{person}_v{number}" if len(visits) > 1 else person, visit, top / visit.folder)
        for person, visits in settings.speakers.items()
        for number, visit in enumerate(settings.visits(person), 1)
    ]


def _recordings(visit: Visit, folder: Path) -> RecordingSet:
    """One for each EMA file in the visit's `folder`."""
    assert visit.ema
    sweeps = _by_pattern(folder, visit.ema, "check the corpus's folder, and `ema` and `speakers`")
    audio_pattern = visit.audio or str(Path(visit.ema).with_suffix(".wav"))
    audio = _by_pattern(folder, audio_pattern, "set `audio` in the YAML")
    if not sweeps.keys() & audio.keys():
        raise AaitkError(f"{folder} has no {audio_pattern} named as one of its {visit.ema}; set `audio` in the YAML")
    grids, texts, table = {}, {}, None
    if visit.phone_tier or visit.segment_tier:
        pattern = visit.textgrid or str(Path(audio_pattern).with_suffix(".TextGrid"))
        grids = _by_pattern(folder, pattern, "correct `textgrid` in the YAML")
    if visit.transcripts and "*" in visit.transcripts:
        texts = _by_pattern(folder, visit.transcripts, "correct `transcripts` in the YAML")
    elif visit.transcripts:
        table = folder / visit.transcripts
    found = []
    for stem, sweep in sweeps.items():
        if sweep not in _calibration_files(visit, folder):
            each = Recording(stem, audio.get(stem, sweep), audio_source=audio.get(stem), trajectory_file=sweep)
            each.label_source = Labels(grids[stem]) if stem in grids else None
            each.beside = [texts[stem]] if stem in texts else []
            found.append(each)
    return RecordingSet(found, transcripts=table)


def _by_pattern(folder: Path, pattern: str, remedy: str) -> dict[str, Path]:
    """Files by what the * stands for; there must be one. The rest of the file's name may be in any letter case."""
    before, _, after = composed(Path(pattern).name).partition("*")
    fitting = re.compile(f"{re.escape(before)}(.+){re.escape(after)}", re.IGNORECASE)
    files = sorted((folder / pattern).parent.glob("[!.]*"))
    if found := {match[1]: file for file in files if (match := fitting.fullmatch(composed(file.name)))}:
        return found
    raise AaitkError(f"{folder} has no file like {pattern}; {remedy}")


def _calibration_files(visit: Visit, folder: Path) -> list[Path]:
    """The bite plate's sweep and the palate's trace, which hold no speech."""
    return [folder / name for name in (visit.bite_plate.sweep if visit.bite_plate else None, visit.palate) if name]


def _reader(visit: Visit, folder: Path) -> EmaReader:
    reader = EmaReader(**visit.model_dump(include=set(EmaLayout.model_fields)))
    if visit.head_correction == "apply":
        reader = replace(reader, reference=visit.reference)
        if plate := visit.bite_plate:
            sweep = folder / plate.sweep
            return replace(reader, bite_plate=sweep, plate_sensors=plate.corners, plate_offset=plate.offset_mm)
    return reader


def _positions(visit: Visit, reader: EmaReader, first_sweep: Path, path: Path) -> Trajectories:
    """On the audio's clock."""
    track = without_sensors(reader.read(path, first_sweep).track, reader.references)
    if not visit.sensors and re.match(r"ch\d+_", track.channels[0], re.IGNORECASE):
        raise AaitkError(f"{path} does not name its sensors; add them to the YAML, as in sensors: {{TT: 7, UL: 8}}")
    return start_at_zero(path, replace(track, start=track.start + visit.audio_offset_s))


def _plan(corpus: str, visit: Visit, folder: Path) -> dict[Recording, list[Part]]:
    found = _recordings(visit, folder)
    recordings = [recording for recording in found if recording.has_audio]
    if silent := [Path(recording.source).name for recording in found if not recording.has_audio]:
        logger.warning("%s: left out for want of audio: %s", folder, examples(silent))
    texts = _texts(visit, folder, recordings)
    if not (texts or visit.prompt or visit.segment_tier):
        logger.warning("%s: one text may be both trained and tested on; in the YAML, %s", folder, NAME_THE_TEXTS)
    plan = {}
    for recording in recordings:
        if visit.segment_tier:
            spans = _segments(recording, visit.segment_tier)
            plan[recording] = [Part(f"{corpus}_{_text_id(span.label)}", span.label, span) for span in spans]
        else:
            text = texts.get(recording.stem, "").strip()
            plan[recording] = [Part(f"{corpus}_{_prompt(recording, text, visit)}", text)]
    if not any(plan.values()):
        raise AaitkError(f"{folder} gives no utterance; check `ema`, `audio` and any `segment_tier` in the YAML")
    return plan


def _texts(visit: Visit, folder: Path, recordings: list[Recording]) -> dict[str, str]:
    """By each recording's stem."""
    said = {each.stem: read_text(each.beside[0]) if each.beside else each.text for each in recordings}
    texts = {stem: text for stem, text in said.items() if text}
    if visit.transcripts and "*" not in visit.transcripts:
        table = folder / visit.transcripts
        if not texts:
            raise AaitkError(f"{table} names none of the recordings; write lines like `{recordings[0].stem} the text`")
        if lacking := len(recordings) - len(texts):
            logger.warning("%s has no text for %d of %d recordings", table, lacking, len(recordings))
    return texts


def _segments(recording: Recording, tier: str) -> list[Interval]:
    if not recording.label_source:
        raise AaitkError(f"{recording} has no TextGrid to be cut by; add one, or move the sweep away")
    length = duration(recording.audio_files[0])
    spans = [span for span in recording.labels(tier, may_stop_early=True) if not is_silence(span.label)]
    for start, end, label in spans:
        if min(end, length) - start < SHORTEST_SEGMENT:
            raise AaitkError(
                f"{recording.label_source.file}: {label[:40]!r} at {start:g} s covers under {SHORTEST_SEGMENT} s "
                f"of the {length:.2f} s of audio; mend that interval"
            )
    return [span._replace(end=min(span.end, length)) for span in spans]


def _prompt(recording: Recording, text: str, visit: Visit) -> str:
    if not visit.prompt:
        return _text_id(text or recording.stem)
    if match := visit.prompt.search(recording.stem):
        return _text_id(match[match.lastindex or 0])
    raise AaitkError(f"{recording}: `prompt` ({visit.prompt.pattern}) does not fit {recording.stem!r}; correct it")


def _text_id(text: str) -> str:
    """The same for two texts that differ only in letter case, spacing or punctuation."""
    return fingerprint("".join(filter(_is_spelling, unicodedata.normalize("NFKC", text).casefold())))


def _is_spelling(symbol: str) -> bool:
    """Marks count: they are the vowels and tones of Hindi or Thai, and the diacritics of the IPA."""
    return symbol.isalnum() or unicodedata.category(symbol).startswith("M")
