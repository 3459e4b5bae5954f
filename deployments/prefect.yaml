# Retraining on a work pool. With dechurn installed beside the worker, and PREFECT_API_URL set:
#
#   prefect work-pool create dechurn --type process
#   DECHURN_MODEL=loans DECHURN_CONFIG=/srv/loans/dechurn.toml prefect deploy --all --prefect-file prefect.yaml
#   prefect worker start --pool dechurn --limit 1
#
# Runs take MLFLOW_TRACKING_URI and DECHURN_HOME from the worker's environment.
name: dechurn

# There is no code to fetch: the flow comes from the installed package.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

deployments:
  - name: "{{ $DECHURN_MODEL }}"  # so that each model has a deployment of its own
    entrypoint: churn_core.flows.train.retrain
    parameters:
      config: "{{ $DECHURN_CONFIG }}"  # a path that the worker can read
    schedules:
      - cron: "0 3 * * *"
        timezone: UTC
    # The worker's --limit keeps runs apart. A slot here would be lost for good if the server restarted during a run.
    concurrency_limit: null
    work_pool:
      name: dechurn
      job_variables:
        env:
          DECHURN_SCHEDULED_MODEL: "{{ $DECHURN_MODEL }}"  # whose history counts a run that cannot read its config
          DO_NOT_TRACK: "true"
          MLFLOW_DISABLE_TELEMETRY: "true"
          MLFLOW_UV_AUTO_DETECT: "false"
          PYTHONSAFEPATH: "1"
