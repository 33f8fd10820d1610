"""The examples run as a user would run them, and find what was planted."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import ndimage
from sklearn.metrics import adjusted_rand_score

ROOT = Path(__file__).parent.parent


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(script):
        found = runpy.run_path(str(ROOT / script), run_name="__main__")
        assert plt.imread(f"{Path(script).stem}.png").std() > 0
        return found

    monkeypatch.chdir(tmp_path)
    yield run
    plt.close("all")


def test_tour(run, capsys):
    found = run("examples/tour.py")
    assert adjusted_rand_score(found["fit"].labels, found["tree"].cut(7)) == 1
    printed = capsys.readouterr().out
    assert "suggests k = 7" in printed
    assert re.search(r"k-means gets [56]\d% of the rows right, single linkage 100%", printed)


def test_customers(run, capsys):
    found = run("docs/examples/customers.py")
    assert adjusted_rand_score(found["fit"].labels, found["kinds"]) > 0.99
    printed = capsys.readouterr().out
    assert "4 clusters of 2,000 rows" in printed
    assert "falls in segment 3" in printed


def test_territories(run):
    found = run("docs/examples/territories.py")
    work = np.bincount(found["fit"].labels, found["minutes"])
    assert np.abs(work / work.mean() - 1).max() < 0.026


def test_documents(run):
    assert adjusted_rand_score(run("docs/examples/documents.py")["fit"].labels, np.arange(3000) % 6) == 1


def test_embeddings(run):
    found = run("docs/examples/embeddings.py")
    assert found["copies"].tolist() == [*range(4000), *range(300)]
    assert adjusted_rand_score(found["topics"][:4000], found["subject"] // 10) == 1


def test_genes(run):
    found = run("docs/examples/genes.py")
    assert adjusted_rand_score(found["modules"], found["module"]) == 1
    assert "'gene 60':" in Path("genes.nwk").read_text()


def test_spirals(run):
    found = run("docs/examples/spirals.py")
    on_arms, noise = np.split(found["labels"], [3000])
    assert np.mean(on_arms == found["arm"]) > 0.99
    assert np.sum(noise == -1) >= 10


def test_hot_spots(run):
    found = run("docs/examples/hot_spots.py")
    assert found["labels"].max() == 5
    assert adjusted_rand_score(found["labels"][:4200], found["spot"]) > 0.99
    assert np.mean(found["labels"][-1500:] == -1) > 0.5


def test_regions(run):
    labels = run("docs/examples/regions.py")["labels"]
    assert [ndimage.label(labels == region)[1] for region in range(30)] == [1] * 30


def test_the_page_quotes_the_scripts():
    page = (ROOT / "docs/examples.md").read_text()
    quotes = re.findall(r"\]\((examples/\w+\.py)\).*?```python\n(.*?)```", page, re.DOTALL)
    assert len(quotes) == len(list((ROOT / "docs/examples").glob("*.py")))
    for script, quote in quotes:
        lines = [line.strip() for line in (ROOT / "docs" / script).read_text().splitlines()]
        assert set(quote.splitlines()) <= set(lines)
