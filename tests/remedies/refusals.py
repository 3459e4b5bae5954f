"""For each error whose remedy names a flag or a command: how to meet it, and each way out that it names.

A way out is flags to add to the refused command, or whole commands joined by &&. Files come from `remedy_files`.
"""

from typing import NamedTuple


class Refusal(NamedTuple):
    cause: str  # words of the error's cause, as the source has them
    command: str
    ways_out: tuple[str, ...]
    before: tuple[str, ...]


def refusal(cause, command, *ways_out, before=()):
    return Refusal(cause, command, ways_out, (before,) if isinstance(before, str) else tuple(before))


def train(file="old.csv", flags=""):
    return f"dechurn train {file} --model m --target label --chains 0 --workers 1 {flags}"


def adopt(file, flags=""):
    return f"dechurn adopt {file} --model m {flags}"


LAUNCH, RETRAIN = train(flags="--id id"), train("new.csv")
PROMOTED, HELD = train("new.csv", "--promote always"), train("new.csv", "--promote never")
TRIAL = train("new.csv", "--eval pool.csv --operator none --add z")
DIFFS = "dechurn diffs --model m --output sheet.csv"
PREDICT = "dechurn predict new.csv --model m --output p.csv"
FROM_SCORES, AFRESH = "--anchor-scores scores.csv --id id", "--relaunch --promote always"
DATABASE = "sqlite:///t.db"

EXPORT = "dechurn export --model m --output out"
LOGISTIC, SVM = (train(flags=f"--id id --learner {name}") for name in ("logistic", "svm"))
AS_ONE_MODEL = f"{train('new.csv', '--operator auto --promote always --force')} && {EXPORT}"

EXPORTING = [
    refusal("is an ensemble of", EXPORT, AS_ONE_MODEL, before=(LOGISTIC, f"{PROMOTED} --operator deadband")),
    refusal("but several merged", EXPORT, AS_ONE_MODEL, before=(LOGISTIC, f"{PROMOTED} --operator carry")),
    refusal("exists already", EXPORT, "--output other", before=(LOGISTIC, EXPORT)),
    refusal("Cannot write to", f"{EXPORT} --output old.csv/out", "--output other", before=LOGISTIC),
    refusal("no rows to check", EXPORT, "--data new.csv", before=adopt("logistic.pkl")),
    refusal(
        "ONNX's converter cannot take",
        f"{EXPORT} --format onnx",
        "--format native",
        before=train(flags="--learner catboost --param iterations=5"),
    ),
    refusal(
        "has no contributions.",
        f"{PREDICT} --reasons 2",
        f"{PROMOTED} --learner logistic && {PREDICT} --reasons 2",
        before=SVM,
    ),
    refusal(
        "does not record its features' means",
        f"{PREDICT} --reasons 2",
        f"{PROMOTED} && {PREDICT} --reasons 2",
        f"{adopt('logistic.pkl', '--data old.csv')} && {PREDICT} --reasons 2",
        before=adopt("logistic.pkl"),
    ),
    refusal("which --rebuild forbids", f"{RETRAIN} --rebuild --operator carry", "--operator auto", before=LOGISTIC),
]

