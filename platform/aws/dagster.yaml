# The production instance, shared by the daemon, the web server and the workers.
storage:
  postgres:
    postgres_db:
      hostname: {env: DAGSTER_PG_HOST}
      port: {env: DAGSTER_PG_PORT}
      username: dagster
      password: {env: DAGSTER_PG_PASSWORD}
      db_name: dagster
      # SQLAlchemy 2.1 would pick psycopg 3, which dagster-postgres does not install.
      scheme: postgresql+psycopg2

run_launcher:
  module: headrace.launcher.spot
  class: SpotRunLauncher

concurrency:
  runs:
    # The dispatcher keeps to workers.max_workers; a second limit here would only starve the updates.
    max_concurrent_runs: -1

run_queue:
  dequeue_interval_seconds: 2
  dequeue_use_threads: true
  dequeue_num_workers: 4

run_monitoring:
  enabled: true
  poll_interval_seconds: 30
  # Long enough for an EC2 capacity provider to start an instance.
  start_timeout_seconds: 600
  # Longer than the 120 seconds that ECS gives a worker to stop.
  cancel_timeout_seconds: 180
  # With resuming on, a run that got SIGTERM would stay STARTED.
  max_resume_run_attempts: 0
  free_slots_after_run_end_seconds: 30

# The dispatcher queues a dead run's files again; Dagster must not do so as well.
run_retries:
  enabled: false

sensors:
  use_threads: true
  num_workers: 4

retention:
  sensor:
    purge_after_days: {skipped: 1, success: 30, failure: 30}

python_logs:
  python_log_level: INFO

# The UI shows these as a run's stdout. They hold dbt's log.
compute_logs:
  module: headrace.s3_run_logs
  class: S3RunLogs
  config:
    bucket: {env: HEADRACE_LOG_BUCKET}
    # Seconds between uploads while a run is going.
    upload_interval: 15

# Otherwise the UI opens with a sign-up form.
nux:
  enabled: false

telemetry:
  enabled: false
