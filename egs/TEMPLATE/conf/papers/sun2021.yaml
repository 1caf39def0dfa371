# run.sh --sweep papers/sun2021
title: The tables of Sun, Huang, Wang and Zhang 2021
note: >
  The last two columns give RMSE in mm / PCC. The published figures are the paper's, on IEEE-EMA with an unseen
  speaker, and were not measured with this toolkit.
paper_protocol: true
tables:
  - title: "Table 1: the BLSTM and three TCNs"
    rows:
      - {conf: blstm, published: [1.44, 0.770]}
      - {conf: tcn128, published: [1.30, 0.801]}
      - {conf: tcn256, published: [1.18, 0.845]}
      - {conf: tcn512, published: [1.09, 0.873]}
  - title: "Table 2 and Figure 6: the weight of RMSE in the loss"
    rows:
      - {conf: tcn256, set: loss.rmse_weight=0.5, published: [1.180, 0.845]}
      - {conf: tcn256, set: loss.rmse_weight=0, published: [15.72, 0.82]}
      - {conf: tcn256, set: loss.rmse_weight=0.1, published: [1.276, 0.812]}
      - {conf: tcn256, set: loss.rmse_weight=0.2, published: [1.238, 0.829]}
      - {conf: tcn256, set: loss.rmse_weight=0.3, published: [1.241, 0.825]}
      - {conf: tcn256, set: loss.rmse_weight=0.4, published: [1.219, 0.838]}
      - {conf: tcn256, set: loss.rmse_weight=0.6, published: [1.200, 0.836]}
      - {conf: tcn256, set: loss.rmse_weight=0.7, published: [1.220, 0.820]}
      - {conf: tcn256, set: loss.rmse_weight=0.8, published: [1.285, 0.812]}
      - {conf: tcn256, set: loss.rmse_weight=0.9, published: [1.275, 0.812]}
      - {conf: tcn256, set: loss.rmse_weight=1, published: [1.280, 0.811]}
  - title: VTLN on and off (not in the paper)
    rows:
      - {conf: tcn256}
      - {conf: tcn256, set: features.vtln=false}
figure:
  title: "Figure 5: the tongue tip"
  confs: [tcn256]
  channels: [TT_x, TT_y]
