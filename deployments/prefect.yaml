# Deployments for a process work pool. docs/runbook.md has the commands.
# The flows come from the installed package, so a worker pulls no code.
name: ratioflow
pull: []

definitions:
  pool: &pool
    name: ratioflow
    job_variables:
      env:
        DO_NOT_TRACK: "1"
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
        PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS: "false"

deployments:
  - name: nightly
    entrypoint: ratioflow.flows.production:production
    work_pool: *pool
    concurrency_limit: 1
    parameters:
      config: "{{ $RATIOFLOW_CONFIG }}"
      scheduled: true
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC

  - name: on-request
    entrypoint: ratioflow.flows.rerun:rerun
    work_pool: *pool

  - name: on-request
    entrypoint: ratioflow.flows.simulate:simulate
    work_pool: *pool
    parameters:
      config: "{{ $RATIOFLOW_CONFIG }}"
