# @package _global_
defaults:
  - override /dataset: pacs
