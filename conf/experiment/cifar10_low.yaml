# @package _global_
defaults:
  - override /dataset: cifar10_low
