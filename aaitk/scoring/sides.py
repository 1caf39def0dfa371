"""The two sides of a score: predictions or audio, and EMA, which may be a known corpus's own files."""

import logging
import re
from collections import Counter
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from aaitk.corpora.catalogue import corpus_module, corpus_names
from aaitk.data.recording_set import Given, NoRecordings, RecordingSet
from aaitk.data.visit import join_visits
from aaitk.ema.reading import read_ema
from aaitk.errors import counted
from aaitk.io.origin import MEASURED
from aaitk.trajectories import Trajectories

logger = logging.getLogger(__name__)


def tracks_in(source: Given, **options: Any) -> RecordingSet | None:
    """None, in a folder or a data directory of audio alone. `options` are those of a RecordingSet."""
    try:
        recordings = RecordingSet(source, "trajectories", **options)
    except NoRecordings:
        return None
    by_corpus = Counter[str]()
    for each in recordings:
        each.fault = ""  # one whose talker is unknown can still be scored
        file = each.trajectory_file
        for corpus, pattern in _file_names() if file else ():
            if file and (match := pattern.fullmatch(file.name)):
                each.talker, each.name = each.talker or match[1], f"{match[1]}-{file.stem}"
                if hasattr(corpus, "LAYOUT") and each.origin.kind == "unknown" and not recordings.reader:
                    each.read = partial(_read, file, corpus)
                by_corpus[corpus.CORPUS.name] += 1
    for name, count in by_corpus.items():
        logger.info("Taking %s for the corpus %s, by name", counted(count, "file"), name)
    join_visits(recordings, recordings.reader)
    return recordings


def _read(file: Path, corpus: ModuleType) -> Trajectories:
    return replace(read_ema(file, corpus.LAYOUT), origin=MEASURED)


@cache
def _file_names() -> list[tuple[ModuleType, re.Pattern[str]]]:
    """Of the corpora whose files' own names begin with the speaker."""
    names = []
    for corpus in map(corpus_module, corpus_names()):
        folders, _, name = getattr(corpus, "RECORDINGS", "").rpartition("/")
        if "(" in name and not set(folders) & set("(["):
            names.append((corpus, re.compile(name)))
    return names
