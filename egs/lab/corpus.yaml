# Your recordings. Edit the first four settings, then run ./run.sh --stop-stage 1 and read the quality check.
# docs/corpora.md explains every key.

# Each speaker's folder, inside the corpus folder; "." is the corpus folder itself.
speakers:
  S1: .

# The EMA files in each such folder, in quotes. The * is a recording's name; its audio is the .wav of that name.
ema: "*.pos"

# The channel of each sensor, from 1: tongue tip, blade and dorsum (TT, TB, TD), lips (UL, LL), lower incisor (LI).
# For example {TT: 7, TB: 6, TD: 5, UL: 8, LL: 9, LI: 4}. Files that name their sensors need none.
sensors: {}

# done (the files are already corrected for head movement), apply (correct them now), or skip (use them raw).
head_correction:

# The rest only where needed.
# reference: [1, 2, 3]       # for apply: the channels of the sensors on the skull
# bite_plate: {sweep: plate.pos, front: 10, left: 11, right: 12}
# origin: incisors           # for done: the origin is at the upper incisors
# forward: x                 # the file's axes (x, -x, y ...), unit and rate, where its format does not fix them
# up: z
# unit: mm
# rate: 250
# audio: ../wav/*.wav
# audio_channel: 1
# audio_offset_s: 0          # where in the audio the EMA starts
# language: en               # en or zh have a lexicon built in
# transcripts: "*.txt"       # or one table of names and texts, such as text.tsv
# phone_tier: phones         # tiers of the TextGrid beside each .wav: the phones, and
# segment_tier: sentences    # the utterances to cut a long sweep into
# prompt: '^(.+)_rep\d+$'    # without transcripts: the part of a name that says which text was read
