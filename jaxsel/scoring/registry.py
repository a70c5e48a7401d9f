"""The metrics, by name."""

from jaxsel.scoring import accuracy, binary, class_averages, grades, losses, regression
from jaxsel.scoring.metric import Metric

METRICS: dict[str, type[Metric]] = {
    "accuracy": accuracy.Accuracy,
    "balanced_accuracy": class_averages.BalancedAccuracy,
    "macro_f1": class_averages.MacroF1,
    "f1": binary.F1,
    "roc_auc": binary.RocAuc,
    "cost": losses.Cost,
    "log_loss": losses.LogLoss,
    "mae": regression.MeanAbsoluteError,
    "rmse": regression.RootMeanSquaredError,
    "grade": grades.MeanGrade,
}
