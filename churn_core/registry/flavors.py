"""Give a stored version its library's own MLflow flavor, so that `mlflow.lightgbm.load_model` and the like load it."""

from collections.abc import Mapping
from pathlib import Path

from mlflow.models import Model as MlflowModel

from churn_core.errors import InputError
from churn_core.exports.native import Native
from churn_core.learners import adapter_for
from churn_core.learners.pickling import pickle_portably
from churn_core.runtime.classifier import Classifier


def add_native_flavor(model: Classifier, folder: Path, libraries: Mapping[str, str]) -> None:
    """Add the flavor to the MLflow model in `folder`, if the native model by itself gives the version's scores."""
    try:
        native = Native.of(model)
    except InputError:
        return
    if native.calibration:
        return
    estimator, adapter = native.estimator, adapter_for(native.estimator)
    if adapter.is_booster and (saved := adapter.save(estimator, folder / "model")):
        flavor, settings = adapter.module, {"data": saved[0].name, "code": None}
        if flavor == "catboost":
            settings |= {"model_type": type(estimator).__name__, "save_format": "cbm"}
        else:
            settings["model_class"] = f"{type(estimator).__module__}.Booster"
        version = libraries.get(flavor) or libraries.get(f"{flavor}-cpu")
        settings[{"lightgbm": "lgb", "xgboost": "xgb"}.get(flavor, flavor) + "_version"] = version
    elif hasattr(estimator, "get_params") and "scikit-learn" in libraries:
        pickled, packages = pickle_portably(estimator)
        if "churn_core" in packages:  # as for a secret, which only dechurn can look up
            return
        (folder / "model.pkl").write_bytes(pickled)
        flavor, settings = (
            "sklearn",
            {"pickled_model": "model.pkl", "serialization_format": "cloudpickle", "code": None},
        )
        settings["sklearn_version"] = libraries["scikit-learn"]
    else:
        return
    MlflowModel.load(str(folder)).add_flavor(flavor, **settings).save(str(folder / "MLmodel"))
