# run.sh --sweep papers/ablation --test-sets ""
title: What each part of fast is worth
tables:
  - title: One change at a time
    rows:
      - {conf: fast}
      - {conf: fast, set: network.speaker_input=false}
      - {conf: fast, set: network.offset_reach=0}
      - {conf: fast, set: network.input_dropout=0}
      - {conf: fast, set: "augment=[]"}
      - {conf: fast, set: loss.phone_weight=0.03}
      - {conf: fast, set: ensemble=3}
