import json
import sys
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from .dashboards import dashboards
from .datasource import VIEWS, provisioning, write_views


def write_all(folder: Path) -> None:
    files = {"provisioning/datasources/buddyledger.yaml": provisioning()}
    for name, dashboard in dashboards().items():
        text = json.dumps(dashboard, cls=JSONEncoder, indent=2, sort_keys=True)
        files[f"dashboards/{name}.json"] = text + "\n"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="\n")
    write_views(folder / VIEWS)


if __name__ == "__main__":
    write_all(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent)
