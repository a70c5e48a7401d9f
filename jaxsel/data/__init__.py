"""Collections of predictions: what they hold, and where they come from.

Axis letters, used throughout the package:

    N items    K models    C classes    G vote groups
    R realisations    V variants of a strategy    B labels in the budget
"""
