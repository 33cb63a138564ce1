"""Where the lake is, and a DuckDB attached to it. No error from here holds a secret."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import parse_qsl, unquote, urlsplit

import duckdb
import msgspec

from buddyledger.exporter.lake.format import explain_refusal, writing_options
from buddyledger.internal.i18n import N_, _
from buddyledger.model.errors import UserError
from buddyledger.store.engine import Connection, connect, literal

EXTENSIONS = ("ducklake", "postgres", "httpfs")
EMPTY = N_("No hub has published to this lake yet.")
_TLS_OPTIONS = ("sslmode", "sslrootcert", "sslcert", "sslkey")
_WAIT_SECONDS = 10
# What DuckDB takes from the environment. It would send these along, and a query could select them.
_AMBIENT = ("s3_access_key_id", "s3_secret_access_key", "s3_session_token", "http_proxy")


class Location(msgspec.Struct, frozen=True):
    """The lake's settings: `catalog` is `lake`, and the others have `lake_` before their names."""

    catalog: str
    data: str
    s3_endpoint: str
    s3_region: str
    password: str
    s3_key_id: str
    s3_secret: str

    def __repr__(self) -> str:
        return f"Location({self.data})"

    def check(self) -> None:
        """Refuse unusable settings. No message quotes a value, which might hold a password."""
        try:
            catalog, endpoint = urlsplit(self.catalog), urlsplit(self.s3_endpoint)
            _ports = catalog.port, endpoint.port
        except ValueError:
            raise UserError(_("lake or lake_s3_endpoint is not a valid URL.")) from None
        options = dict(parse_qsl(catalog.query))
        if catalog.password is not None or "password" in options:
            raise UserError(_("Take the password out of lake, and set lake_password."))
        named = catalog.hostname and re.fullmatch(r"/[\w-]+", catalog.path)
        if catalog.scheme not in ("postgresql", "postgres") or not named:
            raise UserError(_("lake must look like postgresql://USER@HOST:PORT/DATABASE."))
        if options.keys() - _TLS_OPTIONS:
            raise UserError(
                _("The URL in lake takes only {tls_options}.").format(
                    tls_options=", ".join(_TLS_OPTIONS)
                )
            )
        if not re.fullmatch(r"s3://[\w.-]+(/[\w.=-]+)*/?", self.data):
            raise UserError(_("The lake needs lake_data, such as s3://BUCKET/FOLDER."))
        if not re.fullmatch(r"https?://[^/@?#]+/?", self.s3_endpoint):
            raise UserError(_("The lake needs lake_s3_endpoint, such as https://HOST:PORT."))
        if not (self.s3_key_id and self.s3_secret):
            raise UserError(_("The lake needs lake_s3_key_id and lake_s3_secret."))

    @property
    def folder(self) -> str:
        """The S3 folder. Each database has its own, since upkeep deletes files unknown to it."""
        return f"{self.data.rstrip('/')}{urlsplit(self.catalog).path}/"

    def describe(self, error: Exception) -> str:
        message = str(error)
        for secret in filter(None, (self.password, self.s3_secret, self.s3_key_id)):
            message = message.replace(secret, "***")
        return message


def load_extensions(db: Connection) -> None:
    for name in EXTENSIONS:
        try:
            db.execute(f"LOAD {name}")
        except duckdb.Error:
            statements = "; ".join(f"INSTALL {name}" for name in EXTENSIONS)
            raise UserError(
                _(
                    "The lake needs DuckDB's {name} extension, and buddyledger downloads "
                    "nothing by itself. As this user, run this once in DuckDB {version}: "
                    "{statements};"
                ).format(name=name, version=duckdb.__version__, statements=statements)
            ) from None


@contextmanager
def attached(
    location: Location, *, writing: bool, memory_mb: int | None = None
) -> Iterator[Connection]:
    """A DuckDB in which the lake is the database `lake`."""
    with connect(memory_mb) as db:
        db.execute("SET allow_persistent_secrets = false")
        load_extensions(db)
        try:
            _attach(db, location, writing)
            yield db
        except duckdb.Error as error:
            if "creating a new DuckLake is explicitly disabled" in str(error):
                raise UserError(EMPTY) from None
            cause = " ".join(location.describe(error).split("\n\n")[0].split())
            message = (
                _("The lake cannot be written: {cause}")
                if writing
                else _("The lake cannot be read: {cause}")
            )
            raise UserError(message.format(cause=cause)) from None
        except UserError as error:
            raise UserError(location.describe(error)) from None


def _attach(db: Connection, location: Location, writing: bool) -> None:
    for name in _AMBIENT:
        db.execute(f"SET GLOBAL {name} = ''")
    # DuckDB's HTTP library reads the proxy variables itself. The sidecar never runs this line.
    os.environ["no_proxy"] = "*"
    db.execute(f"SET GLOBAL http_timeout = {3 * _WAIT_SECONDS}")
    endpoint, catalog = urlsplit(location.s3_endpoint), urlsplit(location.catalog)
    # As parameters, so that no error can quote them as a part of its statement.
    db.execute(
        """CREATE SECRET files (
            TYPE s3, PROVIDER config, URL_STYLE 'path',
            ENDPOINT ?, USE_SSL ?, REGION ?, KEY_ID ?, SECRET ?
        )""",
        [
            *(endpoint.netloc, endpoint.scheme == "https"),
            *(location.s3_region, location.s3_key_id, location.s3_secret),
        ],
    )
    db.execute(
        "CREATE SECRET catalog (TYPE postgres, HOST ?, PORT ?, DATABASE ?, USER ?, PASSWORD ?)",
        [
            *(catalog.hostname, str(catalog.port or 5432), catalog.path[1:]),
            *(unquote(catalog.username or ""), location.password),
        ],
    )
    options = dict(parse_qsl(catalog.query))
    options |= {"connect_timeout": str(_WAIT_SECONDS), "application_name": "buddyledger"}
    quoted = {name: re.sub(r"(['\\])", r"\\\1", value) for name, value in options.items()}
    dsn = " ".join(f"{name}='{value}'" for name, value in quoted.items())
    mode = writing_options(db) if writing else ", READ_ONLY, CREATE_IF_NOT_EXISTS false"
    try:
        db.execute(
            f"ATTACH {literal('ducklake:postgres:' + dsn)} AS lake "
            f"(META_SECRET 'catalog', DATA_PATH {literal(location.folder)}{mode})"
        )
    except (duckdb.InvalidInputException, duckdb.NotImplementedException):
        if (stored := _stored_format(db, dsn)) and (refusal := explain_refusal(db, stored)):
            raise refusal from None
        raise


def _stored_format(db: Connection, dsn: str) -> str | None:
    with suppress(duckdb.Error, IndexError):
        db.execute(f"ATTACH {literal(dsn)} AS catalog (TYPE postgres, SECRET catalog, READ_ONLY)")
        query = "SELECT value FROM catalog.public.ducklake_metadata WHERE key = 'version'"
        return str(db.execute(query).fetchall()[0][0])
    return None
