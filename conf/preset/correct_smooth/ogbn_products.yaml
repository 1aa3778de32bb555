# @package _global_
preset:
  source: the C&S authors' recipe; ALS values inferred from the MLP's in Table 6
  als:
    exponential_rate: -0.01
    initial: 0.08
    kl_weight: 0.01
    residual: 0.1
    steps: 10
