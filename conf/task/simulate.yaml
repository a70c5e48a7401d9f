# @package _global_
defaults:
  - /schema/simulate
  - /dataset: cifar10_high
  - /strategies: [model_picker, random, uniform]
