"""Networks and losses.

An `Inverter` is any pretrained encoder (`encoders`), then one `Network` or several. A network is its inputs, one
architecture (`cores`) and its `outputs`. All take packed batches (`layout`). `linear` and `winograd`
make them quicker on a CPU, and change results by rounding error only.
"""
