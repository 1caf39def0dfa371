# run.sh --sweep table; add --split loso for unseen speakers.
title: The main systems
tables:
  - title: From audio alone
    rows:
      - {conf: best}
      - {conf: fast}
      - {conf: light}
      - {conf: linear_probe}
      - {conf: tcn256}
      - {conf: hier_rnn_rnn}
