# One TCN of fast, which the ablation varies.
base: fast.yaml
guide: null
ensemble: 1
