# Whichever of these the corpus has: 10 channels in STEM-E2VA, 12 in SAIT-EMA, 13 in a corpus like Xie et al.'s.
targets:
  sensors: [UL, LL, TD, TB, TT, LI]
  lateral: [RC]  # the right corner of the mouth
  cutoff_hz: 10
  trim_silence: false
