# Dagster reads this file only from the folder that DAGSTER_HOME names.
telemetry:
  enabled: false

concurrency:
  runs:
    max_concurrent_runs: 2 # one run's encoder already uses every core
