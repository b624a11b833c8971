"""The Prefect server that a flow reports to: the user's, or else one of our own."""

import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from ratiocore.errors import InputError

LOOPBACK = "127.0.0.1"
USUAL_PORT = 4200
STARTUP_SECONDS = 180
SHUTDOWN_SECONDS = 10

LOG = "ratioflow.log"
DATABASE = "ratioflow.db"
"""Our server's own. It would migrate the user's prefect.db, which their Prefect could not read."""


def prefect_home() -> Path:
    """Made if it is absent."""
    from prefect.settings import get_current_settings

    home = Path(get_current_settings().home).absolute()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / LOG).touch()
    except OSError as error:
        raise OSError(
            f"Prefect's folder {home} cannot be written: {error.strerror}. Name another in "
            "PREFECT_HOME."
        ) from None
    return home


def users_server() -> str | None:
    """PREFECT_API_URL, wherever Prefect finds it: the environment, a profile or prefect.toml."""
    from prefect.settings import get_current_settings

    return get_current_settings().api.url or None


@dataclass(frozen=True)
class Server:
    url: str
    process: subprocess.Popen[bytes] | None = None  # None for the user's

    def stop(self) -> None:
        if self.process is not None:
            try:
                self.process.communicate(timeout=SHUTDOWN_SECONDS)
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()

    @contextmanager
    def needed(self) -> Iterator[None]:
        import httpx

        try:
            yield
        except httpx.HTTPError as error:
            raise ConnectionError(
                f"The Prefect server at {self.url} was lost ({type(error).__name__}). The work may "
                "have been published all the same: see `ratioflow status`."
            ) from None

    def wait_until_ready(self) -> None:
        import httpx
        from prefect import get_client

        if self.process is not None:
            try:  # the socket listens already, so this returns as soon as the server has started
                httpx.get(f"{self.url}/health", timeout=STARTUP_SECONDS, trust_env=False)
            except httpx.HTTPError:
                raise ConnectionError(
                    f"Prefect's server did not start. Its log is {prefect_home()}/{LOG}."
                ) from None
            return
        try:
            with get_client(sync_client=True) as client:
                client.read_flows(limit=1)
        except (httpx.HTTPError, RuntimeError) as error:
            raise ConnectionError(
                f"The Prefect server at {self.url} does not answer, or refuses the password "
                f"({type(error).__name__}). Start it and check PREFECT_API_AUTH_STRING, or set "
                "PREFECT_API_URL to nothing to let ratioflow start its own."
            ) from None


@contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    before = {key: os.environ.get(key) for key in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for key, value in before.items():
            os.environ.pop(key) if value is None else os.environ.update({key: value})


def _listen(port: int | None) -> socket.socket:
    """None is Prefect's usual port, or any other if that is taken."""
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise InputError(f"Port {port}: {error.strerror}. Choose another with --port.") from None


def _launch(home: Path, port: int | None, password: str, lasting: bool) -> Server:
    listener = _listen(port)
    origin = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
    database = f"sqlite+aiosqlite:///{DATABASE}"  # relative, as a URL cannot hold every path
    settings = {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": database,
        "PREFECT_API_DATABASE_CONNECTION_URL": database,
        "PREFECT_API_URL": f"{origin}/api",
        "PREFECT_API_AUTH_STRING": password,
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": origin,
        "PREFECT_SERVER_UI_ENABLED": str(lasting),
        "PREFECT_SERVER_UI_API_URL": f"{origin}/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ratioflow-ui"),
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": str(lasting),
        "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": str(lasting),  # it imports every plug-in
        "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": str(lasting),
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",  # under 1 it spins
    }
    program = [sys.executable, "-P", str(Path(__file__).with_name("server_process.py"))]
    with listener, (home / LOG).open("ab") as log:
        process = subprocess.Popen(
            [*program, str(listener.fileno()), "lasting" if lasting else "brief"],
            cwd=home,
            env=os.environ | settings,
            stdin=subprocess.PIPE,  # it stops when this closes, even if we are killed
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # so that Ctrl-C leaves it time to record the flow's end
        )
    return Server(f"{origin}/api", process)


def _head_start(password: str) -> tuple[Path | None, Server | None]:
    """Prefect takes a second to import and tell us its settings. A server that has run in the
    likely home before starts meanwhile."""
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser().absolute()
    if (
        "prefect" in sys.modules
        or os.environ.get("PREFECT_API_URL")
        or not os.access(home / LOG, os.W_OK)
    ):
        return None, None
    return home, _launch(home, 0, password, lasting=False)


def _own_or_none(port: int | None, secret: str, lasting: bool) -> Server | None:
    """None if the user has a server."""
    guessed_home, early = (None, None) if lasting else _head_start(secret)
    home = None if users_server() else prefect_home()
    if early and home == guessed_home:
        return early
    if early and early.process:
        early.process.kill()
        early.stop()
    return _launch(home, port, secret, lasting) if home else None


@contextmanager
def _using(server: Server, secret: str) -> Iterator[Server]:
    unproxied = [os.environ.get("no_proxy", os.environ.get("NO_PROXY")), LOOPBACK]
    client = {"PREFECT_API_URL": server.url, "PREFECT_API_AUTH_STRING": secret}
    try:
        with _environment(client | {"no_proxy": ",".join(filter(None, unproxied))}):
            from prefect import settings

            with settings.temporary_settings({getattr(settings, k): v for k, v in client.items()}):
                yield server
    finally:
        server.stop()


@contextmanager
def prefect_server(port: int | None = 0, password: str | None = None) -> Iterator[Server]:
    """Use the user's server, or start one on loopback. One with a `password` has the UI."""
    secret = password or f"ratioflow:{secrets.token_urlsafe(24)}"
    own = _own_or_none(port, secret, lasting=password is not None)
    with _using(own, secret) if own else nullcontext(Server(users_server() or "")) as server:
        try:
            yield server
        finally:  # the states of tasks, and the logs, are sent in the background
            from prefect.events.worker import EventsWorker
            from prefect.logging.handlers import APILogWorker

            for worker in (EventsWorker, APILogWorker):
                worker.drain_all(timeout=SHUTDOWN_SECONDS)
