"""Every setting, once, and what each part of the program derives from them."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, get_args

import msgspec
from msgspec import Meta

from buddyledger.app.config.users import Entries, read_assignments
from buddyledger.app.plugins.loading import all_clients
from buddyledger.app.plugins.outlines import all_outlines
from buddyledger.internal.i18n import _
from buddyledger.localsources.discovery import Place, find_places
from buddyledger.localsources.roots import find_roots
from buddyledger.model.errors import HARMLESS, UserError
from buddyledger.model.fields import MAX_LABEL
from buddyledger.model.keys import key_of
from buddyledger.model.policy import Policy
from buddyledger.model.records import SOURCES, Source
from buddyledger.model.users import UserAttributes
from buddyledger.model.wire import USER_ATTRIBUTE
from buddyledger.pipeline.config import Config
from buddyledger.reports.budgets.setting import Budget
from buddyledger.reports.query.selection import Preferences
from buddyledger.sdk.client import Client, Root
from buddyledger.store import layout
from buddyledger.store.withheld import Withheld, folder_names
from buddyledger.usage.pricing.book import PriceBook
from buddyledger.usage.pricing.prices import Price

_Port = Annotated[int, Meta(ge=1, le=65535)]
_Positive = Annotated[float, Meta(gt=0, le=1e12)]
_NO_NAMES = msgspec.field(default_factory=dict[str, str])


class About(NamedTuple):
    """`kind` says how a flag's or variable's text is read. A secret has no flag."""

    help: str
    kind: Literal["plain", "path", "paths", "names", "toml", "secret"] = "plain"


_OUTLINES = all_outlines()
PRODUCTS = {product.name: product for client in _OUTLINES for product in client.products}
HARMLESS_CODES = (*(code for client in _OUTLINES for code in client.harmless_codes), *HARMLESS)
OWN_MODEL_PREFIXES = tuple(prefix for c in _OUTLINES for prefix in c.own_model_prefixes)
ROOT_KINDS = {name: kind for client in _OUTLINES for name, kind in client.roots.items()}
ROOT_SETTINGS = {
    f"{name}_roots": Annotated[tuple[str, ...], About(kind.help, "paths")]
    for name, kind in ROOT_KINDS.items()
}
if TYPE_CHECKING:
    _Roots = msgspec.Struct
else:
    _fields = [(name, hint, ()) for name, hint in ROOT_SETTINGS.items()]
    _Roots = msgspec.defstruct("_Roots", _fields, frozen=True, kw_only=True)


class Settings(_Roots, frozen=True, forbid_unknown_fields=True, kw_only=True):
    config: Annotated[str, About("The settings file.", "path")] = ""
    data_dir: Annotated[str, About("The folder that holds the store.", "path")] = ""
    memory_mb: Annotated[
        int, Meta(ge=64, le=2**20), About("Megabytes of memory for the store's writer.")
    ] = 128
    retention_days: Annotated[
        Annotated[int, Meta(ge=1, le=36_500)] | None,
        About("Delete calls for good after this many days, once `retention` has confirmed it."),
    ] = None

    disabled_sources: Annotated[tuple[Source, ...], About("Sources to leave out.", "names")] = ()
    disabled_products: Annotated[
        tuple[str, ...], About("Products that are neither read nor counted.", "names")
    ] = ()
    trust: Annotated[
        tuple[Source, ...], About("The order in which sources are believed, best first.", "names")
    ] = SOURCES

    language: Annotated[
        Literal["auto", "en", "zh", "zh-CN", "zh_CN"],
        About("The terminal's language: en, zh, or auto for the system's."),
    ] = "auto"
    timezone: Annotated[
        str | None, About("A time zone, such as Asia/Shanghai, instead of the system's.")
    ] = None
    currency: Annotated[str, About("The currency to show money in, such as CNY.")] = "USD"
    currency_rate: Annotated[_Positive | None, About("Units of that currency for 1 USD.")] = None
    credit_price: Annotated[_Positive | None, About("One credit's price in that currency.")] = None
    monthly_credits: Annotated[
        _Positive | None, About("Your credit allowance for a billing cycle.")
    ] = None
    cycle_day: Annotated[int, Meta(ge=1, le=31), About("The day a billing cycle starts.")] = 1
    budgets: Annotated[
        tuple[Budget, ...], About("Limits in credits, money or tokens for a period.", "toml")
    ] = ()
    prices: Annotated[tuple[Price, ...], About("Your own prices for models.", "toml")] = ()
    aliases: Annotated[dict[str, str], About("Names to price models under.", "toml")] = _NO_NAMES

    host: Annotated[str, Meta(min_length=1), About("The address to listen on.")] = "127.0.0.1"
    http_port: Annotated[_Port, About("The port for OTLP/HTTP, the page and health checks.")] = 4318
    grpc_port: Annotated[_Port, About("The port for OTLP/gRPC.")] = 4317
    local_port: Annotated[
        _Port | None,
        About("On a hub: a loopback port where your own clients and page need no TLS or token."),
    ] = None
    tls_cert: Annotated[str | None, About("A PEM certificate chain for both ports.", "path")] = None
    tls_key: Annotated[str | None, About("That certificate's private key.", "path")] = None
    behind_tls_proxy: Annotated[
        bool, About("Whether a proxy in front ends TLS, so that tokens may arrive without it.")
    ] = False
    keep_attributes: Annotated[
        tuple[str, ...], About("Resource attributes that become columns.", "names")
    ] = ("team",)
    users: Annotated[
        dict[str, Entries], About("Each user's team and other attributes, with dates.", "toml")
    ] = msgspec.field(default_factory=dict)
    relay_user_attribute: Annotated[
        str, Meta(min_length=1), About("The resource attribute in which a relay names the user.")
    ] = USER_ATTRIBUTE

    forward: Annotated[
        str | None, About("The URL of a hub or another OTLP back end to forward to.")
    ] = None
    forward_protocol: Annotated[
        Literal["http", "grpc"], About("The protocol to forward with: http or grpc.")
    ] = "http"
    forward_mode: Annotated[
        Literal["observations", "calls"],
        About("What to forward: observations for a hub, or calls as GenAI spans."),
    ] = "observations"
    forward_products: Annotated[
        tuple[str, ...], About("Coding agents to forward beside CodeBuddy and WorkBuddy.", "names")
    ] = ()
    forward_exclude: Annotated[
        tuple[str, ...], About("Folders whose calls never leave this machine.", "paths")
    ] = ()
    forward_branches: Annotated[bool, About("Whether Git branches leave this machine.")] = False
    forward_token: Annotated[str | None, About("The token to forward with.", "secret")] = None
    forward_ca: Annotated[
        str | None, About("PEM certificates to trust when forwarding.", "path")
    ] = None
    user: Annotated[str | None, About("Who owns the files read here, for hubs.")] = None
    attributes: Annotated[
        dict[str, str], About("Attributes for all that is forwarded.", "toml")
    ] = _NO_NAMES
    telemetry_endpoint: Annotated[
        str | None, About("An OTLP/HTTP URL for the sidecar's own metrics.")
    ] = None

    lake: Annotated[str | None, About("The lake's catalog: postgresql://USER@HOST/DB.")] = None
    lake_password: Annotated[str | None, About("That user's password.", "secret")] = None
    lake_data: Annotated[str | None, About("The lake's files: s3://BUCKET/FOLDER.")] = None
    lake_s3_endpoint: Annotated[str | None, About("The URL of the S3 service.")] = None
    lake_s3_region: Annotated[str, About("The bucket's region.")] = "us-east-1"
    lake_s3_key_id: Annotated[str | None, About("The id of the S3 access key.", "secret")] = None
    lake_s3_secret: Annotated[str | None, About("That key's secret.", "secret")] = None
    lake_interval: Annotated[
        float, Meta(ge=0.1, le=86_400), About("Seconds between a hub's writes to the lake.")
    ] = 60

    @property
    def folder(self) -> Path:
        return Path(self.data_dir)

    @property
    def published(self) -> Path:
        return self.folder / layout.PUBLISHED

    @property
    def sources(self) -> tuple[Source, ...]:
        """The enabled sources in order of trust. Those that `trust` omits come last."""
        ordered = dict.fromkeys((*self.trust, *SOURCES))
        return tuple(source for source in ordered if source not in self.disabled_sources)

    @property
    def policy(self) -> Policy:
        return Policy(self.sources, frozenset(self.disabled_products), OWN_MODEL_PREFIXES)

    @property
    def forwarded_products(self) -> tuple[str, ...]:
        named = self.forward_products
        chosen = (n for n, product in PRODUCTS.items() if product.forwarded or n in named)
        return tuple(name for name in chosen if name not in self.disabled_products)

    @property
    def withheld(self) -> Withheld:
        products = tuple(name for name in PRODUCTS if name not in self.forwarded_products)
        folders = folder_names(self.forward_exclude)
        return Withheld(products, folders, tuple(PRODUCTS), not self.forward_branches)

    def retention_cutoff_ms(self) -> int | None:
        """The start of the time that `retention_days` keeps. It moves once an hour."""
        if self.retention_days is None:
            return None
        return (int(time.time()) // 3600 - 24 * self.retention_days) * 3_600_000

    @property
    def user_attributes(self) -> UserAttributes:
        zone = self.preferences().zone
        return {user: read_assignments(user, self.users[user], zone) for user in sorted(self.users)}

    @property
    def cost_currency(self) -> str:
        """The currency that list prices are shown in, which is USD unless there is a rate."""
        return self.currency if self.currency_rate else "USD"

    def roots(self, clients: Sequence[Client] = ()) -> list[Root]:
        """Those of the given clients, or else of all, which imports the plugins."""
        clients = clients or all_clients()
        kinds = (kind.name for client in clients for kind in client.roots)
        chosen = [(kind, path) for kind in kinds for path in getattr(self, f"{kind}_roots", ())]
        return self._enabled(find_roots(clients, os.environ, Path.home(), chosen))

    def places(self, roots: Sequence[Root], clients: Sequence[Client] = ()) -> list[Place]:
        """The folders that the enabled sources have under these roots."""
        return find_places(clients or all_clients(), self._enabled(roots), self.sources)

    def _enabled(self, roots: Sequence[Root]) -> list[Root]:
        return [root for root in roots if root.product not in self.disabled_products]

    def pipeline_config(self) -> Config:
        """Without retention, which `app.writer.retention` adds for a store that has it."""
        return Config(
            self.folder,
            self.policy,
            self.memory_mb,
            self.places,
            lambda: self.price_book().pricing(),
            lambda: None,
            self.keep_attributes,
            self.user_attributes,
        )

    def preferences(self) -> Preferences:
        return Preferences(
            self.timezone,
            self.cycle_day,
            self.monthly_credits,
            self.cost_currency,
            self.currency_rate or 1.0,
            self.credit_price,
            self.keep_attributes,
            tuple(name for name, product in PRODUCTS.items() if product.credits),
            {
                n: product.title
                for n, product in PRODUCTS.items()
                if n not in self.disabled_products
            },
            self.budgets,
            self.user,
            credits_currency=self.currency,
            harmless_codes=HARMLESS_CODES,
            own_model_prefixes=OWN_MODEL_PREFIXES,
        )

    def counting(self) -> str:
        """A key that is equal for settings that give the same calls and costs."""
        return key_of(self.policy.words(), self.prices, self.aliases)

    def price_book(self) -> PriceBook:
        return PriceBook(self.prices, self.aliases, self.currency_rate or 1.0)


ABOUT: dict[str, About] = {
    name: get_args(hint)[-1] for name, hint in (Settings.__annotations__ | ROOT_SETTINGS).items()
}


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def check_user_name(name: str) -> None:
    if not name.strip() or len(name) > MAX_LABEL or not name.isprintable():
        raise UserError(
            _("A user's name is 1 to {max_label} printable characters.").format(max_label=MAX_LABEL)
        )
