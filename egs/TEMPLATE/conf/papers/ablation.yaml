# run.sh --sweep papers/ablation --test-sets ""
title: What each part of fast is worth
tables:
  - title: One change at a time
    rows:
      - {conf: papers/single}
      - {conf: papers/single, set: "encoder.layers=[2, 3]"}
      - {conf: papers/single, set: network.stride=1}
      - {conf: papers/single, set: network.speaker_input=false}
      - {conf: papers/single, set: network.offset_reach=0}
      - {conf: papers/single, set: network.input_dropout=0}
      - {conf: papers/single, set: "augment=[]"}
      - {conf: papers/single, set: loss.phone_weight=0.03}
      - {conf: fast, set: second_network=null}
      - {conf: fast}
