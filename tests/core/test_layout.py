"""Imports point down the table of rooms in docs/architecture.md, and never round in a circle."""

import ast
import graphlib
from pathlib import Path

import smsnet

ROOMS = [
    "cli",
    "prediction demo training export",
    "evaluation datasets",
    "measurement",
    "estimator",
    "tracking",
    "pipeline",
    "backends",
    "nn models",
    "media formats",
    "core",
]
FLOORS = {room: floor for floor, rooms in enumerate(ROOMS) for room in rooms.split()}
PACKAGE = Path(smsnet.__file__).parent
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path.parent != PACKAGE or not path.name.startswith("__")
}


def imported_by(path):
    """Also those inside functions and those only for types."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (name if (name := f"{node.module}.{each.name}") in FILES else node.module for each in node.names)


IMPORTS = {name: set(imported_by(path)) & FILES.keys() for name, path in FILES.items()}


def test_imports_point_down():
    pairs = [(name, other) for name, others in IMPORTS.items() for other in others]
    assert pairs
    assert [(a, b) for a, b in pairs if FLOORS[a.split(".")[1]] > FLOORS[b.split(".")[1]]] == []


def test_there_is_no_import_cycle():
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) == len(FILES)
