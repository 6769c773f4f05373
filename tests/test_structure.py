"""The rules of CONTRIBUTING.md that no linter checks."""

import ast
from collections import Counter

from tests.helpers.paths import ROOT


def parsed(folder):
    paths = sorted((ROOT / folder).rglob("*.py"))
    return {path.relative_to(ROOT): ast.parse(path.read_text("utf-8")) for path in paths}


SOURCE = parsed("src")
CLASSES = [
    node
    for tree in SOURCE.values()
    for node in tree.body
    if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
]


def test_every_module_and_package_says_what_it_holds():
    assert [str(path) for path, tree in SOURCE.items() if not ast.get_docstring(tree)] == []


def test_every_class_that_other_modules_may_use_has_a_docstring():
    assert [node.name for node in CLASSES if not ast.get_docstring(node)] == []


def test_no_two_classes_have_one_name():
    counts = Counter(node.name for node in CLASSES)
    assert [name for name, count in counts.items() if count > 1] == []


def test_no_test_module_imports_another():
    imports = [
        f"{path}: {ast.unparse(node)}"
        for path, tree in parsed("tests").items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    assert imports
    assert [line for line in imports if "test_" in line.partition(": ")[2]] == []
