"""Users and teams."""

import pytest
from playwright.sync_api import expect

from support.browser import visit
from support.page import MARKUP, column, parameters, tile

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
