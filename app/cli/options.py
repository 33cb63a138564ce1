"""Options that several commands share."""

import functools
import glob
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

import click

from buddyledger.app.cli import output
from buddyledger.app.config import loading
from buddyledger.app.config.settings import ABOUT, Settings, flag_of
from buddyledger.internal.addresses import URL
from buddyledger.internal.i18n import _, in_english
from buddyledger.internal.text import text
from buddyledger.model.errors import UserError
from buddyledger.reports.query.matching import Miss
from buddyledger.reports.query.periods import bounds_of
from buddyledger.reports.query.selection import Selection

F = TypeVar("F", bound=Callable[..., Any])
_FILTERS = ("session", "project", "model", "product", "purpose", "user", "machine")
_METAVARS = {"path": "PATH", "paths": "PATHS", "names": "NAMES", "toml": "TOML"}


def check_limit(context: click.Context, option: click.Parameter, limit: int | None) -> int | None:
    """Check the range in a callback, because click prints a type's range in the help."""
    return None if limit is None else click.IntRange(1, 10**12).convert(limit, option, context)


def _with_output(*forms: str) -> Callable[[F], F]:
    """Add --format, --json and --output, and pass on the `form` to print in."""

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def run(*args: Any, form: str | None, output_file: Path | None, **values: Any) -> Any:
            if values.pop("as_json"):
                if form not in (None, "json"):
                    raise UserError(
                        _("Give --json or --format {form}, not both.").format(form=form)
                    )
                form = "json"
            suffix = output_file.suffix.lower()[1:] if output_file else ""
            form = form or (suffix if suffix in forms else "table")
            with ExitStack() as stack:
                if output_file:
                    stack.enter_context(output.redirected(output_file))
                if form != "table":
                    stack.enter_context(in_english())
                return function(*args, form=form, **values)

        click.option(
            "--output",
            "output_file",
            type=click.Path(dir_okay=False, readable=False, path_type=Path),
            metavar="FILE",
            help="Write to this file. Its extension chooses the default format.",
        )(run)
        click.option("--json", "as_json", is_flag=True, help="The same as --format json.")(run)
        click.option("--format", "form", type=click.Choice(forms), help="How to print it.")(run)
        return run  # type: ignore[return-value]

    return decorate


output_format = _with_output("table", "json", "csv")
table_or_json = _with_output("table", "json")


def setting_options(shown: Sequence[str]) -> list[click.Option]:
    return [
        click.Option(
            [flag_of(name), f"setting_{name}"],
            metavar=_METAVARS.get(about.kind, "VALUE"),
            help=about.help,
            hidden=name not in (*shown, "config", "data_dir"),
        )
        for name, about in ABOUT.items()
        if about.kind != "secret"
    ]


def take_settings(values: dict[str, Any]) -> dict[str, str]:
    """Move the settings among a command's values to those that stood before the command."""
    flags: dict[str, str] = click.get_current_context().meta.setdefault("flags", {})
    for name in ABOUT:
        if (text := values.pop(f"setting_{name}", None)) is not None:
            flags[name] = text
    return flags


def with_settings(*shown: str) -> Callable[[F], F]:
    """Accept every setting as a flag, list only `shown` in the help, and pass on `settings`."""

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def run(**values: Any) -> Any:
            flags = take_settings(values)
            return function(loading.load(flags), **values)

        own = getattr(run, "__click_params__", [])
        taken = {flag for parameter in own for flag in parameter.opts}
        own[:0] = [option for option in setting_options(shown) if option.opts[0] not in taken][::-1]
        run.__click_params__ = own  # type: ignore[attr-defined]
        return run  # type: ignore[return-value]

    return decorate


range_argument = click.argument("range_words", nargs=-1, metavar="[RANGE]")


def selecting(function: F) -> F:
    """Add the range and the filters, and pass on a `selection`. Goes below `with_settings`.

    Its filters are as they were typed, and are for `match_filters`.
    """
    ranges = [
        click.option(
            "--range",
            metavar="WHEN",
            help="Only this day (2026-01-31), month (2026-01) or recent time (7d, 2w, 12h), or "
            "today, yesterday, week, month, cycle, last-week, last-month or last-cycle.",
        ),
        click.option(
            "--since", metavar="WHEN", help="Start at this time, or when this range begins."
        ),
        click.option("--until", metavar="WHEN", help="Stop at this time, or when this range ends."),
    ]
    selecting_calls = filtering(function)
    for option in reversed(ranges):
        option(selecting_calls)
    return selecting_calls


def filtering(function: F) -> F:
    """`selecting` for a command that takes no range."""

    @functools.wraps(function)
    def run(settings: Settings, where: list[str], **values: Any) -> Any:
        since, until, whole = (values.pop(name, None) for name in ("since", "until", "range"))
        if words := " ".join(values.pop("range_words", ())):
            if whole:
                raise UserError(
                    _("Give the range either as {words!r} or with --range.").format(words=words)
                )
            whole = words
        if whole and (since or until):
            raise UserError(
                _("Give the range either as {whole!r} or with --since and --until.").format(
                    whole=whole
                )
            )
        if whole:
            since, until = bounds_of(whole)
        filters = {name: list(values.pop(name)) for name in _FILTERS}
        for term in where:
            name, equals, value = term.partition("=")
            if not equals:
                raise UserError(_("--where takes NAME=VALUE, not {term!r}.").format(term=term))
            filters.setdefault(name, []).append(value)
        return function(
            settings, Selection.parse(settings.preferences(), since, until, filters), **values
        )

    options = [
        *(
            click.option(f"--{name}", multiple=True, metavar="NAME", help=f"Only this {name}.")
            for name in _FILTERS
        ),
        click.option(
            "--where",
            multiple=True,
            metavar="NAME=VALUE",
            help="Filter on any name that a report groups by. Every filter takes * as a wildcard.",
        ),
    ]
    for option in reversed(options):
        option(run)
    return run  # type: ignore[return-value]


def expand_paths(names: Sequence[str]) -> list[str]:
    """Windows' shells leave ~, * and ? to the program. Brackets are part of a name there."""
    paths = []
    for name in names:
        pattern = os.path.expanduser(name).replace("[", "[[]")
        found = [] if os.path.lexists(name) else glob.glob(pattern, recursive=True)
        paths += sorted(found) or [name]
    return paths


def print_misses(misses: Sequence[Miss]) -> None:
    """On standard error, so that JSON and CSV stay as they are."""
    from buddyledger.app.misses import describe_miss  # Every command imports this module.

    for miss in misses:
        click.echo(text(describe_miss(miss)), err=True)


def export_url(settings: Settings, endpoint: str | None) -> str:
    """Where clients should export: --endpoint, else the address in the flags, else the sidecar."""
    from buddyledger.app.sidecar import address

    if not endpoint:
        chosen = click.get_current_context().meta["flags"].keys() & {"host", "http_port"}
        endpoint = address.configured_url(settings) if chosen else address.expected_url(settings)
    if not URL.fullmatch(endpoint):
        raise UserError(_("The endpoint must be a URL such as http://127.0.0.1:4318."))
    return endpoint.rstrip("/").removesuffix("/v1/traces").removesuffix("/v1/logs")


def dimensions(values: tuple[str, ...], default: str) -> list[str]:
    """`--by a,b` and `--by a --by b` are the same."""
    names = [name.strip() for value in values for name in value.split(",") if name.strip()]
    return list(dict.fromkeys(names)) or [default]
