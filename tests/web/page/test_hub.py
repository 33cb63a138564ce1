"""Users and teams."""

import pytest
from playwright.sync_api import expect

from support.browser import visit
from support.page import MARKUP, column, downloaded, parameters, press, signed_in, tile

pytestmark = pytest.mark.slow


def test_a_hub_lists_its_users(hub, new_page):
    page = new_page(f"{hub.url}/?since=all")
    users = page.locator("[data-breakdown=user]")
    expect(users.locator("h2")).to_have_text("By user")
    expect(users.locator("li a")).to_have_text(["dev-01", "dev-02", MARKUP, "unknown"])
    expect(users.locator("li").nth(1)).to_contain_text("210")
    page.get_by_role("link", name="Sessions").click()
    expect(page.locator("th").nth(1)).to_have_text("User")
    expect(page.locator("td:nth-child(2)")).to_have_text(["unknown", MARKUP, "dev-01, …", "dev-01"])
    page.go_back()
    users.get_by_role("link", name="dev-02").click()
    expect(tile(page, "tokens")).to_contain_text("210 tokens")
    expect(users.locator("li a")).to_have_text(["dev-02"])
    assert parameters(page) == {"since": "all", "user": "dev-02"}

    visit(page, f"{hub.url}/?since=all&lang=zh-CN")
    expect(users.locator("h2")).to_have_text("按用户")
    page.locator("[data-key=sessions]").click()
    expect(page.locator("th").nth(1)).to_have_text("用户")


def test_a_hub_names_its_one_user_in_view_and_a_sidecar_none(sidecar, hub, new_page):
    page = new_page(f"{hub.url}/?since=all&view=sessions&user=dev-02")
    assert column(page, "User") == ["dev-02"]
    visit(page, f"{hub.url}/?since=all&view=sessions&session=alone")
    expect(page.locator(".facts")).to_contain_text("Userdev-01")
    visit(page, f"{sidecar.url}/?since=all&view=sessions")
    expect(page.locator("th").nth(1)).to_have_text("Project")


def test_a_team_narrows_the_selection(hub, new_page):
    page = new_page(f"{hub.url}/?since=all")
    teams = page.locator("[data-breakdown=team] li a")
    expect(teams).to_have_text(["platform", "unknown"])
    teams.first.click()
    expect(tile(page, "tokens")).to_contain_text("40,000,530 tokens")


def test_links_work_without_the_newest_browser_api(hub, new_page):
    page = new_page(f"{hub.url}/?since=all")
    page.evaluate("delete URLSearchParams.prototype.size")
    page.locator("[data-breakdown=user]").get_by_role("link", name="dev-02").click()
    assert parameters(page) == {"since": "all", "user": "dev-02"}


def test_an_attribute_called_as_a_parameter_of_the_page_is_no_filter(hub, new_page):
    page = new_page(f"{hub.url}/?since=all", locale="en")
    choices = {"unit": ["payments", "search"], "squad": ["a", "b"]}
    page.route("**/api/choices*", lambda route: route.fulfill(json=choices))
    page.reload()
    expect(page.locator("#filters label > span")).to_have_text(["squad"])


def test_the_lead_signs_in_over_tls_and_saves_last_months_bill(team, new_page):
    page = signed_in(new_page, team, "lead")
    expect(page.locator("#reader")).to_have_text("Signed in as lead")
    page.get_by_text("How to forward them").click()
    expect(page.locator(".commands code").first).to_be_visible()
    press(page, "Last month")
    press(page, "Credits")
    expect(page.locator("[data-breakdown=team] .amount")).to_have_text(["40.5¥2.03", "7.25*¥0.36"])
    expect(page.locator(".findings")).to_contain_text("3 calls with a context of over")
    assert downloaded(page, "team")[1].decode("utf-8-sig").splitlines() == [
        "team,calls,credits,bill,currency,calls_without_credits",
        "payments,2,40.5,2.025,CNY,0",
        "search,5,7.25,0.3625,CNY,4",
    ]
    assert contacts(page, "User", "Without credits") == [("cy", "0"), ("bo", "4"), ("ana", "0")]
    assert contacts(page, "Last heard from")[0] == ("never",)


def contacts(page, *titles):
    table = page.get_by_role("table", name="Last contact")
    table.wait_for()
    heads = table.locator("th").all_text_contents()
    cells = (table.locator(f"td:nth-child({heads.index(title) + 1})") for title in titles)
    return list(zip(*(column.all_inner_texts() for column in cells), strict=True))


def test_a_developer_sees_that_the_page_is_limited_to_them(team, new_page):
    page = signed_in(new_page, team, "ana", "since=all")
    expect(page.locator("#reader")).to_contain_text("ana. This page shows only your own calls.")
    expect(tile(page, "credits").locator(".value")).to_have_text("40.5")
    assert contacts(page, "User") == [("ana",)]
    expect(page.locator("main")).not_to_contain_text("How to forward")


def test_a_developer_without_calls_is_told_how_to_forward(team, new_page):
    page = signed_in(new_page, team, "cy")
    expect(page.locator(".set-up h2")).to_have_text("This hub has no calls of yours yet")
    expect(page.locator(".commands code").first).to_contain_text(team.url)
    assert contacts(page, "User", "Last heard from") == [("cy", "never")]
