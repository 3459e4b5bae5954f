"""The settings classes. Each field defines a CLI flag, a TOML key and a flow parameter at once."""

import ast
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializationInfo,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from churn_core.errors import InputError
from churn_core.masking import Pair, masked_pair, remember_pair
from churn_core.runtime.secrets import with_secrets_read
from churn_core.tables.options import Location, ReadOptions
from churn_core.tables.roles import DataOptions, LabelOptions

_MODEL_NAME = re.compile(r"[^\s/\\:@'\"%?#]([^/\\:@'\"%?#\x00-\x1f]{0,198}[^\s/\\:@'\"%?#])?")
_LEARNERS = (
    "The algorithm: ridge, forest, svm, linear-svm, stumps, boosting, logistic, lightgbm, xgboost, catboost, "
    "or your own as package.module:factory."
)
_ONE_SIDED = "Let the test decide even if the labels are one-sided, as when only approved rows have them."
_VERSIONS = 'its number, or "candidate" for the one that waits for approval or labels. [the champion]'
MAX_CHAINS = 1_000
MAX_STEPS = 1_000
MAX_LOSS = 0.01
MAX_GRADES = 50
CANDIDATE = "candidate"


def home() -> Path:
    """Return the home: the folder in which dechurn keeps its state."""
    return Path(os.environ.get("DECHURN_HOME") or "~/.dechurn").expanduser().resolve()


def home_for_databases() -> Path:
    """Return the home, and refuse one whose path would be misread inside a database URL."""
    if odd := re.search(r"\?|%[0-9a-fA-F]{2}", str(home())):
        raise InputError(
            f'The path of the home, {home()}, holds "{odd[0]}", which a database\'s URL would read as something else.',
            "Rename that folder, and set DECHURN_HOME to it.",
        )
    return home()


def check_model_name(name: str) -> str:
    if not (isinstance(name, str) and _MODEL_NAME.fullmatch(name)):
        raise InputError(
            f'"{name}" cannot be the name of a registered model.',
            "Give --model up to 200 characters, without / \\ : @ % ? # or quotes, and no space at either end.",
        )
    return name


ModelName = Annotated[str, AfterValidator(check_model_name)]
BenchmarkPart = Literal[
    "baseline", "rcp", "diplopia", "distill", "carry", "deadband", "auto",
    "mcmc", "mcmc-short", "consensus", "figure-2", "figure-3", "theory",
]  # fmt: skip
Gate = Literal["better", "not-worse", "unless-worse", "always", "never"]
Steps = Annotated[int, Field(ge=1, le=MAX_STEPS)] | Literal["auto"]
Names = Annotated[list[str], AfterValidator(lambda items: [n.strip() for item in items for n in item.split(",")])]


def check_version(version: object) -> int | Literal["candidate"] | None:
    """Return a version's number, "candidate", or None for the champion. MLflow's client gives a number as text."""
    name = "champion" if version is None else str(version).strip().lower()
    if name in ("champion", CANDIDATE):
        return None if name == "champion" else "candidate"
    if not (name.removeprefix("v").isdecimal() and (number := int(name.removeprefix("v")))):
        raise InputError(f'"{version}" is no version.', 'Give its number, such as 2, or "champion" or "candidate".')
    return number


Version = Annotated[int | Literal["candidate"] | None, BeforeValidator(check_version)]


def _plain(value: Any) -> Any:
    """Replace NumPy values with Python ones, since the `repr` of a NumPy value is not a literal."""
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return value.tolist() if hasattr(value, "tolist") else value


