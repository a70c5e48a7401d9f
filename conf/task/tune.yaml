# @package _global_
defaults:
  - /schema/tune
  - /dataset: cifar10_high
