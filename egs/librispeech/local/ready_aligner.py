"""Copy stage 3's aligner without the pronunciations that were guessed for this corpus's transcripts.

python ready_aligner.py exp/align/HASH/aligner.safetensors aligner.safetensors
"""

import sys
from dataclasses import replace
from pathlib import Path

from aaitk.align.aligner import Aligner
from aaitk.align.lexicon import Lexicon

if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    replace(Aligner.load(source), lexicon=Lexicon("english")).save(target)
