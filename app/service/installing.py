"""Installs the service and waits for its sidecar, for `service install` and for `setup`."""

from collections.abc import Mapping
from pathlib import Path

from buddyledger.app.config.settings import Settings
from buddyledger.app.service.launch import plan_launch
from buddyledger.app.service.managers import Manager, wait_until
from buddyledger.app.sidecar import address, ports
from buddyledger.app.writer.data_folder import prepare_folder
from buddyledger.internal.files import replace_file
from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError

START_SECONDS = 30


def refuse_obstacles(settings: Settings, manager: Manager) -> None:
    """Raise if something other than the service itself has the data folder or a port."""
    if manager.state() == "running":
        return
    if url := address.running_url(settings.folder):
        raise UserError(
            _("A sidecar that was started by hand runs at {url}. Stop it first.").format(url=url)
        )
    for listener in ports.addresses(settings):
        ports.check_free(settings, listener)


def install(settings: Settings, flags: Mapping[str, str], manager: Manager) -> str:
    """Returns the sidecar's URL once it listens."""
    description = manager.describe(plan_launch(settings, flags))
    refuse_obstacles(settings, manager)
    prepare_folder(settings.folder)
    config = Path(settings.config)
    if not config.exists():  # The service names this file, and a named file must exist.
        config.parent.mkdir(parents=True, exist_ok=True)
        config.touch(0o600)
    was_there = manager.path.exists()
    manager.path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(manager.path, description.encode(manager.encoding))
    try:
        manager.start()
    except UserError:
        if not was_there:
            manager.path.unlink()
        raise
    url = address.configured_url(settings)
    if not wait_until(lambda: address.running_url(settings.folder) == url, START_SECONDS):
        raise UserError(
            _(
                "The sidecar has not answered in {start_seconds} seconds. {path} stays, and "
                "the system keeps trying to start it. Its log says why: {log}"
            ).format(start_seconds=START_SECONDS, path=manager.path, log=manager.log)
        )
    return url
