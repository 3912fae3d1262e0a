# Dagster's own settings. `memsync ui` copies this file to <home>/dagster once; edit that copy.
telemetry:
  enabled: false
nux:
  enabled: false

# Keeps each step's events out of the terminal. The UI still shows them.
python_logs:
  python_log_level: INFO

run_queue:
  dequeue_interval_seconds: 1

# The sensors look every few seconds, and most looks find nothing.
retention:
  sensor:
    purge_after_days:
      skipped: 1
