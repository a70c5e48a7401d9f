"""Simulated collections, for when the real predictions are not at hand.

Each model gets a random Gaussian skill on each item, and is right where its skill is highest, on as
many items as its accuracy asks for. Part of that skill is the item's ease, which all models share,
and part is shared by the better models alone. A model that is wrong picks one of the item's
distractors, usually the first.

Among real models, the good ones just behind the best tend to err together: on the same hard items,
and with the same wrong class. They then agree more with the majority than the best model does, so
the votes don't give it away. `herding` makes the simulated ones do the same.
"""

import dataclasses

import numpy as np

from jaxsel.data.collection import Collection

_EMBEDDING_WIDTH = 16


@dataclasses.dataclass(frozen=True)
class Recipe:
    """What a simulated collection is made from."""

    num_items: int
    num_models: int
    num_classes: int
    quantiles: tuple[float, ...]  # of the accuracies: the worst, and the three quartiles
    best: tuple[float, ...]  # the highest accuracies, from the top down
    ease: float  # the share of skill that all models have in common: sets the disagreement
    lure: float  # the share of errors on the first distractor: sets the majority's accuracy
    kinship: float  # how much more the better models have in common: sets how hard it is
    num_patterns: int | None = None  # distinct items, if items repeat
    first_class_share: float | None = None  # if the classes are not balanced
    seed: int = 0
    herding: float = 0.0  # how far good models share errors: sets how often votes miss the best

    @property
    def accuracies(self) -> np.ndarray:
        """[K] From the worst model up."""
        last = self.num_models - 1
        ranks = [quarter * last / 4 for quarter in range(len(self.quantiles))]
        ranks += range(self.num_models - len(self.best), self.num_models)
        return np.interp(range(self.num_models), ranks, [*self.quantiles, *self.best[::-1]])


def generate(name: str, recipe: Recipe) -> Collection:
    """The same recipe always gives the same collection."""
    random = np.random.RandomState(recipe.seed)  # unlike Generator, fixed across NumPy versions
    num_distinct = recipe.num_patterns or recipe.num_items
    pattern = np.arange(recipe.num_items)
    if recipe.num_patterns:
        popularity = 1 / np.arange(5, 5 + num_distinct)
        pattern = random.choice(num_distinct, recipe.num_items, p=popularity / popularity.sum())

    shares = np.ones(recipe.num_classes) / recipe.num_classes
    if recipe.first_class_share:
        shares[:] = (1 - recipe.first_class_share) / (recipe.num_classes - 1)
        shares[0] = recipe.first_class_share
    labels = random.choice(recipe.num_classes, num_distinct, p=shares)
    ease, family_skill = random.standard_normal((2, num_distinct))
    first_distractor = random.randint(recipe.num_classes - 1, size=num_distinct)

    accuracies, truth = recipe.accuracies, labels[pattern].astype(np.int16)
    median = np.median(accuracies)
    leads = ((accuracies - median) / (accuracies[-1] - median)).clip(min=0)
    by_model = np.tile(truth, (recipe.num_models, 1))
    for predicted, accuracy, lead in zip(by_model, accuracies, leads, strict=True):
        kinship = recipe.kinship * lead
        herding = recipe.herding * 4 * lead * (1 - lead)  # most halfway from the median to the best
        own_skill = _blend(family_skill, random.standard_normal(num_distinct), kinship)
        skill = _blend(ease, own_skill, recipe.ease + herding * (1 - recipe.ease))[pattern]
        wrong = np.flatnonzero(skill < np.quantile(skill, 1 - accuracy))
        draws = random.random_sample(num_distinct)[pattern[wrong]]
        ranks = _distractor_ranks(draws, recipe.lure + herding * (1 - recipe.lure))
        distractor = (first_distractor[pattern[wrong]] + ranks) % (recipe.num_classes - 1)
        predicted[wrong] = (truth[wrong] + 1 + distractor) % recipe.num_classes

    centres = random.standard_normal((recipe.num_classes, _EMBEDDING_WIDTH))
    blur = random.standard_normal((num_distinct, _EMBEDDING_WIDTH)) * np.exp(-ease / 3)[:, None]
    return Collection(
        name=name,
        source="simulated",
        predictions=np.ascontiguousarray(by_model[random.permutation(recipe.num_models)].T),
        labels=truth,
        model_names=tuple(f"simulated_{index}" for index in range(recipe.num_models)),
        class_names=tuple(map(str, range(recipe.num_classes))),
        embeddings=(centres[labels] + blur)[pattern].astype(np.float32),
    )


def _blend(shared: np.ndarray, own: np.ndarray, share: float) -> np.ndarray:
    return np.sqrt(share) * shared + np.sqrt(1 - share) * own


def _distractor_ranks(draws: np.ndarray, lure: float) -> np.ndarray:
    """From uniform draws: 0 for a share `lure`, and otherwise 1, 2, … in a geometric tail."""
    return np.ceil(2 * np.log((1 - lure) / (1 - draws))).clip(min=0).astype(int)
