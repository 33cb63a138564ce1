"""What one more call costs, by how the stored ones lie in time and whether they share counts."""

import time
from pathlib import Path
from statistics import median

from buddyledger.model.records import Batch
from support.local import LocalLedger
from support.observations import SHAPES

SIZES = (2_000, 20_000)
_STEP = 3_000
_MORE = 15


def _one_more_ms(root: Path, shape: str, size: int) -> float:
    """CPU time for a call whose records arrive one by one, as they do from a running client."""
    local, records = LocalLedger(root), SHAPES[shape]
    for first in range(0, size, _STEP):
        numbers = range(first, min(first + _STEP, size))
        local.pipeline.take(Batch([o for n in numbers for o in records(n)]))
    local.restart()
    costs = []
    for n in range(size, size + _MORE):
        started = time.process_time()
        for observation in (own := records(n)):
            local.pipeline.take(Batch([observation]))
        costs.append((time.process_time() - started) / len(own))
    counted = local.rows("SELECT count(*), count(input_tokens) FROM calls")
    assert counted == [(size + _MORE, size + _MORE)]
    local.close()
    return median(costs) * 1000


def measure(root: Path) -> dict[str, object]:
    figures: dict[str, object] = {}
    for size in SIZES:
        costs = {shape: _one_more_ms(root / f"{shape}-{size}", shape, size) for shape in SHAPES}
        figures[f"serial_{size}_cpu_ms_a_record"] = serial = costs.pop("serial")
        figures |= {f"{shape}_{size}_to_serial": cost / serial for shape, cost in costs.items()}
    return figures