READING = [
    refusal('but "{}" is not one', train("stray.csv"), '--na "lost"', '--text "x"'),
    refusal('but "{}" is not one', train("odd_dates.csv", "--date x"), "--date-format %j_%Y"),
    refusal("says otherwise", train("points.csv", "--decimal ,"), train("points.csv"), '--text "x"'),
    refusal("cell(s) where the table has", train("commas_in_cells.csv", "--sep ,"), "--sep ';'"),
    refusal("cell(s) where the table has", train("titled.csv", "--skip-rows 0"), "--skip-rows 1"),
    refusal("usually above 1 and have no percent sign", train("some_percents.csv"), '--number "x"'),
    refusal("has no sheet", train("old.xlsx", "--sheet nope"), '--sheet "Sheet1"'),
    refusal("cannot be decoded", train("latin.csv", "--encoding utf-8"), "--encoding cp1252"),
    refusal("is not an encoding", train("latin.csv", "--encoding ansi-ish"), "--encoding cp1252"),
    refusal("is not a table in a format", train("like_a_picture.csv"), "--encoding utf-8 --skip-rows 1"),
    refusal("more than one column named", train("two_headers.csv", "--skip-rows 0"), "--skip-rows 1"),
    refusal("more than one column named", train("same_names.csv"), "--names x,y,label"),
    refusal("is empty", train("old.csv", "--skip-rows 9000"), "--skip-rows 0"),
    refusal("seems to have no header", train("headless.csv"), "--names x,y,label", "--skip-rows 0 --target 1"),
    refusal(
        "--names gives no column a name",
        train("headless.csv", "--names ''"),
        train("headless.csv", "--names x,y,label"),
    ),
    refusal("--names gives", train("headless.csv", "--names x,y,label --sep ;"), "--sep , --skip-rows 0"),
    refusal("mixes day-first dates", train("mixed_dates.csv"), "--text x"),
    refusal("which could have", train("unclear_dates.csv"), "--date-format %d/%m/%Y", "--date-format %m/%d/%Y"),
    refusal("which could have", train("unclear_numbers.csv"), '--decimal "."', '--decimal ","'),
    refusal(
        "but the model reads",
        "dechurn predict month_first.csv --model m --output p.csv",
        "--date-format %m/%d/%Y",
        before=train("unclear_dates.csv", "--date-format %d/%m/%Y"),
    ),
    refusal("there is no query for it", train(DATABASE), "--query 'select * from old'"),
    refusal("there is no query for it", train(flags=f"--eval {DATABASE}"), "--eval-query 'select * from fresh'"),
    refusal(
        "Gave up on", train(DATABASE, "--query 'select * from old' --query-timeout 0.000001s"), "--query-timeout 1m"
    ),
    refusal(
        "gives its rows in no fixed order",
        f"dechurn predict {DATABASE} --query 'select * from old' --model m --output p.csv",
        "--id id",
        before=LAUNCH,
    ),
    refusal(
        "as formulas",
        "dechurn predict formulas.csv --model m --id id --output p.csv",
        *('--output "p.xlsx"', '--output "p.parquet"', "--allow-formulas"),
        before=LAUNCH,
    ),
]

ROLES = [
    refusal("cannot be the name of", train(flags="--model a/b"), "--model a-b"),
    refusal("--target is missing", "dechurn train old.csv --model m --chains 0", "--target label", "--config c.toml"),
    refusal("is missing.", "dechurn train old.csv --target label --chains 0", "--model m", "--config c.toml"),
    refusal("Cannot read {}: {}", train(flags="--config latin.csv"), "--config c.toml"),
    refusal("looks continuous", train(flags="--target x"), "--target label"),
    refusal("classes; the limit is", train("many_classes.csv", "--target x"), "--target label"),
    refusal("have only one class", train("constant.csv", "--target x"), "--target label"),
    refusal("seems to hold", train("counts.csv", "--target x"), '--text "x"', "--target label"),
    refusal("may not be a class like", train("open.csv"), '--na "open"', "--label-map open=1", "--exact-labels"),
    refusal(
        "do not match the known classes",
        train("dotted.csv"),
        *('--label-map "0.=0" --label-map "1.=1"', "--model other"),
        before=LAUNCH,
    ),
    refusal("It is unclear whether the cut-off", train("words.csv", "--threshold 0.3"), "--positive bad"),
    refusal(
        "need two classes, and there are", train("three.csv", "--metric cost"), "--label-map 2=1", "--metric accuracy"
    ),
    refusal(
        "cut-off is for two classes",
        train("three.csv"),
        *("--label-map 2=1", "--na 2", "--relaunch"),
        before=train(flags="--id id --threshold 0.3"),
    ),
    refusal("has no column left to learn from", train("ids_alone.csv"), "--keep id"),
    refusal("all but copies the label", train("leak.csv"), '--drop "x"', '--keep "x"'),
    refusal("--time needs dates or numbers", train("odd_dates.csv", "--time x"), "--date x --date-format %j_%Y"),
    refusal("needs to know the rows' times", train(flags="--window 900d"), "--time day", "--window ''"),
    refusal("needs to know the rows' times", train(flags="--mature-after 9d"), "--time day", "--mature-after ''"),
    refusal("is older than --mature-after", train(flags="--time day --mature-after 9000d"), "--mature-after 0"),
    refusal("is 0 in every row", train("constant.csv", "--weight x"), "--weight y"),
    refusal("rows of {} have no", train("blank_id.csv", "--id id"), train("blank_id.csv")),
    refusal("--max-segment-churn needs", train(flags="--max-segment-churn 0.5"), "--segment plan"),
    refusal(
        "--min-recall cannot be checked",
        f"{TRIAL} --min-recall 0.1",
        f"{TRIAL} --max-flip '0->1=0.5'",
        before=LAUNCH,
    ),
    refusal("repeats the id", f"{TRIAL} --eval pool_of_pairs.csv", "--id '' --group id", before=LAUNCH),
    refusal(
        "which the models or the settings need",
        train("new.csv", "--add '*' --eval fresh_without_z.csv"),
        "--drop z",
        train("new.csv", "--eval fresh_without_z.csv"),
        before=LAUNCH,
    ),
    refusal(
        "has an id that was trained on", train("new.csv", "--eval new.csv"), RETRAIN, "--eval fresh.csv", before=LAUNCH
    ),
    refusal(
        "is left to evaluate on",
        train(flags="--seed 1"),
        "--eval fresh.csv",
        before=train(flags="--id id --time day --eval fresh.csv"),
    ),
    refusal(
        "lacks the columns by which",
        train("new_without_day.csv", "--time ''"),
        "--eval fresh.csv",
        before=train(flags="--time day"),
    ),
    refusal(
        "Cannot anchor on",
        train("renamed.csv"),
        *('--rename "y=y_new"', train("new.csv", '--drop "y"'), f"--drop y {FROM_SCORES}", AFRESH),
        before=LAUNCH,
    ),
    refusal("--anchor-scores matches rows by id", train(flags="--anchor-scores scores.csv"), "--id id"),
    refusal("lie between 0 and 1, but for", train(flags="--anchor-scores marked_scores.csv --id id"), "--na -999"),
    refusal(
        "have no stored score",
        train(flags="--anchor-scores few_scores.csv --id id --must-not-flip fresh.csv"),
        "--anchor-scores scores.csv",
    ),
]

