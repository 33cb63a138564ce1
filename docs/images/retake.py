"""Takes the manual's pictures of the page, over an invented home.

It needs Chromium on PATH, and a Chinese font.
"""

import base64
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))

from support import demo, demo_clients  # noqa: E402
from support.browser import chromium, visit  # noqa: E402
from support.product import Product  # noqa: E402

DAYS, WIDTH = 150, 1200
SESSION = """SELECT session_id FROM calls WHERE product = 'codebuddy' GROUP BY 1
    HAVING bool_or(purpose = 'compaction') AND bool_or(purpose = 'subagent')
    ORDER BY count(*) DESC, 1 LIMIT 1"""
CALL = """SELECT call_id FROM calls WHERE cache_write_tokens > 0 AND cache_read_tokens > 0
    AND first_token_ms > 0 AND credits > 0 AND purpose = 'main' AND product = 'codebuddy'
    ORDER BY input_tokens, 1 LIMIT 1 OFFSET 100"""


def side_by_side(page, pictures, path):
    images = (f'<img src="data:image/png;base64,{base64.b64encode(p).decode()}">' for p in pictures)
    corners = "<style>img { border-radius: 17px }</style>"
    style = (
        "display: inline-flex; align-items: start; gap: 24px; padding: 24px; background: #ebedf2"
    )
    page.goto("about:blank")
    page.set_content(f'{corners}<div style="{style}">{"".join(images)}</div>')
    page.locator("div").screenshot(path=path)


def take_pictures(product):
    ((session,),), ((call,),) = product.rows(SESSION), product.rows(CALL)
    with product.serving() as sidecar, chromium() as browser:
        page = browser.new_page(viewport={"width": WIDTH, "height": 900})

        def show(query):
            visit(page, f"{sidecar.url}/?{query}").wait_for_load_state("networkidle")
            return page

        for language, name in (("zh-CN", "overview.zh-CN.png"), ("en", "overview.png")):
            # Down to the products, so that the README's text stays near.
            products = show(f"lang={language}").locator("section", has_text="Claude Code").last
            box = products.bounding_box()
            clip = {"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 12}
            page.screenshot(path=HERE / name, full_page=True, clip=clip)
        show(f"view=sessions&since=all&session={session}")
        page.locator("section:has(.chart)").screenshot(path=HERE / "session.png")
        cards = []
        for unit in ("tokens", "points"):
            card = show(f"view=calls&call={call}&unit={unit}").locator(".card")
            card.locator(".close").blur()
            cards.append(card.screenshot())
        side_by_side(page, cards, HERE / "call-card.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        product = Product(Path(root))
        product.configure("monthly_credits = 2500\ncycle_day = 12\n")
        demo_clients.write_home(product.home, DAYS)
        demo.fill(product, DAYS)
        take_pictures(product)
