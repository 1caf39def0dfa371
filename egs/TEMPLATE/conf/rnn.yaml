# Xie et al. 2016: three dense layers, then two one-way LSTM layers with recurrent projection.
base: dnn.yaml
network: {type: lstm, dense_layers: 3, layers: 2, cells: 128, projection: 64}
