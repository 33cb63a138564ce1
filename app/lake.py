from buddyledger.app.jobs import Job
from buddyledger.app.settings import Settings
from buddyledger.app.shared_ledger import SharedLedger


def create(settings: Settings, shared: SharedLedger) -> Job | None:
    return None
