"""Simulated stand-ins for the thesis's ten collections.

Sizes and accuracies are those of the real ones. Ease, lure, kinship and herding are fitted to the
thesis's figures by scripts/fit_stand_ins.py, so agreeing with them reproduces nothing.
"""

from jaxsel.data.simulated import Recipe

# fmt: off
STAND_INS = {
    "cifar10_high": Recipe(
        10_000, 80, 10, (0.55, 0.662, 0.752, 0.839), (0.9185, 0.9143, 0.9051, 0.8886, 0.8862),
        ease=0.415, lure=0.54, kinship=0.5, herding=0.453,
    ),
    "cifar10_low": Recipe(
        10_000, 80, 10, (0.41, 0.521, 0.605, 0.634), (0.6918, 0.6831, 0.6815, 0.6684, 0.6629),
        ease=0.395, lure=0.536, kinship=0.2, herding=0.127,
    ),
    "imagenet": Recipe(
        50_000, 102, 1000, (0.37, 0.59, 0.68, 0.77), (0.8444, 0.8444, 0.8406, 0.8406, 0.8347),
        ease=0.817, lure=0.404, kinship=0.85, herding=0.055,
    ),
    "imagenet_pytorch": Recipe(
        50_000, 114, 1000, (0.55, 0.74, 0.783, 0.815), (0.8698, 0.8667, 0.8652, 0.8535, 0.8454),
        ease=0.873, lure=0.522, kinship=0.9, herding=0.179,
    ),
    "imagenet_v2_mf": Recipe(
        10_000, 114, 1000, (0.43, 0.621, 0.677, 0.724), (0.8106, 0.8039, 0.8036, 0.7824, 0.7749),
        ease=0.873, lure=0.514, kinship=0.9, herding=0.09,
    ),
    "imagenet_v2_t07": Recipe(
        10_000, 114, 1000, (0.51, 0.713, 0.762, 0.799), (0.8666, 0.8588, 0.8567, 0.8458, 0.8375),
        ease=0.865, lure=0.51, kinship=0.9, herding=0.144,
    ),
    "imagenet_v2_ti": Recipe(
        10_000, 114, 1000, (0.58, 0.767, 0.807, 0.838), (0.8901, 0.8824, 0.8816, 0.8725, 0.8683),
        ease=0.859, lure=0.52, kinship=0.9, herding=0.171,
    ),
    "pacs": Recipe(
        9991, 30, 7, (0.7303, 0.8492, 0.8751, 0.9009), (0.9426, 0.9382, 0.9358, 0.9287, 0.9286),
        ease=0.716, lure=0.597, kinship=0.05, herding=0.22,
    ),
    "emotion": Recipe(
        5509, 8, 4, (), (0.923, 0.9221, 0.9163, 0.9096, 0.9029, 0.9022, 0.9016, 0.8885),
        ease=0.871, lure=0.989, kinship=0.0, herding=0.774, first_class_share=0.85,
    ),
    "domain_drift": Recipe(
        3600, 9, 6, (), (0.6056, 0.5431, 0.4858, 0.4669, 0.3447, 0.3317, 0.3119, 0.2544, 0.2536),
        ease=0.02, lure=0.623, kinship=0.0, herding=0.3, num_patterns=297, seed=2,
    ),
}
# fmt: on
