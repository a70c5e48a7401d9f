# @package _global_
defaults:
  - override /dataset: imagenet_pytorch
