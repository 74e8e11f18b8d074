# The embedded Dagster instance.
instance_class:
  module: headrace.event_storage
  class: EmbeddedInstance

telemetry:
  enabled: false

# Dagster's sign-up form would cover the first visit to the UI.
nux:
  enabled: false

# At DEBUG, the terminal gets a line for each partition and check.
python_logs:
  python_log_level: INFO

run_queue:
  dequeue_interval_seconds: 1

run_monitoring:
  enabled: true
  # Only for a start that hangs. The dispatcher fails a run sooner if nothing is starting it any more.
  start_timeout_seconds: 1800
  poll_interval_seconds: 15
  max_resume_run_attempts: 0
  free_slots_after_run_end_seconds: 10

# With threads, Dagster would stop its code server under running ticks, and Ctrl-C would print tracebacks.
sensors:
  use_threads: false

retention:
  sensor:
    purge_after_days: {skipped: 1, success: 30, failure: 30}
  schedule:
    purge_after_days: 90
