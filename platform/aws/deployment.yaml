# The image merges this over the project's headrace.yaml. The stack sets the variables, and also
# HEADRACE_LANDING, HEADRACE_QUEUE_URL and HEADRACE_UI_URL.
lake: ${HEADRACE_LAKE}
ledger: ${HEADRACE_LEDGER}
# The image has the dbt project here, wherever it came from.
dbt_project: dbt
# A container's disk vanishes with it, so DuckDB will not do. The project supplies the other settings.
warehouse:
  type: bigquery
workers:
  cluster: ${HEADRACE_CLUSTER}
  task_definition: ${HEADRACE_WORKER_TASK}
  subnets: ${HEADRACE_SUBNETS}
  security_groups: ${HEADRACE_WORKER_GROUP}
