"""The typed schema of the configs in conf/, and the objects that they describe."""

import dataclasses
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.config_store import ConfigStore
from hydra.errors import InstantiationException, MissingConfigException, OverrideParseException
from hydra.utils import instantiate
from omegaconf import MISSING, DictConfig, OmegaConf, ValidationError
from omegaconf.errors import ConfigAttributeError

from jaxsel.data.catalogue import BUILT, CATALOGUE
from jaxsel.data.collection import Collection
from jaxsel.engine.protocol import Protocol
from jaxsel.errors import InputError, missing_extra, unknown_name
from jaxsel.formats.sources import read
from jaxsel.loader import by_name
from jaxsel.strategies.contract import Strategy
from jaxsel.strategies.model_picker import DEFAULT_GRID
from jaxsel.strategies.registry import STRATEGIES
from jaxsel.tuning.methods import SUBSET_SIZE
from jaxsel.zoo.networks import Network

# A wheel carries conf/ inside the package. In a checkout it lies beside it.
_PACKAGE = Path(__file__).resolve().parent
FOLDER = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


@dataclasses.dataclass
class Dataset:
    name: str = "cifar10_high"
    path: str | None = None  # overrules the name

    def load(self) -> Collection:
        return by_name(self.name) if self.path is None else read(Path(self.path).expanduser())


@dataclasses.dataclass
class Task:
    name: ClassVar[str]  # of its module in jaxsel.tasks, and of its file in conf/task

    seed: int = 0
    devices: int | None = None
    resume: bool = False
    plots: bool = True
    pdf: bool = False  # each figure as a PDF too


@dataclasses.dataclass
class OnPools(Task):
    """What the tasks share that simulate labelling. `Protocol` explains most of the keys."""

    realisations: int = Protocol.realisations
    pool_size: int | None = None
    budget: int | None = None
    metric: str = Protocol.metric
    positive: str | None = None
    costs: str | None = None  # the path of a table
    prices: str | None = None  # the path of a table
    batch: int = Protocol.batch
    people: int = Protocol.people
    confidence: float = Protocol.confidence
    tolerance: float = Protocol.tolerance
    scope: str = Protocol.scope
    confirm: bool = Protocol.confirm
    own_stop: bool = Protocol.own_stop
    trace: bool = Protocol.trace
    early_stop: bool = Protocol.early_stop
    success_level: float = Protocol.success_level
    regret_horizon: int = Protocol.regret_horizon
    reference: str | None = Protocol.reference
    chunk_size: int | None = None

    def protocol(self, collection: Collection) -> Protocol:
        shared = {field.name: getattr(self, field.name) for field in dataclasses.fields(Protocol)}
        return Protocol.of(collection, **shared)


@dataclasses.dataclass
class OnCollection(OnPools):
    dataset: Dataset = dataclasses.field(default_factory=Dataset)
    # One run on several machines.
    processes: int = 1
    coordinator: str | None = None
    process_id: int | None = None


@dataclasses.dataclass
class Comparing(OnPools):
    strategies: dict[str, Any] = dataclasses.field(default_factory=dict)
    # A number or a list, which OmegaConf has no type for.
    epsilon: Any = dataclasses.field(default_factory=lambda: list(DEFAULT_GRID))
    tuning_pools: int = 0  # other pools, on which each grid is narrowed to its best variant

    def build_strategies(self) -> list[Strategy]:
        return [_build_strategy(name, node, self.epsilon) for name, node in self.strategies.items()]


@dataclasses.dataclass
class Simulate(Comparing, OnCollection):
    """Compares strategies."""

    name = "simulate"


@dataclasses.dataclass
class Tune(OnCollection):
    """Chooses Model Picker's ε."""

    name = "tune"

    tuning: str = "majority"
    epsilon: Any = None  # a grid to search in place of the thesis's
    subset_size: int = SUBSET_SIZE


@dataclasses.dataclass
class TabularBenchmark:
    path: str | None = None  # without one, NATS-Bench
    group: str = "group"
    score: str = "score"
    factors: list[str] = dataclasses.field(default_factory=list)
    weight: str | None = None


