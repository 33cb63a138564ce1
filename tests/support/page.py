"""For the page's tests: names in their data, and ways to read and work the page."""

import csv
from urllib.parse import parse_qs

from support.browser import drawn

MARKUP = "<img src=x onerror=alert(1)>"
FORMULA = "=1+1"
WORKED = "session-worked-by-hand"
SPANNING = "two-days-of-work"
LONG_NAMES = [f"payments-reconciliation-service-{end}" for end in ("frontend", "backend")]
PHONE = {"width": 360, "height": 740}


def parameters(page):
    query = parse_qs(page.evaluate("location.search")[1:], keep_blank_values=True)
    return {name: values[0] for name, values in query.items()}


def tile(page, name):
    return page.locator(f"[data-tile={name}]")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def card_figures(page):
    page.wait_for_selector("dialog .card-total")
    return page.evaluate("""() => Object.fromEntries(
        [...document.querySelectorAll("dialog [data-figure]")].map((e) => {
            const side = e.closest("[data-side]")?.dataset.side;
            const name = e.dataset.figure;
            return [name === "unsplit" ? `${side} unsplit` : name, e.textContent];
        }))""")


def saved_rows(page, table):
    return list(csv.DictReader(downloaded(page, table)[1].decode("utf-8-sig").splitlines()))


def bar_at(page, index, count):
    """The chart's area, and where in it one of its bars is."""
    plot = page.locator(".u-over")
    plot.wait_for()
    return plot, {"x": plot.bounding_box()["width"] * (index + 0.5) / count, "y": 150}


def signed_in(new_page, hub, user, query="", **options):
    """The browser's prompt is answered with the user's token. The certificate is the test's own."""
    login = {"username": "anything", "password": hub.passwords[user]}
    return new_page(
        f"{hub.url}/?{query}", http_credentials=login, ignore_https_errors=True, **options
    )


def fits_its_width(page):
    """Whether neither the page nor any table or card scrolls sideways."""
    return page.evaluate("""() => [...document.querySelectorAll("html, .scroll, dialog[open]")]
        .every((element) => element.scrollWidth <= element.clientWidth)""")


def column(page, title):
    """The text of each row under a heading of the view's table."""
    index = drawn(page).locator("main th").all_text_contents().index(title)
    return page.locator(f"main td:nth-child({index + 1})").all_inner_texts()


def downloaded(page, table):
    with page.expect_download() as saving:
        page.locator(f"[data-key='csv {table}']").click()
    return saving.value.suggested_filename, saving.value.path().read_bytes()