LEARNERS = [
    refusal("Bad hyper-parameter", train(flags="--param alfa=2"), train(flags="--param alpha=2")),
    refusal(
        "holds a secret",
        train(flags="--learner own:Remote --param api_key=hunter2hunter2"),
        train(flags='--learner own:Remote --param "api_key=env:VARIABLE"'),
    ),
    refusal(
        "cannot be fitted to these rows",
        train("marked.csv", "--learner own:positive"),
        *("--drop x", "--na -999", "--text x", "--param lowest=-999", "--number x --na -999"),
    ),
    refusal("reads one column of text", train("two_texts.csv", "--learner own:text --id id"), "--drop x"),
    refusal(
        "cannot train the champion's learner",
        train("new.csv", "--operator rcp"),
        "--learner ridge",
        "--operator auto",
        before=train(flags="--id id --learner logistic"),
    ),
    refusal(
        "lists its columns and drops the others",
        train("new.csv", "--add z"),
        "--learner own:with_z",
        before=train(flags="--id id --learner own:without_z"),
    ),
    refusal(
        "Your learner still knows",
        train("swapped.csv", "--add y --promote always"),
        "--learner own:with_y_new",
        before=[
            train(flags="--id id --learner own:without_z"),
            train("renamed.csv", "--rename y=y_new --promote always"),
        ],
    ),
    refusal(
        "cannot be trained again: ", RETRAIN, "--learner ridge", before=adopt("rule.pkl", "--columns x,y --classes 0,1")
    ),
    refusal(
        "cannot be trained again as it was",
        RETRAIN,
        *(
            "--param class_weight=balanced",
            "--param 'class_weight={0: 1, 1: 5}'",
            "--param class_weight=None",
            "--weight w",
        ),
        before=adopt("weighted.txt"),
    ),
    refusal(
        "cannot be trained again as it was",
        RETRAIN,
        *("--param max_depth=4 --param learning_rate=0.1", '--param ""'),
        before=adopt("xgboost.ubj"),
    ),
    refusal(
        "record of its hyper-parameters",
        RETRAIN,
        '--param ""',
        "--param alpha=2",
        before=[LAUNCH, "!forget_parameters"],
    ),
    refusal("cannot be trained again as it was", RETRAIN, "--param n_estimators=10", before=adopt("continued.txt")),
    refusal(
        "cannot be carried over",
        train("new.csv", f"--learner ridge {AFRESH}"),
        *("--threshold 0.5", "--flag-rate 0.2"),
        before=[adopt("margins.pkl", "--threshold 0.4"), "!lose_model"],
    ),
    refusal(
        "Cannot load {}: {}: {}",
        train("all.csv"),
        FROM_SCORES,
        AFRESH,
        "dechurn rollback --model m",
        before=[LAUNCH, PROMOTED, "!lose_model"],
    ),
    refusal(
        "Cannot load {}: {}.",
        "dechurn promote --model m",
        f"{HELD} --force && dechurn promote --model m",
        before=[LAUNCH, HELD, "!lose_model"],
    ),
    refusal(
        "gives no probabilities",
        f"{PREDICT} --probabilities",
        f"{PROMOTED} && {PREDICT} --probabilities",
        before=adopt("margins.pkl"),
    ),
    refusal(
        "cannot be fitted to these rows",
        train("marked.csv", "--promote always"),
        "--learner ridge",
        before=adopt("picky.pkl"),
    ),
    refusal("no longer reproduces", RETRAIN, FROM_SCORES, AFRESH, before=[LAUNCH, "!change_reference"]),
]

