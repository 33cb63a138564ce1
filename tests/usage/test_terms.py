import pytest

from buddyledger.sdk import Counts, Observation, observe_side_calls, read_terms, read_tier
from buddyledger.usage import SideCall


@pytest.mark.parametrize(
    ("stated", "tier"),
    [
        ((None, "", "auto", 7), None),
        (("default",), "standard"),
        (("normal", None), "standard"),
        (("fast", "standard"), "fast"),
        (("standard", " Priority"), "priority"),
        (("ON_DEMAND_FLEX",), "flex"),
        (("fast", "batch"), "batch+fast"),
        (("scale",), "scale"),
    ],
)
def test_a_tier_has_one_name_whoever_states_it(stated, tier):
    assert read_tier(*stated) == tier


def test_terms_that_change_no_price_are_none():
    usual = {"inference_geo": "not_available", "server_tool_use": {"web_search_requests": 0}}
    assert read_terms(usual) == (None, None, None)
    assert read_terms({"inference_geo": "global", "server_tool_use": 3}) == (None, None, None)
    stated = {"speed": "fast", "inference_geo": "US", "server_tool_use": {"web_search_requests": 3}}
    assert read_terms(stated) == ("fast", "us", 3)


def test_an_advisor_shares_the_region_but_not_the_speed_or_the_searches():
    reply = Observation("response", "key", 0, tier="fast", region="us", searches=2)
    calls = [SideCall("a", Counts(1, 1)), SideCall("b", Counts(1, 1), "declined")]
    assert [(o.tier, o.region, o.searches) for o in observe_side_calls(reply, calls)] == [
        ("standard", "us", None),
        ("fast", "us", None),
    ]
