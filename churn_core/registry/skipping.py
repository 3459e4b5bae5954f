"""Tell whether a train run has anything to do."""

from churn_core.config import TrainSettings
from churn_core.findings import Finding, finding
from churn_core.legacy.run_keys import earlier_candidate_keys, earlier_run_keys
from churn_core.registry.approvals import about_waiting, latest_submission
from churn_core.registry.state import RegistryState
from churn_core.registry.trials import latest_trial
from churn_core.run.identity import candidate_key, run_key
from churn_core.run.inputs import RunInputs


def reason_to_skip(state: RegistryState, settings: TrainSettings, inputs: RunInputs, code: str) -> Finding | None:
    if settings.force:
        return None
    trial, submission, anchor = latest_trial(state), latest_submission(state), state.champion
    overrides = settings.promote == "never" or (settings.promote == "always" and not settings.require_approval)
    if submission and submission.state == "waiting" and not overrides:
        return about_waiting(submission.entry)
    could_start_trial = settings.promote not in ("always", "never") and inputs.evaluation.labels.isna().any()
    # The verdict on one-sided labels offers to run again with them accepted. No review's labels are lost by that.
    accepts = settings.accept_one_sided and trial and trial.start.metrics.get("one_sided") and not trial.last_review
    if trial and trial.state == "pending" and could_start_trial and not accepts:
        return finding("trial-pending")
    withdrawn = state.withdrawn_keys()
    candidates = [candidate_key(settings, inputs, code), *earlier_candidate_keys(settings, inputs)]
    if version := next((withdrawn[key] for key in candidates if key in withdrawn), None):
        return finding("rolled-back-before", version=version)
    rejections = (e for e in reversed(state.entries) if e.kind == "reject" and e.anchor_version == anchor)
    if rejection := next((entry for entry in rejections if entry.candidate_key in candidates), None):
        return finding("rejected-before", time=f"{rejection.time:%Y-%m-%d %H:%M}")
    keys = [run_key(settings, inputs, code), *earlier_run_keys(settings, inputs)]
    for earlier in (entry for entry in reversed(state.entries) if entry.run_key in keys):
        if trial and trial.state == "void" and trial.start.id == earlier.id:
            continue
        if submission and submission.state == "void" and submission.entry.candidate == earlier.id:
            continue
        if anchor is None and state.version_of(earlier.id):  # that version has been deleted since
            continue
        if earlier.anchor_version == anchor or (anchor and state.version_of(earlier.id) == anchor):
            return finding("unchanged", time=f"{earlier.time:%Y-%m-%d %H:%M}", decision=earlier.decision)
    return None