class MethodOptions(BaseModel):
    """How a model is trained."""

    learner: str = Field(default="ridge", description=_LEARNERS)
    param: list[str] = Field(default=[], description="A hyper-parameter of the learner, as NAME=VALUE. Repeatable.")
    alpha: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="How strongly the new model is pulled toward the old one, from 0 to 1. "
        "[0.5; 0.6 for carry; 0.4 for deadband and projected]",
    )
    epsilon: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="For rcp and diplopia: how strongly to correct the rows that the old model gets wrong. "
        "[0.5; 0.25 for diplopia]",
    )
    band: float | None = Field(
        default=None,
        ge=0,
        allow_inf_nan=False,
        description="For deadband and projected: a score stays as it is while a new fit is within this many log-odds "
        "of it. [0.3; 0.38 for projected]",
    )
    seed: int = Field(
        default=0,
        ge=0,
        lt=2**31,
        description="The random seed, for the chains, and for a learner that has no seed. An adopted booster has one.",
    )
    workers: int | None = Field(default=None, ge=1, description="How many fits run at once. [one for each usable core]")

    @field_validator("param", mode="before")
    @classmethod
    def _pairs(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return [f"{name}={_plain(item)!r}" for name, item in value.items()]
        if isinstance(value, list) and any("=" not in str(pair) for pair in value if pair != ""):
            raise ValueError("write each as NAME=VALUE")
        return value

    @field_validator("param")
    @classmethod
    def _guarded(cls, pairs: list[str]) -> list[str]:
        return [Pair(remember_pair(pair)) for pair in pairs]

    @field_serializer("param")
    def _dumped(self, pairs: list[str], info: SerializationInfo) -> Any:
        """Mask secrets wherever the pairs are logged.

        Prefect logs the JSON, and MLflow the printed list. A Python dump keeps the real values, since a run's key needs
        them.
        """
        return list(map(masked_pair if info.mode_is_json() else Pair, pairs))

    @property
    def hyper_parameters(self) -> dict[str, Any]:
        return hyper_parameters(self.param)


class PolicyOptions(BaseModel):
    """How probabilities become decisions, and what they are judged by."""

    threshold: float | None = Field(
        default=None, gt=0, lt=1, description="For two classes: the cut-off. A row is flagged from this probability up."
    )
    flag_rate: float | None = Field(
        default=None, gt=0, lt=1, description="For two classes: set the cut-off so that this share of rows is flagged."
    )
    positive: str | None = Field(
        default=None,
        description="The positive class, which a cut-off flags. [1, true or yes; else a class that is clearly rarer]",
    )
    metric: Literal["accuracy", "balanced-accuracy", "cost", "log-loss", "auc"] | None = Field(
        default=None,
        description="The metric on which the two models are compared. "
        "[set by the learner's class weights, if any; else log-loss under unless-worse with labelled rows; "
        "else cost if there is a cut-off; else accuracy]",
    )
    grades: list[float] | None = Field(
        default=None,
        description="The upper edges of the risk grades, as probabilities of the flagged class: 0.02,0.05,0.15. "
        '"" clears them. [the champion\'s]',
    )

    @field_validator("grades", mode="before")
    @classmethod
    def _edges(cls, value: Any) -> list[float] | None:
        if value is None:
            return None
        text = " ".join(map(str, value if isinstance(value := _plain(value), list | tuple) else [value]))
        words = re.findall(r"[^\s,;\[\]]+", re.sub(r"\s+%", "%", text))
        if not all(re.fullmatch(r"(\d+\.?\d*|\.\d+)(e-\d+)?%?", word) for word in words):
            raise ValueError("write the edges as numbers with commas between them")
        edges = [float(f"{word[:-1]}e-2") if word.endswith("%") else float(word) for word in words]
        if max(edges, default=0) > 1:
            raise ValueError("each edge must be a probability, such as 0.05 or 5%")
        if edges != sorted(set(edges)):
            raise ValueError("each edge must be higher than the one before")
        inner = [edge for edge in edges if 0 < edge < 1]  # a master scale may list its ends too
        if edges and not 0 < len(inner) < MAX_GRADES:
            raise ValueError(f"give 1 to {MAX_GRADES - 1} edges between 0 and 1")
        return inner

    @field_validator("positive", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> str | None:
        return None if value is None else str(value)

    @field_validator("metric", mode="before")
    @classmethod
    def _as_typed(cls, value: Any) -> Any:
        return re.sub("[_ ]", "-", value.strip().lower()) if isinstance(value, str) else value

    @field_validator("flag_rate")
    @classmethod
    def _one_cutoff(cls, rate: float | None, info: ValidationInfo) -> float | None:
        if rate is not None and info.data.get("threshold") is not None:
            raise InputError("Both --threshold and --flag-rate are set.", "Give one: the other follows from it.")
        return rate


class GateOptions(BaseModel):
    """When a candidate becomes the champion."""

    promote: Gate = Field(
        default="better",
        description="The gate that a candidate must pass. better needs a proven gain, not-worse needs proof that any "
        "loss is within --margin, and unless-worse needs only that no loss is proven. always and never ignore the "
        "test.",
    )
    margin: float = Field(
        default=0.005,
        gt=0,
        lt=1,
        description="For --promote not-worse: the largest loss in the metric that you accept. "
        "[0.005; for cost at the cut-off T, 0.01 × T × (1 − T)]",
    )
    max_churn: float | None = Field(
        default=None, ge=0, le=1, description="The largest share of rows whose prediction may change."
    )
    max_grade_churn: float | None = Field(
        default=None, ge=0, le=1, description="The largest share of rows whose risk grade may change."
    )
    segment: list[str] = Field(
        default=[],
        description="A column such as region. The model may not get worse for any of its values. Repeatable.",
    )
    max_segment_churn: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="The largest share of rows whose prediction may change within any one --segment.",
    )
    max_flip: list[str] = Field(
        default=[],
        description="The largest share of all rows that may go from class OLD to NEW: 'OLD->NEW=SHARE'. Repeatable.",
    )
    min_recall: list[str] = Field(
        default=[], description="The lowest recall allowed: SHARE for every class, or CLASS=SHARE. Repeatable."
    )
    must_not_flip: Location | None = Field(
        default=None, description="A file of rows, or of ids, whose predictions must not change."
    )

    @property
    def given_margin(self) -> float | None:
        """The margin that the user set, or None if the metric's default applies."""
        return self.margin if "margin" in self.model_fields_set else None

    @property
    def guardrails(self) -> list[str]:
        """The flags of the guardrails that are set."""
        limits = (name for name in GateOptions.model_fields if name not in ("promote", "margin"))
        return ["--" + name.replace("_", "-") for name in limits if getattr(self, name) not in (None, [])]

    @field_validator("max_flip", "min_recall", mode="before")
    @classmethod
    def _rules(cls, value: Any, info: ValidationInfo) -> list[str]:
        value = [f"{name}={share}" for name, share in value.items()] if isinstance(value, dict) else value
        rules = [str(rule) for rule in (value if isinstance(value, list) else [value])]
        for name, _, share in (rule.rpartition("=") for rule in rules):
            if not isinstance(number := _literal(share), int | float) or not 0 <= number <= 1:
                raise ValueError("each must end in a share between 0 and 1")
            if info.field_name == "max_flip" and "->" not in name:
                raise ValueError("write each as 'OLD->NEW=SHARE'")
        return rules


class LoopOptions(PolicyOptions, MethodOptions, GateOptions, DataOptions):
    """The settings that a train run shares with a backtest, which replays such runs."""

    target: str = Field(default="", description="The label column. [the champion's]")
    learner: str = Field(default="ridge", description=f"{_LEARNERS} [the champion's; ridge at launch]")
    param: list[str] = Field(
        default=[],
        description='A hyper-parameter, as NAME=VALUE. Repeatable. The champion\'s others are kept; "" clears them.',
    )
    rename: list[str] = Field(
        default=[], description="OLD=NEW, if the champion's column OLD is called NEW in this table. Repeatable."
    )
    operator: str | None = Field(
        default=None,
        description="How to keep the new model close to the champion: auto, ensemble, projected, deadband, carry, "
        "distill, rcp, diplopia, or none for a plain retrain. [auto; deadband if --band is set; at launch or if "
        "--alpha or --epsilon is set, rcp for a regressor and diplopia for a classifier]",
    )
    max_loss: float = Field(
        default=MAX_LOSS,
        ge=0,
        lt=1,
        description="How much quality auto may trade for less churn. 0.01 accepts a log loss, and a cost at the "
        "cut-off, 1% above a plain retrain's.",
    )
    chains: int | None = Field(
        default=None,
        ge=0,
        le=MAX_CHAINS,
        description="Chains to run. Each fits the learner to random parts of the table, and their mean has "
        "less noise than one fit. [40 at launch and under a schedule, else 0]",
    )
    steps: Steps | None = Field(
        default=None,
        description='The number of fits in each chain. "auto" stops once a chain has settled, and uses cheaper fits. '
        "[at launch, 30 for ridge and svm, else auto; then 1]",
    )
    ship: Literal["consensus", "first"] = Field(
        default="consensus",
        description="What a launch is anchored on: the mean of all chains, or the first chain as in the paper.",
    )
    keep_rows: float = Field(
        default=0.8, gt=0, le=1, description="The share of rows that each fit in a chain trains on."
    )
    drop_features: str | None = Field(
        default=None,
        pattern=r"^\d+(-\d+)?$",
        coerce_numbers_to_str=True,
        description="How many random features each fit in a chain leaves out: N or N-M. "
        "[3-7 at launch, or fewer if the table has few; then 0]",
    )
    eval: Location | None = Field(
        default=None, description="A separate table to evaluate on. No rows of DATA are then held out."
    )
    eval_query: str | None = Field(
        default=None, description="SQL for the evaluation table. It runs on --eval's database, or else on DATA's."
    )
    holdout: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="The share of rows to hold out for evaluation. A retrain holds out up to about a third of the new "
        "rows. [the champion's; 0.2 at launch]",
    )
    refit: bool | None = Field(
        default=None,
        description="Once the candidate has passed, train it again with the held-out rows too, and ship that. "
        "[the champion's, or else on]",
    )
    accept_one_sided: bool = Field(default=False, description=_ONE_SIDED)

    @field_validator("rename", mode="before")
    @classmethod
    def _renames(cls, value: Any) -> Any:
        pairs = [f"{old}={new}" for old, new in value.items()] if isinstance(value, dict) else value
        if isinstance(pairs, list) and not all(re.fullmatch(".+=.+", str(pair), re.DOTALL) for pair in pairs):
            raise ValueError("write each as OLD=NEW")
        return pairs

    @model_validator(mode="before")
    @classmethod
    def _same_database(cls, values: Any) -> Any:
        lacks = isinstance(values, dict) and values.get("eval_query") and not values.get("eval")
        return values | {"eval": values.get("data")} if lacks else values


