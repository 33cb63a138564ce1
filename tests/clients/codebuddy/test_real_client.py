import json
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from support.restrictions import need

ISOLATED = ["unshare", "--map-root-user", "--net"]


def test_the_real_client_against_a_live_sidecar_gives_what_was_billed(product):
    need(find_spec("codebuddy_agent_sdk"), "codebuddy-agent-sdk is not installed")
    isolable = shutil.which("unshare") and not subprocess.call([*ISOLATED, "true"])
    need(isolable, "the client cannot be confined to loopback here")
    command = [*ISOLATED, sys.executable, "-m", "support.real_client", product.root]
    result = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))

    billed, total = result["billed"], result["report"]["total"]
    assert total["calls"] == len(billed) == 7
    assert total["total_tokens"] == sum(given + made for _, given, made, *_ in billed)
    rows = product.rows("""
        SELECT request_id, input_tokens, output_tokens, cache_read_tokens, credits, sources
        FROM calls ORDER BY started_at
    """)
    # The last run kept no transcript, and only a transcript has credits.
    assert rows[:5] == [(*call, "span+trace+transcript") for call in billed[:5]]
    assert rows[5:] == [(*call[:4], None, "span+trace") for call in billed[5:]]
    assert not product.leaks()
