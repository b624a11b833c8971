"""ratioflow: robust ratio imputation for business censuses."""

import os

# These libraries report usage unless told otherwise, some of them while being imported. Every
# module of ratioflow is reached through this file, so it runs first; child processes inherit it.
for _name, _value in {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}.items():
    os.environ.setdefault(_name, _value)
