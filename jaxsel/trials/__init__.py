"""Evaluation on a trial budget (Fostiropoulos, Brown and Itti, 2023). See docs/methods/trials.md.

Axes: M rows of a benchmark, F factors, L levels of a factor, G groups, T trials, R repetitions.
"""
