# run.sh --sweep table --split loso
title: The main systems
seen_speakers_too: true
tables:
  - title: From audio alone
    rows:
      - {conf: best}
      - {conf: fast}
      - {conf: light}
      - {conf: streaming}
      - {conf: linear_probe}
      - {conf: tcn256}
      - {conf: hier_rnn_rnn}
