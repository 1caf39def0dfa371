# One TCN of fast, which the ablation varies.
base: fast.yaml
ensemble: 1
