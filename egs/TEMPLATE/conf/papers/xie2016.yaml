# run.sh --sweep papers/xie2016
title: The tables of Xie, Liu and Wang 2016
note: >
  The published figures, RMSE in mm / PCC, are the paper's, on its own corpus of 2.9 hours, and were not measured with
  this toolkit.
tables:
  - title: "Table 1: networks with and without phone information"
    rows:
      - {conf: dnn, against: dnn_phone, published: [2.711, 0.684]}
      - {conf: dnn_mdn, against: dnn_phone, published: [2.688, 0.743]}
      - {conf: dnn_phone, against: dnn_phone, published: [2.633, 0.700]}
      - {conf: dnn_mtl, against: dnn_phone, published: [2.717, 0.676]}
      - {conf: hier_dnn_dnn_noinit, against: dnn_phone, published: [2.689, 0.702]}
      - {conf: hier_dnn_rnn_noinit, against: dnn_phone, published: [2.623, 0.727]}
      - {conf: hier_dnn_dnn, against: dnn_phone, published: [2.669, 0.692]}
      - {conf: hier_dnn_rnn, against: dnn_phone, published: [2.588, 0.724]}
      - {conf: rnn, against: rnn_phone, published: [2.493, 0.752]}
      - {conf: rnn_mdn, against: rnn_phone, published: [2.460, 0.765]}
      - {conf: rnn_phone, against: rnn_phone, published: [2.449, 0.759]}
      - {conf: rnn_mtl, against: rnn_phone, published: [2.492, 0.751]}
      - {conf: hier_rnn_rnn_noinit, against: rnn_phone, published: [2.437, 0.760]}
      - {conf: hier_rnn_rnn, against: rnn_phone, published: [2.411, 0.768]}
  - title: "Table 2: tandem GVP-HMMs"
    rows:
      - {conf: gvp_dnn, against: gvp_dnn, published: [2.594, 0.753]}
      - {conf: gvp_hier_dnn, against: gvp_dnn, published: [2.553, 0.763]}
      - {conf: gvp_rnn, against: gvp_rnn, published: [2.422, 0.760]}
      - {conf: gvp_hier_rnn, against: gvp_rnn, published: [2.378, 0.768]}
  - title: The HMM of order 0 (not in the paper)
    rows:
      - {conf: gvp_rnn}
      - {conf: hmm}
  - title: A CTC classifier in place of the frame classifier (not in the paper)
    rows:
      - {conf: hier_rnn_rnn}
      - {conf: hier_rnn_ctc}
      - {conf: rnn}
figure:
  title: "Figure 5: the jaw and the lower lip, with phones"
  confs: [rnn, hier_rnn_rnn, gvp_rnn, gvp_hier_rnn]
  channels: [LI_y, LL_y]
