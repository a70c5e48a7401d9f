# @package _global_
defaults:
  - /schema/bias
