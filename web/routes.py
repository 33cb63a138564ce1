from collections.abc import Callable

from aiohttp import web

from buddyledger.reports import Connection
from buddyledger.reports.selection import Preferences


def add_routes(
    app: web.Application, connect: Callable[[], Connection], preferences: Callable[[], Preferences]
) -> None:
    return None
