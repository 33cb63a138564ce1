"""The names of everything in the data folder. Keep imports out: `statusline` loads this."""

LEDGER = "ledger.duckdb"
LEDGER_LOG = "ledger.duckdb.wal"
SPILL = "spill"  # DuckDB's own, for a query that does not fit in memory.
PUBLISHED = "published"
MACHINE_ID = "machine-id"
TOKENS = "tokens.json"
MARK = ".buddyledger"  # Says that the folder is a data folder.
UNFINISHED_BACKUP = "unfinished-backup"

# The folders through which a command hands work to the writer.
REQUESTS = "requests"
DOORBELL = "doorbell"  # The port at which a running sidecar is told of a request.
STAGING = "staging"
HANDED_WINDOWS = "windows"  # What status lines were told of subscriptions' windows.

SETUP_JOURNAL = "setup.json"
SIDECAR_URL = "sidecar.url"
LAST_REFUSAL = "last-refusal"  # Touched when a local export is refused for its token.
SERVICE_TASK = "service.xml"
SERVICE_LOG = "service.log"
SERVICE_OLD_LOG = "service.old.log"

# Saved results. They hold names, so forgetting deletes them.
LAST_REPORT = "last-report.json"
LAST_STATUS = "last-status.json"
PLUGIN_FOLDERS = "plugin-folders.json"
# An older release left the last of them.
RESULTS = (LAST_REPORT, LAST_STATUS, PLUGIN_FOLDERS, "last-sidecar-status.json")

WRITER_LOCK = "writer.lock"
SIDECAR_LOCK = "sidecar.lock"
LISTENING_LOCK = "listening.lock"
ADDRESS_LOCK = "address.lock"
BACKUP_LOCK = "backup.lock"
SETUP_LOCK = "setup.lock"
TOKENS_LOCK = "tokens.lock"
STATUS_LOCK = "status.lock"  # Only its holder writes LAST_STATUS.
