"""Serving the production flow on a schedule, with the rerun flow beside it."""

import os
import secrets
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from ratiocore.errors import InputError
from ratioflow.audit.store.lock import check_place
from ratioflow.flows.progress import say
from ratioflow.flows.server import prefect_home, prefect_server, users_server

if TYPE_CHECKING:
    from prefect.deployments.runner import RunnerDeployment

POLL_SECONDS = 5


def _password() -> tuple[str, str]:
    """The server's password, and where the operator finds it. It is never printed."""
    if given := os.environ.get("PREFECT_API_AUTH_STRING"):
        return given, "PREFECT_API_AUTH_STRING"
    (file := prefect_home() / "ratioflow-password").touch(mode=0o600)
    if not file.read_text().strip():
        file.write_text(f"admin:{secrets.token_urlsafe(18)}")
    return file.read_text().strip(), str(file)


def _name(config: Path, out: Path) -> str:
    """A deployment replaces any other of its name, so the name stands for the whole paths."""
    paths = sha256(os.fsencode(f"{config}\0{out.resolve()}")).hexdigest()[:8]
    return f"{config.parent.name} {config.stem} {paths}".translate(str.maketrans("%&><", "____"))


def _deployments(
    config: Path, out: Path, cron: str, timezone: str, dask: str | None
) -> list["RunnerDeployment"]:
    from prefect.deployments.runner import RunnerDeployment
    from prefect.schedules import Cron
    from prefect.types.entrypoint import EntrypointType

    from ratioflow.flows.production import production
    from ratioflow.flows.rerun import rerun

    try:
        schedule = Cron(cron, timezone=timezone)
        nightly = RunnerDeployment.from_flow(
            production,
            name=_name(config, out),
            schedule=schedule,
            parameters={"config": str(config), "out": str(out), "scheduled": True, "dask": dask},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
    except ValueError:
        raise InputError(
            f"'{cron}' in '{timezone}' is not a schedule. Give five fields, as in \"0 2 * * *\" "
            "for 02:00 each night, and a zone such as Europe/Amsterdam."
        ) from None
    on_request = RunnerDeployment.from_flow(
        rerun,
        name=nightly.name,
        parameters={"dask": dask},
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    return [nightly, on_request]


def serve(
    config: Path, out: Path, cron: str, timezone: str, port: int | None, dask: str | None
) -> None:
    """Runs until it is stopped."""
    import prefect

    check_place(out)
    deployments = _deployments(config, out, cron, timezone, dask)
    password, kept_in = ("", "") if users_server() else _password()
    with prefect_server(port, password) as server:
        server.wait_until_ready()
        say(f"Running {config} at '{cron}' ({timezone}), into {out}")
        say(f"Prefect: {server.url.removesuffix('/api')}")
        if server.process is not None:
            say(f"Its password is in {kept_in}")
        prefect.serve(
            *deployments, limit=1, print_starting_message=False, query_seconds=POLL_SECONDS
        )
