"""Loads and checks the settings. A flag beats a variable, which beats the settings file."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from buddyledger.app.config import locations, settings_file
from buddyledger.app.config.attributes import check_attributes
from buddyledger.app.config.locations import PREFIX
from buddyledger.app.config.settings import ABOUT, PRODUCTS, Settings, flag_of
from buddyledger.app.config.users import USERS_HINT, attribute_names
from buddyledger.app.plugins.outlines import installed
from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.reports.budgets.setting import check_budgets
from buddyledger.reports.query.selection import LABELS


def load(flags: Mapping[str, str], edited: Mapping[str, Any] | None = None) -> Settings:
    """`edited` stands in for what the settings file holds, to check it before it is saved."""
    texts = {n: (PREFIX + n.upper(), t) for n in ABOUT if (t := os.environ.get(PREFIX + n.upper()))}
    texts |= {name: (flag_of(name), text) for name, text in flags.items()}
    values: dict[str, Any] = {}
    for name, (origin, text) in texts.items():
        values |= _checked({name: _from_text(name, text, origin)}, origin, Path())
    path = Path(values.get("config") or locations.default_config())
    settings_file.refuse_misnamed(path)
    if edited is not None or "config" in values or path.exists():
        in_file = settings_file.read_file(path) if edited is None else dict(edited)
        settings_file.refuse_misplaced(path, in_file, ABOUT)
        values = _checked(in_file, str(path), path.parent) | values
    values["config"] = str(path)
    values.setdefault("data_dir", locations.default_data_dir())
    settings = Settings(**values)
    # What the map of users assigns is a column without being named twice.
    assigned = attribute_names(settings.users)
    columns = tuple(dict.fromkeys((*settings.keep_attributes, *assigned)))
    check_attributes(columns, assigned)
    settings = msgspec.structs.replace(settings, keep_attributes=columns)
    _check_together(settings)
    return settings


def secrets_in_file(path: Path) -> list[str]:
    """The names of the secrets in a settings file, even those that a variable overrides."""
    values = settings_file.read_file(path)
    return [name for name, about in ABOUT.items() if about.kind == "secret" and values.get(name)]


def value_for_file(name: str, text: str) -> object:
    """A typed value as the settings file holds it: numbers as numbers, and paths from anywhere."""
    if name not in ABOUT:
        _checked({name: text}, name, Path())  # Names the nearest, unless a plugin was skipped.
        raise UserError(_("There is no setting {name!r} in a file.").format(name=name))
    given = _from_text(name, text, name)
    typed = _checked({name: given}, name, Path())[name]
    return given if ABOUT[name].kind == "toml" else msgspec.json.decode(msgspec.json.encode(typed))


def _from_text(name: str, text: str, origin: str) -> object:
    kind = ABOUT[name].kind
    if kind in ("paths", "names"):
        parts = text.split(os.pathsep if kind == "paths" else ",")
        return [part.strip() for part in parts if part.strip()]
    if kind != "toml":
        return text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        raise UserError(
            _("{origin} must be an inline TOML value, such as {{a = 'b'}}.").format(origin=origin)
        ) from None


def _checked(given: dict[str, Any], origin: str, base: Path) -> dict[str, Any]:
    """The given values as their settings' types, with paths made absolute."""
    if not installed().is_complete:  # The skipped plugin's setting must not stop the others.
        given = {n: value for n, value in given.items() if n in ABOUT or not n.endswith("_roots")}
    for name in given.keys() - ABOUT.keys():
        from difflib import get_close_matches

        hint = "".join(
            " " + _("Did you mean {name}?").format(name=n)
            for n in get_close_matches(name, ABOUT, 1)
        )
        raise UserError(
            _("{origin}: there is no setting {name!r}.{hint}").format(
                origin=origin, name=name, hint=hint
            )
        )
    try:
        typed = msgspec.convert(given, Settings, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        message = str(error).replace("$.", "")
        hint = (
            f". {USERS_HINT}" if "`users" in message else settings_file.value_hint(given.values())
        )
        raise UserError(f"{origin}: {message}{hint}") from None
    values = {name: getattr(typed, name) for name in given}
    for name, value in values.items():
        if ABOUT[name].kind == "path":
            values[name] = _path(value, origin, base)
        elif ABOUT[name].kind == "paths":
            values[name] = tuple(_path(path, origin, base) for path in value)
        elif name == "currency":
            values[name] = _currency(value, origin)
    return values


def _currency(text: str, origin: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", text):
        raise UserError(
            _("{origin}: currency is a code of three letters such as CNY, not {text!r}.").format(
                origin=origin, text=text
            )
        )
    return text.upper()


def _path(text: str, origin: str, base: Path) -> str:
    # In double quotes TOML reads "D:\new\tools" as a line break and a tab.
    if not text or re.search("[\0-\x1f]", text):
        raise UserError(
            _(
                "{origin}: {text!r} is not a path. Write a Windows path in single quotes: "
                "'D:\\new'."
            ).format(origin=origin, text=text)
        )
    return locations.absolute(text, base)


def _check_together(settings: Settings) -> None:
    if settings.currency == "USD" and settings.currency_rate not in (None, 1):
        raise UserError(_("currency_rate needs a currency other than USD, such as CNY."))
    for price in settings.prices:
        if price.currency not in ("USD", settings.cost_currency):
            raise UserError(
                _(
                    "The price of {model} is in {currency}. Set currency and currency_rate "
                    "to that currency, or give the price in USD."
                ).format(model=price.model, currency=price.currency)
            )
    if settings.cost_currency != settings.currency and any(b.money for b in settings.budgets):
        raise UserError(
            _(
                "A budget in money needs currency_rate: the number of {currency} for one USD."
            ).format(currency=settings.currency)
        )
    for setting in ("disabled_products", "forward_products"):
        for name in getattr(settings, setting):
            if name not in PRODUCTS and installed().is_complete:
                raise UserError(
                    _("{setting}: {name!r} is none of {names}.").format(
                        setting=setting, name=name, names=", ".join(PRODUCTS)
                    )
                )
    if settings.local_port in (settings.http_port, settings.grpc_port):
        raise UserError(_("local_port must differ from http_port and grpc_port."))
    if bool(settings.tls_cert) != bool(settings.tls_key):
        raise UserError(_("TLS needs both tls_cert and tls_key."))
    check_budgets(settings.budgets, [*LABELS, *settings.keep_attributes])
    settings.user_attributes  # noqa: B018  This checks the map of users and the time zone.