ADOPTING = [
    refusal("does not name its classes", adopt("regressor.pkl"), "--classes 0,1 --threshold 0.5"),
    refusal("does not name its {} columns", adopt("array.pkl"), "--columns x,y"),
    refusal(
        "predicts scores, not labels",
        adopt("score.pkl", "--columns x,y --data old.csv"),
        "--classes 0,1 --threshold 0.5",
    ),
    refusal(
        "is not among its recorded classes",
        adopt("score.pkl", "--columns x,y --data old.csv --classes 0,1"),
        "--threshold 0.5",
    ),
    refusal(
        "needs two classes with probabilities",
        adopt("margins.pkl", "--flag-rate 0.2 --positive 1"),
        adopt("margins.pkl", "--threshold 0.4"),
    ),
    refusal(
        "tells 3 from 3.0",
        "dechurn predict gaps.csv --model m --output p.csv",
        f"{adopt('spelling.pkl', '--data counts.csv')} && dechurn predict gaps.csv --model m --output p.csv",
        before=adopt("spelling.pkl"),
    ),
    refusal("--flag-rate needs rows", adopt("logistic.pkl", "--flag-rate 0.2"), "--data fresh.csv"),
    refusal("--expected names a column", adopt("logistic.pkl", "--expected said"), "--data said.csv"),
    refusal("may be a fraction or not", adopt("lightgbm.txt", "--data percents.csv"), '--number "x"'),
    refusal("which of its columns are categories", adopt("ordered.txt"), "--data old.csv"),
    refusal("by codes alone", adopt("codes.json"), "--data old.csv"),
    refusal("from another version may run", adopt("older.pkl"), "--data said.csv --expected said"),
    refusal("Cannot load {}: {}.", adopt("old.csv"), train(flags=FROM_SCORES)),
    refusal(
        "fails on these rows",
        train("marked.csv", "--learner ridge"),
        FROM_SCORES,
        before=adopt("positive.pkl", "--columns x,y --classes 0,1"),
    ),
    refusal(
        "differ from the model's own",
        adopt("ranking.pkl", "--columns x,y --classes 0,1 --data old.csv"),
        train(flags=FROM_SCORES),
        adopt("logistic.pkl", "--data old.csv --text plan --number x --date day"),
    ),
    refusal(
        "neither an ISO date nor a number",
        adopt("logistic.pkl", "--trained-until 31/03/2025"),
        "--trained-until 2025-03 --time day",
    ),
    refusal(
        "could not be recognized later",
        adopt("logistic.pkl", "--trained-on scores.csv"),
        "--id id",
        "--trained-on old.csv",
    ),
    refusal(
        "which needs the rows' times", RETRAIN, "--time day", before=adopt("logistic.pkl", "--trained-until 2024-06")
    ),
    refusal(
        '{} was "{}", and',
        train("new.csv", "--time w"),
        "--time day",
        f"{adopt('logistic.pkl', '--trained-until 1.5')} && {train('new.csv', '--time w')}",
        before=adopt("logistic.pkl", "--trained-until 2024-06"),
    ),
]

