"""Takes the manual's pictures of the page, over an invented home. It needs Chromium on PATH."""

import base64
import random
import sys
import tempfile
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))

from support import demo, samples  # noqa: E402
from support.browser import chromium, visit  # noqa: E402
from support.product import Product  # noqa: E402

DAYS, WIDTH = 150, 1200
SESSION = """SELECT session_id FROM calls WHERE product = 'codebuddy' GROUP BY 1
    HAVING bool_or(purpose = 'compaction') AND bool_or(purpose = 'subagent')
    ORDER BY count(*) DESC, 1 LIMIT 1"""
CALL = """SELECT call_id FROM calls WHERE cache_write_tokens > 0 AND cache_read_tokens > 0
    AND first_token_ms > 0 AND credits > 0 AND purpose = 'main' AND product = 'codebuddy'
    ORDER BY input_tokens, 1 LIMIT 1 OFFSET 100"""


def steps(chance, at):
    """Each call's time, and its cached, new and output tokens."""
    cached, new = 0, chance.randint(14_000, 22_000)
    for _ in range(chance.randint(6, 24)):
        at += timedelta(seconds=chance.randint(10, 90))
        yield at.isoformat(), cached, new, chance.randint(150, 3_200)
        cached, new = cached + new, chance.randint(1_200, 9_000)


def claude_code(home, session, folder, calls):
    lines = []
    for at, cached, new, output_tokens in calls:
        usage = {"input_tokens": 4, "output_tokens": output_tokens}
        usage |= {"cache_read_input_tokens": cached, "cache_creation_input_tokens": new}
        message = {"id": f"msg_{samples.long_id(at)}", "model": "claude-opus-4-5", "usage": usage}
        line = {"type": "assistant", "sessionId": session, "timestamp": at, "cwd": folder}
        lines.append(line | {"message": message | {"stop_reason": "end_turn"}})
    samples.write_transcript(home, lines, session, ".claude")


def codex(home, session, folder, calls):
    events = [(calls[0][0], "session_meta", {"id": session, "cwd": folder})]
    events.append((calls[0][0], "turn_context", {"model": "gpt-5"}))
    for at, cached, new, output_tokens in calls:
        usage = {"input_tokens": cached + new, "cached_input_tokens": cached}
        usage |= {"output_tokens": output_tokens, "total_tokens": cached + new + output_tokens}
        record = {"response_id": f"resp_{samples.long_id(at)}", "usage": usage}
        events.append((at, "token_usage_record", record))
    lines = [{"timestamp": at, "type": kind, "payload": payload} for at, kind, payload in events]
    samples.write(home / f".codex/sessions/rollout-{session}.jsonl", samples.json_lines(lines))


def write_other_clients(home):
    chance, now = random.Random(7), datetime.now(UTC)
    for ago in range(1, DAYS):
        day = (now - timedelta(ago)).replace(hour=0, minute=0)
        for write in chance.choices([claude_code, codex], [3, 2], k=2 * (day.weekday() < 5)):
            session = str(uuid.UUID(int=chance.getrandbits(128), version=4))
            calls = list(steps(chance, day + timedelta(hours=chance.uniform(1, 11))))
            write(home, session, f"/home/dev-01/{chance.choice(list(demo.PROJECTS))}", calls)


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
        write_other_clients(product.home)
        demo.fill(product, DAYS)
        take_pictures(product)