class TrainSettings(LoopOptions):
    """The settings of one train run: everything that `dechurn train` takes.

    Each field is one of the command's flags, with _ for -. The main ones are below, and
    `TrainSettings.model_fields` describes them all. Instances are immutable: `updated` returns a changed copy.

    Parameters
    ----------
    data : str
        The path or URL of the training table.
    model : str
        The model's name in the registry.
    target : str, optional
        The label column. A launch needs it, and a retrain inherits the champion's.
    learner : str, optional
        A preset such as "lightgbm", or "package.module:factory". The default is the champion's, or "ridge" at launch.
    param : list of str or dict, optional
        The learner's hyper-parameters, each as "NAME=VALUE".
    operator : str, optional
        How to anchor on the champion: "rcp", "diplopia", "distill", "carry", "deadband", "auto" or "none".
    chains : int, optional
        How many chains to run. The default is 40 at launch, and then 0.
    eval : str, optional
        The path or URL of a separate table to evaluate on. Without it, some rows of `data` are held out.
    promote : {"better", "not-worse", "unless-worse", "always", "never"}, default="better"
        When a candidate becomes the champion.

    Raises
    ------
    pydantic.ValidationError
        If a field is unknown, missing or invalid.

    Examples
    --------
    >>> from churn_core.config import TrainSettings
    >>> settings = TrainSettings(data="april.csv", target="outcome", model="loans", param={"alpha": 10})
    >>> settings.hyper_parameters
    {'alpha': 10}
    >>> settings.promote, settings.updated(promote="never").promote
    ('better', 'never')
    """

    model: ModelName = Field(description="The model's name in the registry.")
    anchor_scores: Location | None = Field(
        default=None,
        description="A file of the champion's scores by --id, to use if the champion itself cannot be run.",
    )
    relaunch: bool = Field(
        default=False, description="Train from scratch, as for a first version. The result must still pass the gate."
    )
    rebuild: bool = Field(
        default=False, description="Stay close to the champion's scores, but reuse none of its trees or fitted models."
    )
    dask_address: Location | None = Field(
        default=None, description="A Dask scheduler on which to run the chains, or to train on a large Parquet folder."
    )
    sample_rows: int | None = Field(
        default=None,
        ge=1000,
        description="With --dask-address: how many rows of a Parquet folder to sample into local memory. "
        "[200,000; fewer with over 24 columns]",
    )
    require_approval: bool | None = Field(
        default=None,
        description="Make a candidate that passes wait for dechurn approve. [as last set, unless --promote is always]",
    )
    force: bool = Field(
        default=False, description="Train even if the data and settings are unchanged, or another candidate is waiting."
    )

    @property
    def needs_champion_to_run(self) -> bool:
        return not self.anchor_scores and not (self.relaunch and self.promote == "always")

    @property
    def retrain_operator(self) -> str | None:
        """The operator for a retrain.

        None means the paper's operator, which applies if `alpha` or `epsilon` is set without an operator.
        """
        if self.operator or self.band is not None:
            return self.operator or "deadband"
        return "auto" if self.alpha is None and self.epsilon is None else None

    @property
    def refits(self) -> bool:
        """Whether to refit on every row. With a separate evaluation table, every row is trained on anyway."""
        return not self.eval and self.refit is not False

    @property
    def drop_range(self) -> tuple[int, int] | None:
        counts = [int(count) for count in (self.drop_features or "").split("-") if count]
        return (counts[0], counts[-1]) if counts else None

    def updated(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class PredictSettings(ReadOptions):
    data: Location = Field(description="The rows to predict.")
    model: ModelName = Field(description="The model's name in the registry.")
    output: str = Field(
        description="The file to write the predictions to. Its suffix sets the format, such as .csv or .parquet."
    )
    version: Version = Field(default=None, description=f"The version to use: {_VERSIONS}")
    id: str | None = Field(default=None, description="A column to copy beside the predictions.")
    probabilities: bool = Field(default=False, description="Add a column probability_CLASS for each class.")
    reasons: int = Field(
        default=0,
        ge=0,
        le=100,
        description="Add reason_1 to reason_N: the features that push the row most toward the flagged class.",
    )
    allow_formulas: bool = Field(
        default=False, description="Write text such as =1+1 to CSV, though a spreadsheet would run it."
    )


class ExportSettings(ReadOptions):
    model: ModelName = Field(description="The model's name in the registry.")
    output: str = Field(description="The folder to write the model's file and manifest.json to.")
    version: Version = Field(default=None, description=f"The version to export: {_VERSIONS}")
    format: Literal["native", "onnx"] = Field(default="native", description="The library's own file, or ONNX.")
    data: Location | None = Field(
        default=None, description="Rows to check the export on. [the version's training file, else invented rows]"
    )


class InitSettings(ReadOptions):
    data: Location = Field(description="The table to train on.")
    target: str | None = Field(default=None, description="The label column. [guessed]")
    model: ModelName | None = Field(default=None, description="The model's name. [the file's]")


class AdoptSettings(PolicyOptions, ReadOptions):
    source: Location = Field(
        description="An MLflow model's URI or folder, or a pickle, skops or booster's file. Loading runs its code."
    )
    model: ModelName = Field(description="The name to register it under.")
    columns: Names = Field(
        default=[], description="If it was fitted on an array: its columns' names in order, with commas between them."
    )
    classes: Names = Field(
        default=[], description="Names for its classes, in its own order. For 0 and 1, give the negative class first."
    )
    threshold: float | None = Field(
        default=None, description="The cut-off that you apply to its probability or margin."
    )
    weight: str | None = Field(default=None, description="The column of row weights for its retrains.")
    data: Location | None = Field(
        default=None, description="Sample rows, on which to check that dechurn gives the model's own predictions."
    )
    expected: str | None = Field(
        default=None,
        description="A column of --data with the class or probability that the model gives when you run it. "
        "A pickle from another version of its library needs it.",
    )
    trained_on: Location | None = Field(
        default=None, description="The table that it was trained on. Those rows are then never used to evaluate it."
    )
    trained_until: str | None = Field(
        default=None,
        coerce_numbers_to_str=True,
        description="The newest --time that it was trained on, such as 2025-03-31. Only later rows evaluate it.",
    )
    id: str | None = Field(default=None, description="The column that identifies rows, in --trained-on and retrains.")
    time: str | None = Field(default=None, description="The column of the rows' times, for its retrains.")


class ReviewSettings(LabelOptions):
    file: Location | None = Field(
        default=None, description="A sheet from dechurn diffs with its labels filled in, or any table of labels by id."
    )
    model: ModelName = Field(description="The model's name in the registry.")
    close: bool = Field(default=False, description="Decide on the labels so far, because no more will come.")
    accept_one_sided: bool = Field(default=False, description=_ONE_SIDED)


class CompareSettings(PolicyOptions, LabelOptions):
    old: Location = Field(description="A file of the old predictions or, with --data, a version.")
    new: Location = Field(description="A file of the new predictions or, with --data, a version.")
    labels: Location | None = Field(default=None, description="A table of true classes. It may cover only some rows.")
    new_query: str | None = Field(default=None, description="SQL for NEW, if it is a database. [--query]")
    labels_query: str | None = Field(default=None, description="SQL for --labels, if it is a database. [--query]")
    target: str | None = Field(default=None, description="The label column.")
    id: str | None = Field(default=None, description='The column to join on. ["id", else the order of the rows]')
    column: str = Field(
        default="prediction", description="The column of predictions: classes, or probabilities of the flagged one."
    )
    group: str | None = Field(
        default=None,
        description="A column in the labels' table, such as a customer, whose rows count as one in the test.",
    )
    weight: str | None = Field(default=None, description="A column of row weights in the labels' table.")
    accept_one_sided: bool = Field(default=False, description=_ONE_SIDED)
    data: Location | None = Field(default=None, description="Rows on which to compare two versions of --model.")
    model: ModelName | None = Field(default=None, description="The model's name in the registry.")
    segment: list[str] = Field(
        default=[], description="A column of --data, such as region, by which to break down approval rates. Repeatable."
    )
    report: str | None = Field(default=None, description="Where to write the HTML report. [a temporary file]")


class ReproduceSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    model: ModelName = Field(description="The model's name in the registry.")
    version: Version = Field(default=None, description=f"The version to train again: {_VERSIONS}")
    data: Location | None = Field(default=None, description="Its training table, if that has moved. [as recorded]")
    eval: Location | None = Field(default=None, description="Its evaluation table, if that has moved. [as recorded]")
    anchor_scores: Location | None = Field(
        default=None, description="Its file of the champion's scores, if that has moved. [as recorded]"
    )


class BenchmarkSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    data_dir: str | None = Field(default=None, description="A folder of NAME.parquet files. [fetch from OpenML]")
    dataset: list[Literal["nomao", "news_popularity", "twitter_buzz"]] = Field(
        default=[], description="nomao, news_popularity or twitter_buzz. Repeatable. [all]"
    )
    learner: list[Literal["ridge", "forest", "svm", "stumps", "linear-svm", "boosting", "logistic"]] = Field(
        default=[], description="A learner to measure, such as ridge or svm. Repeatable. [the paper's five]"
    )
    method: list[BenchmarkPart] = Field(
        default=[], description="Measure only this row or figure, such as rcp or figure-3. Repeatable."
    )
    splits: int = Field(default=3, ge=1, le=100, description="Random splits of each data set.")
    chains: int | None = Field(
        default=None, ge=1, le=MAX_CHAINS, description="Chains for each split. [40 for ridge, else 1]"
    )
    steps: Steps = Field(default=30, description="Steps in each chain.")
    seed: int = Field(default=0, ge=0, lt=2**31, description="The random seed, for the splits and the chains.")
    workers: int | None = Field(
        default=None, ge=1, description="How many cases run at once. [one for each usable core]"
    )


class BacktestSettings(LoopOptions):
    model: ModelName | None = Field(default=None, description="A registered model whose settings to inherit.")
    operators: list[str] = Field(default=[], description="An operator to compare. Repeatable. [all that suit]")
    gates: list[Gate] = Field(default=[], description="A value of --promote to compare. Repeatable. [unless-worse]")
    periods: int = Field(
        default=14,
        ge=4,
        le=200,
        description="How many periods to cut the table into. Fewer may result if many rows have the same --time.",
    )
    history: int = Field(
        default=3,
        ge=1,
        description="How many of the latest periods each version trains on. "
        "[all; 3 in the table that compares operators by themselves]",
    )
    tolerance: float = Field(
        default=0.002, ge=0, le=1, description="The largest loss of accuracy that a recommended policy may have."
    )
    report: str | None = Field(default=None, description="Where to write the HTML report. [a temporary file]")


class ScheduleSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    cron: str | None = Field(default=None, description='When to run, such as "0 3 * * *".')
    interval: str | None = Field(
        default=None, coerce_numbers_to_str=True, description="How often to run, such as 90s, 15m, 6h or 1d."
    )
    timezone: str = Field(default="UTC", description="The schedule's time zone, such as Europe/Paris.")


def hyper_parameters(pairs: list[str]) -> dict[str, Any]:
    parts = (remember_pair(pair).partition("=") for pair in pairs if pair)
    return {name.strip(): with_secrets_read(_literal(text.strip())) for name, _, text in parts}


def _literal(text: str) -> Any:
    """Parse a Python or TOML literal, and return any other text unchanged."""
    words = {"true": True, "false": False, "none": None, "null": None}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