COMPARE = "dechurn compare classes_a.csv classes_b.csv"
SCORES = "dechurn compare both_a.csv both_b.csv --labels old.csv --target label"
COMPARING = [
    refusal("name columns of the labels", f"{COMPARE} --target label", "--labels old.csv"),
    refusal(
        "--metric {} needs both models'",
        f"{SCORES} --metric auc",
        "--column score",
        "--metric accuracy",
        f"{LAUNCH} && {PREDICT} --id id --probabilities && "
        "dechurn compare p.csv p.csv --labels new.csv --target label --metric auc",
    ),
    refusal("--flag-rate needs both models'", f"{SCORES} --flag-rate 0.2", "--column score"),
    refusal(
        "need two classes, and the inputs have",
        f"{COMPARE} --labels three.csv --target label --positive 1",
        "--label-map 2=1",
    ),
    refusal("One column of probabilities fits two", f"{SCORES} --labels three.csv --column score", "--label-map 2=1"),
    refusal("worse than chance", f"{SCORES} --column other_score", "--positive 0"),
    refusal(
        "so they are not probabilities", "dechurn compare marked_scores.csv scores.csv --column score", "--na -999"
    ),
    refusal("differ in their number of rows", "dechurn compare keyed_a.csv keyed_b.csv", "--id key"),
    refusal("are versions of a model", "dechurn compare 1 2 --data fresh.csv", "--model m", before=[LAUNCH, PROMOTED]),
]

REVIEW = "dechurn review --model m"
OPERATING = [
    refusal("has no trial that needs labels", DIFFS, f"{TRIAL} && {DIFFS}", before=LAUNCH),
    refusal("FILE is missing", REVIEW, "--close", before=[LAUNCH, TRIAL]),
    refusal(
        "is one of this trial's diffs", f"{REVIEW} old.csv", f"{DIFFS} && {REVIEW} fresh.csv", before=[LAUNCH, TRIAL]
    ),
    refusal("is none of", f"{REVIEW} fresh_words.csv", "--label-map bad=1 --label-map good=0", before=[LAUNCH, TRIAL]),
    refusal(
        "must be declared once", f"{DIFFS} --fixed --size 7", DIFFS, before=[LAUNCH, TRIAL, f"{DIFFS} --fixed --size 8"]
    ),
    refusal("has lost its", DIFFS, f"{TRIAL} --force && {DIFFS}", before=[LAUNCH, TRIAL, "!lose_diffs"]),
    refusal('No model "{}" is registered', PREDICT, f"{LAUNCH} && {PREDICT}"),
    refusal("has been renamed to", RETRAIN, "--model n", before=[LAUNCH, "!rename_model"]),
    refusal(
        "has no version in the registry",
        RETRAIN,
        "--relaunch",
        f"{adopt('logistic.pkl')} && {RETRAIN}",
        before=[LAUNCH, "!delete_model"],
    ),
    refusal(
        "which holds the history of", RETRAIN, f"!restore_as_told && {RETRAIN}", before=[LAUNCH, "!delete_experiment"]
    ),
    refusal(
        "has no version to go back to",
        "dechurn rollback --model m",
        "--to 2",
        before=[LAUNCH, PROMOTED, "dechurn rollback --model m"],
    ),
    refusal(
        "is already the champion",
        "dechurn rollback --model m --to 2",
        "dechurn history --model m",
        "--to 1",
        before=[LAUNCH, PROMOTED],
    ),
    refusal(
        "has been finished since",
        "dechurn rollback --model m",
        "--to 1",
        before=[LAUNCH, PROMOTED, adopt("logistic.pkl"), "!interrupt_rollback", HELD],
    ),
    refusal(
        "has no such candidate", "dechurn promote --model m --run nope", "dechurn history --model m", before=LAUNCH
    ),
    refusal(
        "is already version",
        "dechurn promote --model m",
        "--version 2",
        f"{HELD} --force && dechurn promote --model m --run LATEST",
        before=[LAUNCH, PROMOTED, "dechurn rollback --model m"],
    ),
    refusal(
        "was version",
        "dechurn promote --model m",
        f"{HELD} --force && dechurn promote --model m --run LATEST",
        before=[LAUNCH, PROMOTED, "dechurn rollback --model m", "!delete_second_version"],
    ),
    refusal(
        "was compared with version", "dechurn promote --model m", PROMOTED, before=[LAUNCH, HELD, adopt("logistic.pkl")]
    ),
    refusal(
        "has been pruned or deleted",
        "dechurn promote --model m",
        f"{HELD} --force && dechurn promote --model m",
        before=[LAUNCH, HELD, "dechurn prune --model m --keep 0"],
    ),
    refusal(
        "periods of about",
        "dechurn backtest new.csv --target label --time day --periods 200 --chains 0 --workers 1 --operators carry",
        "--periods 4 --time day",
    ),
    refusal("which column of", "dechurn init unclear_target.csv", "--target paid"),
    refusal("exists already", "dechurn init old.csv --target label --output c.toml", "--output other.toml"),
    refusal(
        "Cannot write {}: {}.", "dechurn init old.csv --target label --output old.csv/c.toml", "--output other.toml"
    ),
]

