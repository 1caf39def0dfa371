# The plain HMM: gvp_rnn with polynomials of order 0, which ignore the network.
base: gvp_rnn.yaml
gvp: {max_order: 0}
