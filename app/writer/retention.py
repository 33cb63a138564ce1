"""`retention_days` deletes only in a store for which someone has confirmed that number."""

from buddyledger.app.config.settings import Settings
from buddyledger.internal.i18n import _
from buddyledger.pipeline.config import Config
from buddyledger.store.ledger import Ledger
from buddyledger.store.retention import confirmed_days


def pipeline_config(settings: Settings, ledger: Ledger) -> Config:
    """The pipeline's configuration, with the retention that is in force for this ledger."""

    def cutoff_ms() -> int | None:
        return None if is_unconfirmed(settings, ledger) else settings.retention_cutoff_ms()

    return settings.pipeline_config()._replace(retention_cutoff_ms=cutoff_ms)


def is_unconfirmed(settings: Settings, ledger: Ledger) -> bool:
    """Whether a retention is set, and is not the one that was last confirmed."""
    days = settings.retention_days
    return days is not None and days != confirmed_days(ledger, settings.folder)


def not_in_force(settings: Settings) -> str:
    return _(
        "retention_days = {retention_days} deletes nothing, because it is not confirmed "
        "for the store in {folder}. To confirm it, run `buddyledger retention`."
    ).format(retention_days=settings.retention_days, folder=settings.folder)
