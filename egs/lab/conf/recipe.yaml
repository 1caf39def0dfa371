targets:
  cutoff_hz: 20  # the papers' 10 Hz blunts fast movements of the tongue tip
