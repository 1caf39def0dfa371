targets:
  sensors: [UL, LL, TD, TB, TT]
  cutoff_hz: 10
  trim_silence: false
