"""A run's private folder while it is made. Tasks share nothing else."""

import mmap
import pickle
import secrets
import shutil
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Generic, TypeVar, cast

from ratiocore.arrays import Floats
from ratioflow.audit.store.lock import unfinished
from ratioflow.audit.store.runs import DATABASE
from ratioflow.intake.config.document import Config
from ratioflow.intake.database import Connection, connect

ALIGNMENT = 64


Value = TypeVar("Value")


@dataclass(frozen=True)
class Slot(Generic[Value]):
    """Names what one task leaves for another, and its type."""

    name: str


CONFIG = Slot[Config]("config")
AMOUNTS = Slot[Floats]("amounts")  # by column


@dataclass(frozen=True)
class Staging:
    root: Path
    run_id: str
    started: datetime

    @property
    def out(self) -> Path:
        """The folder of runs."""
        return self.root.parent

    @property
    def draft(self) -> Path:
        """Becomes the run's folder."""
        return self.root / "run"

    @property
    def scratch(self) -> Path:
        return self.root / "scratch"

    @property
    def config(self) -> Config:
        return self.get(CONFIG)

    def connect(self, ample: bool = False) -> Connection:
        operation = self.config.settings.run
        limit = operation.ample_memory if ample else operation.memory_limit
        connection = connect(self.draft / DATABASE, spill=self.scratch, memory_limit=limit)
        connection.execute("SET fsync_mode = 'NONE'")  # publishing flushes the draft, once
        return connection

    def clear(self) -> None:
        """Remove all that the tasks have left for each other. It takes seconds for a census."""
        for file in self.root.iterdir():
            if file.is_file() and file != self._file(CONFIG.name, ()):
                file.unlink()

    def _file(self, slot: str, key: tuple[str, ...]) -> Path:
        # Keys hold the user's names, which must not become paths.
        return self.root / f"{slot}-{sha256(repr(key).encode()).hexdigest()[:20]}"

    def put(self, slot: Slot[Value], value: Value, *key: str) -> None:
        """Store a task's result, whole or not at all, with its arrays laid out for mapping."""
        buffers: list[pickle.PickleBuffer] = []
        shell = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        draft = self.root / secrets.token_hex(8)
        with draft.open("wb") as file:
            pickle.dump((shell, [buffer.raw().nbytes for buffer in buffers]), file)
            for buffer in buffers:
                file.write(bytes(-file.tell() % ALIGNMENT))
                file.write(buffer.raw())
        draft.replace(self._file(slot.name, key))

    def get(self, slot: Slot[Value], *key: str) -> Value:
        """Arrays are mapped, not read: only what a task touches takes up memory."""
        with self._file(slot.name, key).open("rb") as file:
            shell, sizes = pickle.load(file)
            end = file.tell()
            mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        buffers = []
        for size in sizes:
            start = end + -end % ALIGNMENT
            buffers.append(mapped[start : (end := start + size)])
        return cast(Value, pickle.loads(shell, buffers=buffers))


@dataclass(frozen=True)
class StagedAmounts(MutableMapping[str, Floats]):
    """A census's amounts, each mapped from its own file while it is used."""

    staging: Staging
    names: list[str] = field(default_factory=list)

    def __getitem__(self, name: str) -> Floats:
        if name not in self.names:
            raise KeyError(name)
        return self.staging.get(AMOUNTS, name)

    def __setitem__(self, name: str, amounts: Floats) -> None:
        self.staging.put(AMOUNTS, amounts, name)
        if name not in self.names:
            self.names.append(name)

    def __delitem__(self, name: str) -> None:
        self.names.remove(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


@contextmanager
def staged(out: Path, config: Config) -> Iterator[Staging]:
    """A new staging folder, removed at the end. `out` must be locked."""
    now = datetime.now(UTC)
    staging = Staging(unfinished(out.resolve()), f"{now:%Y%m%dT%H%M%S}-{secrets.token_hex(2)}", now)
    try:
        for folder in (staging.root, staging.draft, staging.scratch):
            folder.mkdir(mode=0o700)
        staging.put(CONFIG, config)
        yield staging
    finally:
        root = staging.root
        with suppress(OSError):  # so that a task that outlives Ctrl-C can add nothing to it
            root = root.rename(unfinished(out))
        shutil.rmtree(root, ignore_errors=True)
