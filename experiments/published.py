"""The figures of Kasper, "Label-efficient model selection for pretrained classifiers" (2024)."""

from typing import NamedTuple


class Published(NamedTuple):
    """One collection's rows in the thesis's tables. Shares are in percent."""

    worst: float  # Table 4.1, to `disagreeing`
    best: float
    kappa: float
    disagreeing: float
    epsilon: float  # Table 4.2
    oracle_accuracy: tuple[float, ...]  # Table 4.3, by ORACLES
    oracle_finds_best: tuple[float, ...]  # Table 4.4, by ORACLES
    oracle_epsilon: tuple[float, ...]  # Table 4.5, by TUNING_ORACLES
    labels_to_90: tuple[int, ...]  # Table 4.6, by STRATEGIES


ORACLES = (
    "majority", "distribution", "majority_random", "distribution_random",
    "majority_weighted", "distribution_weighted", "majority_ordered", "distribution_ordered",
)  # fmt: skip
TUNING_ORACLES = ("majority", "distribution", "majority_ordered", "distribution_ordered")
STRATEGIES = (
    "random", "model_picker", "amc", "qbc_least_confidence", "qbc_entropy", "qbc_margin", "galaxy"
)  # fmt: skip

# fmt: off
THESIS = {
    "domain_drift": Published(
        25, 61, 0.1168, 100.0, 0.34,
        (56.9, 39.9, 59.0, 43.0, 59.2, 43.1, 58.7, 43.9),
        (0.0, 0.2, 0.0, 0.9, 0.0, 0.9, 0.0, 0.0),
        (0.43, 0.47, 0.46, 0.49), (256, 447, 653, 755, 886, 680, 850),
    ),
    "cifar10_low": Published(
        41, 69, 0.4231, 99.26, 0.47,
        (77.0, 57.5, 78.2, 59.7, 78.6, 60.3, 80.0, 61.5),
        (14.6, 7.9, 16.8, 9.3, 17.7, 10.9, 20.5, 14.1),
        (0.47, 0.45, 0.46, 0.47), (917, 630, 847, 854, 825, 866, 952),
    ),
    "cifar10_high": Published(
        55, 92, 0.6028, 95.87, 0.46,
        (90.0, 74.7, 90.5, 76.0, 90.9, 76.7, 92.3, 78.2),
        (2.5, 6.4, 5.2, 8.1, 6.4, 14.7, 17.9, 26.8),
        (0.45, 0.41, 0.45, 0.4), (797, 163, 379, 375, 468, 373, 663),
    ),
    "imagenet": Published(
        37, 84, 0.6209, 85.75, 0.4,
        (80.3, 67.4, 81.4, 69.3, 82.0, 70.1, 83.3, 71.6),
        (5.6, 4.7, 8.1, 9.5, 10.3, 10.9, 15.4, 19.7),
        (0.35, 0.39, 0.35, 0.39), (820, 190, 596, 597, 600, 600, 814),
    ),
    "imagenet_v2_mf": Published(
        43, 81, 0.6712, 77.8, 0.44,
        (74.5, 67.0, 76.1, 69.1, 76.9, 70.1, 78.2, 71.4),
        (0.0, 0.0, 0.0, 0.1, 0.0, 0.1, 0.1, 2.1),
        (0.43, 0.43, 0.41, 0.45), (732, 162, 522, 532, 547, 484, 739),
    ),
    "imagenet_v2_t07": Published(
        51, 86, 0.7288, 71.61, 0.42,
        (82.1, 75.1, 83.3, 76.8, 84.0, 77.7, 84.9, 79.0),
        (0.0, 0.0, 0.0, 0.1, 0.0, 0.9, 0.2, 4.8),
        (0.43, 0.43, 0.43, 0.43), (533, 116, 397, 421, 288, 406, 656),
    ),
    "imagenet_pytorch": Published(
        55, 87, 0.7468, 67.15, 0.43,
        (83.2, 77.1, 84.4, 78.7, 85.3, 79.8, 86.8, 81.4),
        (0.0, 0.2, 0.0, 0.4, 0.2, 1.5, 1.2, 5.4),
        (0.43, 0.43, 0.41, 0.39), (636, 109, 425, 425, 424, 374, 631),
    ),
    "pacs": Published(
        73, 94, 0.7631, 52.64, 0.42,
        (93.4, 87.2, 94.0, 88.4, 94.4, 88.9, 95.5, 90.2),
        (24.4, 18.8, 31.2, 26.0, 36.3, 29.1, 47.5, 43.1),
        (0.43, 0.42, 0.46, 0.39), (488, 126, 418, 360, 382, 386, 467),
    ),
    "imagenet_v2_ti": Published(
        58, 89, 0.7678, 65.88, 0.4,
        (85.7, 79.8, 86.7, 81.3, 87.5, 82.2, 88.4, 83.5),
        (0.0, 0.0, 0.0, 0.6, 0.2, 1.7, 2.4, 10.0),
        (0.41, 0.41, 0.43, 0.39), (462, 104, 344, 346, 359, 398, 489),
    ),
    "emotion": Published(
        88, 92, 0.7807, 16.37, 0.42,
        (91.9, 90.8, 93.5, 92.7, 93.6, 92.9, 94.3, 93.4),
        (6.7, 16.6, 14.4, 31.2, 17.9, 33.3, 36.1, 44.6),
        (0.45, 0.46, 0.44, 0.41), (131, 73, 123, 146, 144, 146, 141),
    ),
}
# fmt: on

# Table 4.10: the three highest values of each belief, and the gains under it.
BELIEFS = {
    "uniform": (0.0125, 0.0125, 0.0125),
    "threshold": (0.07, 0.33, 0.37),
    "confident": (0.05, 0.49, 0.28),
    "extreme": (0.02, 0.77, 0.12),
}
GAINS = {
    ("agree", (3, 2, 1)): (0.00071, 0.00496, 0.00254, -0.00335),
    ("agree", (2, 1, 1)): (0.0007, -0.0009, -0.00273, -0.00414),
    ("agree", (2, 2, 1)): (0.0007, 0.00423, 0.00217, -0.00294),
    ("agree", (1, 1, 1)): (0.00067, -0.00173, -0.00293, -0.00363),
    ("random", (3, 2, 1)): (0.01106, 0.00312, 0.00124, -0.00363),
    ("random", (2, 1, 1)): (0.0111, -0.00258, -0.00388, -0.00428),
    ("random", (2, 2, 1)): (0.01094, 0.00217, 0.00086, -0.00318),
    ("random", (1, 1, 1)): (0.01098, -0.00343, -0.00414, -0.00381),
}
