"""A Prefect server on an inherited socket, which stops when its standard input closes.

It runs in Prefect's home folder.
"""

import fcntl
import gc
import os
import socket
import sys
import threading
import time

GRACE_SECONDS = 10


def main(handle: str, kind: str) -> None:
    gc.disable()  # start-up makes millions of lasting objects, and no garbage worth collecting
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=kind == "brief", final=True)
    gc.freeze()
    gc.enable()
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2))

    # Servers that start together would both migrate the database, so they take turns.
    turn = os.open("ratioflow.lock", os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(turn, fcntl.LOCK_EX)

    def watch() -> None:
        while not server.started:
            time.sleep(0.05)
        os.close(turn)
        sys.stdin.buffer.read()
        server.should_exit = True
        time.sleep(GRACE_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    server.run(sockets=[socket.socket(fileno=int(handle))])
    os._exit(0)  # the database is closed; unloading the modules would take a second more


if __name__ == "__main__":
    main(*sys.argv[1:])
