"""The reference names what exists, and the code in the docs runs."""

import inspect
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import fastclust as fc

ROOT = Path(__file__).parent.parent
REFERENCE = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
PAGES = ["README.md", *(f"docs/{path.name}" for path in sorted((ROOT / "docs").glob("*.md")))]
# Code that starts with its imports is meant to run as it stands.
PAGES_WITH_CODE = [
    name
    for name in PAGES
    if re.search("```python\n(import|from) ", (ROOT / name).read_text(encoding="utf-8"))
    and name != "docs/benchmarks.md"
]


def written(function):
    """The call as the reference writes it: names without defaults."""
    bare = [
        parameter.replace(default=parameter.empty, annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return f"`{function.__name__}{inspect.Signature(bare)}`"


@pytest.mark.parametrize("name", fc.__all__)
def test_the_reference_has_each_public_signature(name):
    public = getattr(fc, name)
    functions = [public]
    if isinstance(public, type):
        functions = [item for key, item in vars(public).items() if inspect.isfunction(item) and key[0] != "_"]
    assert [written(function) for function in functions if written(function) not in REFERENCE] == []


@pytest.mark.parametrize("name", PAGES_WITH_CODE)
def test_the_code_of_a_page_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / name).read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})
    plt.close("all")


@pytest.mark.parametrize("name", PAGES)
def test_the_links_of_a_page_lead_to_files(name):
    targets = re.findall(r"\]\(([^)#]+)", (ROOT / name).read_text(encoding="utf-8"))
    assert [target for target in targets if not ((ROOT / name).parent / target).exists()] == []