WAITS, GRADED = f"{PROMOTED} --require-approval", train(flags="--id id --grades 0.3,0.6")
APPROVE, REPRODUCE = "dechurn approve --model m", "dechurn reproduce --model m"
REPORT, HISTORY = "dechurn report --model m", "dechurn history --model m"

VALIDATING = [
    refusal("has no candidate that waits for approval.", APPROVE, f"{WAITS} && {APPROVE}", before=LAUNCH),
    refusal("and no other waits", APPROVE, HISTORY, before=[LAUNCH, WAITS, APPROVE]),
    refusal(
        "has changed since the candidate of run",
        APPROVE,
        f"{WAITS} --force && {APPROVE}",
        before=[LAUNCH, WAITS, adopt("logistic.pkl", "--trained-on old.csv")],
    ),
    refusal(
        "The candidate that waits is",
        f"{APPROVE} --run zz",
        f"{REPORT} && {APPROVE} --run LATEST",
        before=[LAUNCH, WAITS],
    ),
    refusal("goes live in no other way", "dechurn promote --model m", APPROVE, before=[LAUNCH, WAITS]),
    refusal(
        "waits for approval or labels",
        f"{PREDICT} --version candidate",
        f"{HISTORY} && {PREDICT} --version 1",
        before=LAUNCH,
    ),
    refusal("has no report", REPORT + " --version 1", HISTORY, before=adopt("logistic.pkl")),
    refusal("has no decision on", REPORT + " --version 7", HISTORY, before=LAUNCH),
    refusal(
        "Grades need two classes",
        train("three.csv", "--grades 0.5"),
        "--label-map 2=1",
        train("three.csv", '--grades ""'),
    ),
    refusal("Grades need a model", adopt("margins.pkl", "--grades 0.5"), adopt("margins.pkl")),
    refusal(
        "grades are for the probability", f"{RETRAIN} --positive 0", "--grades 0.4,0.7", '--grades ""', before=GRADED
    ),
    refusal("--max-grade-churn needs grades", train(flags="--max-grade-churn 0.1"), "--grades 0.05,0.15,0.3"),
    refusal(
        "--grades needs both models",
        "dechurn compare classes_a.csv classes_b.csv --grades 0.5",
        "dechurn compare both_a.csv both_b.csv --grades 0.5 --column score",
        before=[LAUNCH, f"{PREDICT} --probabilities"],
    ),
    refusal(
        "--segment names a column of --data",
        "dechurn compare classes_a.csv classes_b.csv --segment plan",
        "dechurn compare classes_a.csv classes_b.csv",
    ),
    refusal("was trained without", f"{REPRODUCE} --eval fresh.csv", REPRODUCE, before=LAUNCH),
    refusal("is not the table that", f"{REPRODUCE} --data new.csv", "--data old.csv", before=LAUNCH),
    refusal(
        "are not those of the run that trained",
        f"{REPRODUCE} --eval pool.csv",
        "--eval fresh.csv --anchor-scores scores.csv",
        before=[LAUNCH, f"{PROMOTED} --eval fresh.csv {FROM_SCORES}"],
    ),
]

REFUSALS = [*READING, *ROLES, *LEARNERS, *ADOPTING, *COMPARING, *OPERATING, *EXPORTING, *VALIDATING]

# It takes a race, a crash, a network or a huge table to meet these files' errors, so test_rare_remedies.py does.
# Those that need a Dask cluster are met in tests/cluster.
ELSEWHERE = {
    "churn_core/cluster/table.py",
    "churn_core/method/training_set.py",
    "churn_core/method/workers.py",
    "churn_core/learners/matrix.py",
    "churn_core/studies/datasets.py",
    "deployments/scheduling.py",
    "churn_core/registry/transaction.py",
}
