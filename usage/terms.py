"""What changes a call's price besides its model and its tokens: tier, region and web searches."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from buddyledger.model.counts import MAX_COUNT
from buddyledger.model.fields import MAX_LABEL, read_label
from buddyledger.usage.dialect import from_digits

STANDARD = "standard"
# The providers' words for tiers that have another name here. None says nothing about the tier.
_TIERS = {
    **dict.fromkeys(("default", "normal", "standard_only", "on_demand"), STANDARD),
    **dict.fromkeys(("", "auto", "none", "unspecified", "traffic_type_unspecified")),
    "on_demand_priority": "priority",
    "on_demand_flex": "flex",
}
_ANYWHERE = ("", "global", "not_available")


class Terms(NamedTuple):
    """The fields of an `Observation` with the same names."""

    tier: str | None = None
    region: str | None = None
    searches: int | None = None

    def updated(self, later: "Terms") -> "Terms":
        """These terms, with each that a stream's later chunk states replaced."""
        return Terms(
            later.tier or self.tier, later.region or self.region, later.searches or self.searches
        )

    def joined(self, other: "Terms") -> "Terms":
        """These terms with those of another place in the same response. Both tiers apply."""
        return self.updated(other)._replace(tier=read_tier(self.tier, other.tier))


NO_TERMS = Terms()


def read_tier(*stated: object) -> str | None:
    """The tier that a record's speed and service tier name, such as `fast` or `batch+fast`.

    A stated `standard` is kept, so that it prevails over another record's tier that was only asked
    for. None means that nothing is stated.
    """
    labels = filter(None, map(read_label, stated))
    words = (word.strip() for label in labels for word in label.lower().split("+"))
    tiers = {tier for word in words if (tier := _TIERS.get(word, word))}
    return "+".join(sorted(tiers - {STANDARD} or tiers))[:MAX_LABEL] or None


def read_region(stated: object) -> str | None:
    """The region that a call was confined to, such as `us`."""
    region = (read_label(stated) or "").strip().lower()
    return None if region in _ANYWHERE else region


def read_searches(stated: object) -> int | None:
    """A number of web searches. Anything but a count above 0 is None."""
    number = from_digits(stated)
    return number if type(number) is int and 0 < number <= MAX_COUNT else None


def read_terms(usage: Mapping[str, Any]) -> Terms:
    """The terms that a usage object states under Anthropic's names."""
    tools = usage.get("server_tool_use")
    return Terms(
        read_tier(usage.get("speed"), usage.get("service_tier")),
        read_region(usage.get("inference_geo")),
        read_searches(tools.get("web_search_requests")) if isinstance(tools, dict) else None,
    )
