"""Published calls from a few fields each, for tests of queries."""

from buddyledger.model.records import Batch
from buddyledger.store.published.reader import open_published
from support.observations import observed


def published(local, calls):
    """A reader's connection. Each call is a dict of arguments for `observed`."""
    local.pipeline.take(Batch([observed(n, **call) for n, call in enumerate(calls)]))
    local.pipeline.publish()
    return open_published(local.settings.published)