@dataclasses.dataclass
class Samplers(Task):
    """Measures how far the samplers of trials mislead."""

    name = "samplers"

    table: TabularBenchmark = dataclasses.field(default_factory=TabularBenchmark)
    samplers: list[str] = MISSING
    trials: list[int] = MISSING
    repetitions: int = 100


@dataclasses.dataclass
class ImageSet:
    path: str | None = None  # an .npz of images and labels; without one, scikit-learn's digits
    classes: list[str] = dataclasses.field(default_factory=list)  # the only ones to use


@dataclasses.dataclass
class NetworkSize:
    width: int = 8
    blocks: list[int] = dataclasses.field(default_factory=lambda: [1, 1])
    bottleneck: bool = False

    def build(self, architecture: str, num_classes: int) -> Network:
        sizes: dict[str, Any] = vars(self) | {"blocks": tuple(self.blocks)}
        return Network(architecture=architecture, num_classes=num_classes, **sizes)


@dataclasses.dataclass
class Training(Task):
    images: ImageSet = dataclasses.field(default_factory=ImageSet)
    network: NetworkSize = dataclasses.field(default_factory=NetworkSize)
    epochs: int = 10


@dataclasses.dataclass
class Shift(Comparing, Training):
    """Trains models under distribution shift, and compares strategies on them."""

    name = "shift"

    mixtures: int = 10
    epochs: int = 30


@dataclasses.dataclass
class Bias(Training):
    """Tunes a network at random and by TPE."""

    name = "bias"

    trials: int = 60
    repetitions: int = 5  # seeds


def _build_strategy(name: str, node: Any, epsilon: Any) -> Strategy:
    if isinstance(node, dict) and "strategy" in node and "_target_" not in node:
        node = _as_built_in(name, node, epsilon)
    try:
        strategy = instantiate(node, _convert_="all")
    except InstantiationException as error:
        reason = error.__cause__ if isinstance(error.__cause__, InputError) else error
        raise InputError(f"strategies.{name}: {reason}") from error
    if not isinstance(strategy, Strategy):
        raise InputError(f"strategies.{name} needs a _target_ that returns a jaxsel.Strategy.")
    return dataclasses.replace(strategy, name=name)


def _as_built_in(name: str, node: dict[str, Any], epsilon: Any) -> dict[str, Any]:
    """Fills in `{strategy: qdd, beta: 0.1}` from that strategy's file in conf/."""
    arguments = dict(node)
    kind = str(arguments.pop("strategy"))
    if kind not in STRATEGIES:
        raise unknown_name(f"strategies.{name}.strategy", kind, STRATEGIES)
    usual: Any = OmegaConf.load(FOLDER / "strategies" / f"{kind}.yaml")
    usual.epsilon = epsilon
    return dict(usual[kind]) | arguments


def register() -> None:
    """Makes the schema and the catalogue known to Hydra."""
    store = ConfigStore.instance()
    for task in (Simulate, Tune, Samplers, Shift, Bias):
        store.store(group="schema", name=task.name, node=task, package="_global_")
    for name in (*CATALOGUE, *BUILT):
        store.store(group="dataset", name=name, node=Dataset(name))


def typed(settings: DictConfig) -> Any:
    """The settings as the dataclass of their task."""
    task: Any = OmegaConf.to_object(settings)
    known = [field.name for field in dataclasses.fields(task)]
    if strays := [str(key) for key in settings if key not in known]:  # added with a +
        raise unknown_name("key", strays[0], known)
    return task


def explain(error: Exception) -> str:
    """An error in a few lines. Hydra's own add search paths, or leave the cause in the chain."""
    if isinstance(error, MissingConfigException) and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        if group == "hydra/launcher" and name.startswith(("joblib", "submitit")):
            return str(missing_extra(f"The launcher {name}", "sweep"))
        known = error.options or sorted(file.stem for file in (FOLDER / group).glob("*.yaml"))
        return str(unknown_name(group or "config", name, known))
    if isinstance(error, OverrideParseException):
        return f"Could not read {error.override}. Put odd characters in quotes: \"key='a (b)'\""
    if isinstance(error.__cause__, ValidationError):
        return f"{error}: {str(error.__cause__).splitlines()[0]}"
    if isinstance(error.__cause__, ConfigAttributeError):
        return f"There is no key {error.__cause__.full_key!r}. --help lists the keys."
    return str(error)
