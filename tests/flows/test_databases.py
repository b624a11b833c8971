"""Extracts from SQLite, and from a PostgreSQL server that these tests start on loopback."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import threading
import tomllib
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from harness import LEVELS, RULES, census, query, write_project
from ratiocore.errors import InputError
from ratioflow.flows.production import production
from ratioflow.intake.config.document import parse_config
from ratioflow.intake.database import connect
from ratioflow.intake.load.ingest import ingest

MARKER = "zqxjsecret"
PASSWORD = f"{MARKER} p@ss/w:rd%"
LONG = "1234.00000000000000000001"


def project(folder, extract):
    (config := folder / "job.toml").write_text(f'[extract]\nid = "id"\n{extract}\n{LEVELS}{RULES}')
    return config


def said(ran):
    return " ".join((ran.out + ran.err).split())


def traces(folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    return [file for file in files if MARKER.encode() in file.read_bytes()]


@pytest.fixture(scope="module")
def from_a_file(ratioflow, tmp_path_factory):
    run = ratioflow("run", write_project(tmp_path_factory.mktemp("file")), "--json").folder
    return query(run, "FROM completed ORDER BY id")


def change(folder, statement):
    with closing(sqlite3.connect(folder / "re turns#1.db")) as database, database:
        database.execute(statement)


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "re turns#1.db")) as database:
        census().to_sql("my returns", database, index=False)
    return 'url = "sqlite:///re turns#1.db"\n'


def test_a_table_is_run_skipped_rerun_and_refused_as_a_file_is(
    ratioflow, tmp_path, sqlite, from_a_file
):
    config = project(tmp_path, f'{sqlite}table = "my returns"')
    first = ratioflow("run", config, "--json").folder
    assert query(first, "FROM completed ORDER BY id").equals(from_a_file)

    change(tmp_path, "UPDATE [my returns] SET rowid = 1000 - rowid")  # only the order changes
    assert production(str(config), scheduled=True, return_state=True).name == "Skipped"

    change(tmp_path, "UPDATE [my returns] SET sales = 4321 WHERE id = '00010'")
    second = ratioflow("rerun", first, "--changed", "--json").folder
    difference = ratioflow("diff", first, second, "--json").json
    assert difference["records"] == {"added": 0, "removed": 0, "changed": 1}

    change(tmp_path, "DELETE FROM [my returns] WHERE id > '00300'")
    assert "--accept-shrink" in said(ratioflow("run", config))


@pytest.mark.parametrize(
    ("extract", "cause"),
    [
        ('table = "returns"', "no such table: returns"),
        ('query = "DELETE FROM [my returns] RETURNING *"', "readonly database"),
        ("query = \"SELECT * FROM [my returns] WHERE id LIKE ':x%'\"", "no records"),
        ('query = "SELECT *, sales FROM [my returns]"', "'sales' twice"),
        ("", "either a `query` or a `table`"),
        ('table = "t"\npath = "a.csv"', "either the `path`"),
        ('table = "t"\npassword_env = "NOT_SET_ANYWHERE"', "is not set"),
        ('table = "t"\npassword_secret = "no-such-block"', "no Secret block"),
        ('table = "t"\nadbc = "absent"', "pip install adbc-driver-absent"),
    ],
)
def test_a_fault_is_named(ratioflow, tmp_path, sqlite, extract, cause):
    ran = ratioflow("check", project(tmp_path, sqlite + extract))
    assert (ran.code, cause in said(ran)) == (2, True), ran.err


def test_an_sqlite_file_that_is_absent_is_not_made(ratioflow, tmp_path):
    config = project(tmp_path, 'url = "sqlite:///absent.db"\ntable = "t"')
    assert "there is no file" in said(ratioflow("check", config))
    assert [*tmp_path.iterdir()] == [config]


@example(";", "=")
@given(st.text("a@/:?&#%=;'\"\\ é", max_size=4), st.text("a@/:?&#%=;'\"\\ é", max_size=4))
def test_no_password_stays_in_a_configuration_or_its_refusal(before, after):
    password = f"{MARKER}{before}{MARKER}{after}{MARKER}"
    for url in (f"db://me:{password}@host/x", f"db://me@host:1/x?a=b&password={password}"):
        escaped = url.replace("\\", "\\\\").replace('"', '\\"').replace("e", "\\u0065")
        text = f'[extract] # was {url}\nid = "id"\ntable = "t"\nurl = """{escaped}"""\n{RULES}'
        try:
            config = parse_config(text, Path("job.toml"))
            kept = f"{config} {tomllib.loads(config.text)}"
        except ValueError as refusal:
            kept = str(refusal)
        assert MARKER not in kept


@pytest.fixture(scope="module")
def port():
    """Of a PostgreSQL server with the table `returns`, which the user `office` may read."""
    on_path = [Path(found).resolve() for found in [shutil.which("initdb")] if found]
    if not (found := on_path or sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))):
        pytest.skip("PostgreSQL is not installed")
    account = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def call(program, *arguments):
            command = [found[-1].with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=account, cwd=folder, check=True, capture_output=True)

        (secret := Path(folder) / "password").write_text(PASSWORD)
        for path in (folder, secret) if account else ():
            shutil.chown(path, account)
        call("initdb", "-N", "-EUTF8", "-Uoffice", "-Ascram-sha-256", f"--pwfile={secret}")
        call("pg_ctl", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k ''", "start")
        try:
            fill(port)
            yield port
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


def fill(port):
    with psycopg.connect(url(port, password=True)) as connection:
        connection.execute("""CREATE TABLE returns (id char(7), division text, "group" text,
            employees numeric(9, 2), expenditure float8, sales numeric, salary real)""")
        with connection.cursor().copy("COPY returns FROM STDIN (FORMAT csv)") as copy:
            copy.write(census().to_csv(index=False, header=False))


def url(port, scheme="postgresql", password=False):
    typed = f":{quote(PASSWORD, safe='')}" if password else ""
    return f"{scheme}://office{typed}@127.0.0.1:{port}/postgres"


@pytest.fixture(params=["postgresql", "postgresql+psycopg"], ids=["ADBC", "SQLAlchemy"])
def scheme(request, monkeypatch):
    monkeypatch.setenv("RETURNS_PASSWORD", PASSWORD)
    return request.param


def postgresql(folder, port, scheme, sql):
    login = f'url = "{url(port, scheme)}"\npassword_env = "RETURNS_PASSWORD"'
    return project(folder, f"{login}\nquery = '''{sql}'''")


@contextmanager
def cut_once(port, after):
    """A port that leads to the server, and drops its first connection after so many bytes."""
    listener, connections = socket.create_server(("127.0.0.1", 0)), []

    def pump(source, sink, most):
        with suppress(OSError):
            while most > 0 and (data := source.recv(min(most, 4096))):
                sink.sendall(data)
                most -= len(data)
            for end in (source, sink):
                end.shutdown(socket.SHUT_RDWR)

    def serve():
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                most = 2**40 if connections else after
                connections.append(ends)
                threading.Thread(target=pump, args=(*ends, 2**40), daemon=True).start()
                threading.Thread(target=pump, args=(*ends[::-1], most), daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
    try:
        yield listener.getsockname()[1], connections
    finally:
        listener.shutdown(socket.SHUT_RDWR)
        for end in [listener, *(end for ends in connections for end in ends)]:
            end.close()


@pytest.mark.slow
def test_a_connection_lost_midway_is_tried_again_and_digits_are_kept(
    ratioflow, tmp_path, port, scheme, from_a_file
):
    sql = f"""SELECT *, repeat('%', 1000) AS filler, {LONG} AS exact FROM returns; -- all of it"""
    with cut_once(port, 300_000) as (through, connections):
        run = ratioflow("run", postgresql(tmp_path, through, scheme, sql), "--json").folder
    assert len(connections) == 2
    completed = query(run, "FROM completed ORDER BY id")
    assert completed.drop(columns=["filler", "exact"]).equals(from_a_file)
    assert {*completed["exact"]} == {LONG}


@pytest.mark.slow
def test_a_connection_that_is_always_lost_publishes_nothing(ratioflow, tmp_path, port, scheme):
    sql = """SELECT *, CASE WHEN id = '00300' THEN pg_terminate_backend(pg_backend_pid()) END AS x
        FROM returns"""
    ran = ratioflow("run", postgresql(tmp_path, port, scheme, sql))
    assert (ran.code, "connection to the database was lost" in said(ran)) == (1, True)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("row", ["00000", "00300"])
def test_a_message_that_quotes_a_record_is_not_shown(ratioflow, tmp_path, port, scheme, row):
    sql = f"SELECT *, (CASE WHEN id = '{row}' THEN id || 'x' END)::int AS n FROM returns"
    ran = ratioflow("check", postgresql(tmp_path, port, scheme, sql))
    assert (ran.code, "the query failed" in said(ran), f"{row}x" in said(ran)) == (2, True, False)


def loaded_sales(folder, extract):
    path = project(folder, extract)
    with connect() as connection:
        ingest(parse_config(path.read_text(), path), [], connection, folder, ["sales", "salary"])
        found = connection.execute("SELECT sales, salary FROM records").fetchall()
        return found, connection.execute("SELECT text, problem FROM originals").fetchall()


def test_only_text_is_subject_to_a_decimal_mark(tmp_path, port, scheme):
    def read(other, setting=""):
        rows = f"(1, '1,234', 1.234), (2, '{other}', 12.5), (3, NULL, {LONG}), (4, NULL, 'NaN')"
        sql = f"SELECT * FROM (VALUES {rows}) AS returns (id, sales, salary)"
        login = f'url = "{url(port, scheme, password=True)}"\n{setting}'
        return loaded_sales(tmp_path, f'{login}\nquery = "{sql}"')

    with pytest.raises(InputError, match="row 1, column 'sales', is ambiguous"):
        read("7")
    rest = [(None, 1234), (None, None)]
    assert read("7,5") == ([(1.234, 1.234), (7.5, 12.5), *rest], [(LONG, "rounded")])
    assert read("7.5")[0] == [(1234, 1.234), (7.5, 12.5), *rest]
    assert read("7", 'decimal = "."')[0] == [(1234, 1.234), (7, 12.5), *rest]


def test_numbers_and_text_in_one_column_of_sqlite_are_told_apart(tmp_path, sqlite):
    def read(text):
        rows = f"SELECT 1 id, 1.234 sales, 5 salary UNION VALUES (2, 2.5, 6), (3, '{text}', 7)"
        return loaded_sales(tmp_path, f'{sqlite}query = "{rows}"')[0]

    with pytest.raises(InputError, match="row 3, column 'sales', is ambiguous"):
        read("1,234")
    assert read("7,5") == [(1.234, 5), (2.5, 6), (7.5, 7)]
    assert read("NA") == [(1.234, 5), (2.5, 6), (None, 7)]


def test_money_is_not_taken_for_its_cents(ratioflow, tmp_path, port):
    sql = "SELECT *, sales::money AS paid FROM returns"
    ran = ratioflow(
        "check", project(tmp_path, f'url = "{url(port, password=True)}"\nquery = "{sql}"')
    )
    assert "'paid' is of the type money" in said(ran)


@pytest.mark.slow
def test_a_password_comes_from_prefect(ratioflow, tmp_path, port):
    from prefect.blocks.system import Secret

    Secret(value=PASSWORD).save("returns", overwrite=True)
    extract = f'url = "{url(port)}"\ntable = "public.returns"\npassword_secret = "returns"'
    assert "has 400 records" in said(ratioflow("check", project(tmp_path, extract)))


def test_a_password_in_the_url_is_kept_nowhere(ratioflow, tmp_path, port, scheme, caplog):
    right = url(port, scheme, password=True)
    wrong = right.replace(MARKER, f"{MARKER}2")
    for typed, table, code, cause in [
        (right, "returns", 0, "is complete"),
        (right, "return", 2, 'relation "return" does not exist'),
        (wrong, "returns", 2, "refused the login"),
    ]:
        config = project(tmp_path, f'# url = "{wrong}"\nurl = "{typed}"\ntable = "{table}"')
        ran = ratioflow("run", config)
        assert (ran.code, cause in said(ran)) == (code, True), ran.err
        assert MARKER not in said(ran) + caplog.text
    assert "office:***@" in (tmp_path / "runs/latest/config.toml").read_text()
    assert traces(tmp_path / "runs") + traces(Path(os.environ["PREFECT_HOME"])) == []
