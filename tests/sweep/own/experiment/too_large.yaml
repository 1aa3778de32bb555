# @package _global_
experiment:
  name: too_large
  oom_is_result: true
  report:
    title: A method that does not fit
    view: by_dataset
    reliability: false
  grids:
    - {dataset: [tiny], backbone: [mlp], regularizer: [plain], backbone.hidden: [100000000]}
    - {dataset: [tiny], backbone: [scripted], regularizer: [plain]}
