# The instance that subsched runs. `dagster dev` reads the copy in the repository's root.
telemetry:
  enabled: false
nux:
  enabled: false

run_launcher:
  module: subsched_dagster.runtime.launcher
  class: HardenedDockerRunLauncher

# The store's claims limit concurrency, so the queue does not.
run_queue:
  max_concurrent_runs: -1
  dequeue_interval_seconds: 1
  dequeue_use_threads: true

run_monitoring:
  enabled: true
  poll_interval_seconds: 5
  max_resume_run_attempts: 0

# A pass that breaks off is resumed by the dispatch sensor, from the stage that the store names.
run_retries:
  enabled: false

# Each stage writes a log file of its own, and the readable part goes to the run's log.
compute_logs:
  module: subsched_dagster.runtime.internals
  class: NoOpComputeLogManager

sensors:
  use_threads: true
  num_workers: 32

auto_materialize:
  enabled: false
  use_sensors: false

retention:
  sensor:
    purge_after_days:
      skipped: 1
      failure: 14
      success: 14
