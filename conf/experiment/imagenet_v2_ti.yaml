# @package _global_
defaults:
  - override /dataset: imagenet_v2_ti
