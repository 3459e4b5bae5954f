# Approval from Prefect's UI, for a model that is retrained on a work pool. After deploying prefect.yaml:
#
#   DECHURN_MODEL=loans prefect deploy --all --prefect-file prefect-approval.yaml
#
# A Custom run of the deployment then approves or rejects the candidate that waits.
name: dechurn

# There is no code to fetch: the flow comes from the installed package.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

deployments:
  - name: "{{ $DECHURN_MODEL }}"
    entrypoint: churn_core.flows.approval.approval
    parameters:
      model: "{{ $DECHURN_MODEL }}"
    work_pool:
      name: dechurn
      job_variables:
        env:
          DO_NOT_TRACK: "true"
          MLFLOW_DISABLE_TELEMETRY: "true"
          PYTHONSAFEPATH: "1"
