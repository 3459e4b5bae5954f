"""The sentences and tables of a backtest's report, as in `claims`. Their figures come from each replayed run."""

import tomllib
from statistics import fmean

from scipy.stats import sem

TOLERANCE, MAX_LOSS, MOST_CHURN = 0.002, 0.01, 0.9  # the defaults


def mean(policy, name):
    return fmean(getattr(step, name) for step in policy.versions)


def losses(r, policy):
    """Each figure that has a bar: the policy's loss against retraining every time, and that bar."""
    always = r.loop[0]

    def rise(name):
        return mean(policy, name) / mean(always, name) - 1

    found = {"churn": (1 + rise("churn"), MOST_CHURN)}
    if cutoff := r.given.threshold:
        found["cost"] = rise("cost"), TOLERANCE * 2 * cutoff * (1 - cutoff) / mean(always, "cost")
    else:
        found["accuracy"] = mean(always, "accuracy") - mean(policy, "accuracy"), TOLERANCE
    return found | {"log loss": (rise("log_loss"), MAX_LOSS)}


def meets(r, policy):
    return all(loss <= bar for loss, bar in losses(r, policy).values())


def chosen(r):
    (policy,) = (each for each in r.loop if each.policy == r.best_policy)
    return policy


def trade(r):
    (churn, _), *others = losses(r, chosen(r)).values()
    effects = [
        f"{abs(100 * loss):.2f} points {'lower' if loss > 0 else 'higher'} accuracy"
        if name == "accuracy"
        else f"{abs(loss):.2%} {'higher' if loss > 0 else 'lower'} {name}"
        for name, (loss, _) in zip(list(losses(r, chosen(r)))[1:], others, strict=True)
    ]
    return f"{1 - churn:.0%} less churn than retraining every time, with {' and '.join(effects)}"


def lines(config, between=" "):
    return between.join(config.splitlines())


def advice(r):
    policy, config = chosen(r), tomllib.loads(r.config)
    flags = f"--operator {config['operator']} --alpha {config['alpha']} --promote {config['promote']}"
    if not (meets(r, policy) and not meets(r, r.loop[2]) and vars(policy.changes).items() <= config.items()):
        return None
    return (
        f"Backtest: other settings would do better than yours. Good: the settings below give {trade(r)}. Use {flags}: "
        f'{trade(r)}. Use the policy "{policy.policy}". Put this in your config file: {lines(r.config)}'
    )


def no_advice(r):
    policies, nearest = r.loop[2:], chosen(r)
    if any(meets(r, each) for each in policies):
        return None
    missed = ", and ".join(
        f"its rise in {name} is {loss:.2%} (the bar: {bar:.2%})"
        for name, (loss, bar) in losses(r, nearest).items()
        if loss > bar
    )
    calmer = [each for each in policies if losses(r, each)["churn"][0] <= MOST_CHURN]
    assert nearest is min(calmer, key=lambda each: mean(each, r.name))
    weaker = sum(each.changes.alpha is not None for each in policies)
    return (
        "Backtest: no anchored policy that was tried meets every bar. No anchored policy that was tried meets every "
        f"bar, so use --operator none. Anchored policies tried: {len(policies)}, of which {weaker} with a weaker "
        f'anchor. The nearest is "{nearest.policy}", but {missed}. If you can accept that, it gives {trade(r)}. If you '
        f'can accept its loss, "{nearest.policy}" gives {trade(r)}. Its settings: {lines(r.nearest_config, "; ")}. Or '
        "accept the nearest policy's loss: its settings are below. Retrain in the ordinary way, where no test can stop "
        'a new version. Put this in your config: operator = "none" promote = "always" refit = true'
    )


def replay(r):
    retrains, always, metric = r.given.periods - 3, r.loop[0], "cost" if r.given.threshold else "accuracy"
    cutoff = f'{r.given.threshold}, on the probability of "1"' if r.given.threshold else "none set"
    return (
        f"Learner: {r.given.learner}. Cut-off: {cutoff}. Metric: {metric}. This is a replay of {retrains} retrains on "
        f"past rows. So few retrains may mislead: replay more periods if you can. The loop: {retrains} retrains, "
        "with the champion scored on the next period. "
        "Accuracy and log loss are differences from retraining every time, which "
        f"has {mean(always, 'accuracy'):.2%} and {mean(always, 'log_loss'):.4f}. Gain kept is the share that a policy "
        f"keeps of how much retraining improves {metric}. A new random seed alone flips {r.seed_churn:.2%} of "
        "predictions. Then retrain whenever new data arrives: dechurn train --config FILE"
    )


def named_policies(r):
    return {("yours: " if each is r.loop[2] else "") + each.policy: each for each in [*r.loop, r.rival]}


def promotions(policy):
    return sum(step.decision == "promoted" for step in policy.versions)


def bars_table(r):
    def cell(name, value):
        return {"churn": f"{value:.2f}", "accuracy": f"{100 * value:z.2f} points"}.get(name, f"{value:z.2%}")

    rows = [["the bar: at most", "", *(cell(name, bar) for name, (_, bar) in losses(r, r.loop[2]).items())]]
    for title, policy in list(named_policies(r).items())[2:-1]:
        verdict = "no" if not meets(r, policy) else "yes" if promotions(policy) else "promotes nothing"
        cells = [cell(name, loss) + " (misses)" * (loss > bar) for name, (loss, bar) in losses(r, policy).items()]
        rows.append([title, verdict, *cells])
    return rows


def gain_kept(r, policy):
    """It is shown only if the mean gain from retraining is more than its standard error."""
    always, never = r.loop[:2]
    better = -1 if r.name == "cost" else 1
    pairs = zip(always.versions, never.versions, strict=True)
    gains = [better * (getattr(new, r.name) - getattr(old, r.name)) for new, old in pairs]
    kept = better * (mean(policy, r.name) - mean(never, r.name)) / fmean(gains)
    return f"{kept:z.0%}" if fmean(gains) > sem(gains) else "-"


def policies_table(r):
    always = r.loop[0]
    return [
        [
            title,
            f"{promotions(policy)} of {r.given.periods - 3}",
            f"{mean(policy, 'churn'):.2%}",
            f"{mean(policy, 'churn') / mean(always, 'churn'):.2f}",
            *([f"{mean(policy, 'cost'):.4f}"] if r.given.threshold else []),
            f"{100 * (mean(policy, 'accuracy') - mean(always, 'accuracy')):+z.2f}",
            f"{mean(policy, 'log_loss') / mean(always, 'log_loss') - 1:+.1%}",
            gain_kept(r, policy),
        ]
        for title, policy in named_policies(r).items()
    ]


def operators_table(r):
    plain = r.rows[0]
    return [
        [
            name,
            f"{mean(row, 'churn'):.2%}",
            f"{mean(row, 'churn') / mean(plain, 'churn'):.2f}",
            f"{fmean(step.flip_backs for step in row.versions[1:]):.2%}",
            f"{mean(row, 'accuracy'):.2%}",
            f"{100 * (mean(row, 'accuracy') - mean(plain, 'accuracy')):+z.2f}",
        ]
        for name, row in zip(["plain retrain", *r.given.operators], r.rows, strict=True)
    ]


def backtest_tables(r):
    """Return the rows of each table, by the title of its section."""
    runs = [[str(n), step.decision, step.reason, step.operator] for n, step in enumerate(r.loop[2].versions, 2)]
    return {
        "Which policies meet the bars": bars_table(r),
        "The policies side by side": policies_table(r),
        "Your settings, run by run": runs,
        "The operators alone": operators_table(r),
    }


BACKTESTS = [advice, no_advice, replay]
