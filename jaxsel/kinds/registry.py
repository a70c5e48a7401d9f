"""The metrics, by name."""

from jaxsel.core.metric import Metric
from jaxsel.kinds.classes import accuracy, binary, class_averages, losses
from jaxsel.kinds.grades import metric
from jaxsel.kinds.numbers import metrics

METRICS: dict[str, type[Metric]] = {
    "accuracy": accuracy.Accuracy,
    "balanced_accuracy": class_averages.BalancedAccuracy,
    "macro_f1": class_averages.MacroF1,
    "f1": binary.F1,
    "roc_auc": binary.RocAuc,
    "cost": losses.Cost,
    "log_loss": losses.LogLoss,
    "mae": metrics.MeanAbsoluteError,
    "rmse": metrics.RootMeanSquaredError,
    "grade": metric.MeanGrade,
}
