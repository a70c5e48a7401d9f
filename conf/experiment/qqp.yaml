# @package _global_
defaults:
  - override /dataset: qqp
