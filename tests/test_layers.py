"""Imports and cimports point down the layers of docs/architecture.md, and folders stay small."""

import re
from collections import Counter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "fastclust"
SOURCES = [path for path in sorted(PACKAGE.rglob("*")) if path.suffix in (".py", ".pyx", ".pxd")]
# From the top down, in each folder. What a list leaves out stands above all that it names.
LAYERS = {
    ".": "_kmedoids _hierarchy _kmeans _plot _storage _neighbors _metrics _input _core _kernels",
    "_kmeans": "search one_column limits seeding lloyd update assign problem",
    "_kernels": "dendrogram linkage mst kmedoids kmeans neighbors filters distances rows core",
    "_kernels/kmeans": "limits refine update seeding assign",
}


def imported_by(path):
    """What the file imports as it loads. Methods such as `plot` and `save` import their code when called."""
    for dots, name in re.findall(r"^from (\.+)([\w.]+) c?import", path.read_text(encoding="utf-8"), re.M):
        yield path.parents[len(dots) - 1].joinpath(*name.split("."))


@pytest.mark.parametrize("folder", LAYERS)
def test_imports_point_down(folder):
    root, layers = PACKAGE / folder, LAYERS[folder].split()

    def depth(path):
        name = path.relative_to(root).parts[0]
        return layers.index(name) if name in layers else -1

    edges = [(path, target) for path in SOURCES for target in imported_by(path)]
    edges = [edge for edge in edges if all(end.is_relative_to(root) for end in edge)]
    assert edges
    assert [
        f"{path.name} imports {target.name}" for path, target in edges if depth(target) < depth(path)
    ] == []


def test_no_folder_has_more_than_16_modules():
    modules = {path.with_suffix("") for path in SOURCES if path.stem != "__init__"}
    assert max(Counter(module.parent for module in modules).values()) <= 16


def test_the_list_of_kernels_has_each_source():
    kernels = PACKAGE / "_kernels"
    listed = re.findall(r"^(?:portable|vector|dot) +(\S+)", (kernels / "kernels.txt").read_text(), re.M)
    assert sorted(kernels / f"{path}.pyx" for path in listed) == sorted(kernels.rglob("*.pyx"))
