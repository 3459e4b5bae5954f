from churn_core.deployments.cli import main

main()
