import ast
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_nothing_outside_the_store_touches_the_ledgers_connection():
    packages = {path.parent for path in ROOT.glob("*/__init__.py")} - {ROOT / "store"}
    users = {
        path.relative_to(ROOT).as_posix()
        for package in packages
        for path in package.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Attribute) and node.attr == "db"
    }
    assert ROOT / "pipeline" in packages
    assert users == set()
