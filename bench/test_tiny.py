"""Many different tables of a few rows, one call each, as when data is clustered group by group."""

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite
from .data import mixture
from .test_distances import DISTANCE, PLAIN, SUITED
from .test_interface import FORMS

TABLES = 500


def tiny(name, rows, d, ours, peer, module, theirs, total, suited=np.asarray, form=np.asarray):
    """`ours(X)` and `theirs(module, X)` on each table. Their answers must have the same `total`."""

    def prepare(X):
        return ([form(table) for table in np.split(X, TABLES)],)

    def each(module, tables):
        return [theirs(module, X) for X in tables]

    return Case(
        f"{name}, {TABLES} tables of {rows} x {d}",
        table="tiny",
        data=lambda: suited(mixture(TABLES * rows, d)),
        prepare=prepare,
        ours=lambda tables: [ours(X) for X in tables],
        peers=[Peer(peer, module, each, prepare=lambda _, X: prepare(X))],
        score=lambda answers, X: sum(map(total, answers)),
        calls=TABLES,
        sweep=True,
    )


def linkage(method, rows, d=8, metric="euclidean", form=None):
    spelt = metric.replace("chebyshev", "chebychev")
    return tiny(
        f"{method}{'' if metric == 'euclidean' else ' ' + metric}{' on ' + form if form else ''}",
        rows,
        d,
        lambda X: fc.linkage(X, method, metric),
        "fastcluster vector",
        "fastcluster",
        lambda module, X: module.linkage_vector(X, method, spelt),
        lambda matrix: matrix[:, 2].sum(),
        suited=SUITED.get(metric, np.asarray),
        form=FORMS[form] if form else np.asarray,
    )


def pdist(metric, rows):
    def theirs(module, X):
        return module.pdist(X, metric)

    suited = SUITED.get(metric, np.asarray)
    return tiny(
        f"pdist {metric}",
        rows,
        8,
        lambda X: fc.pdist(X, metric),
        "SciPy",
        DISTANCE,
        theirs,
        np.nansum,
        suited,
    )


def mst(rows):
    def theirs(module, X):
        return module.mst_euclid(X)[0]

    return tiny("mst", rows, 8, lambda X: fc.mst(X)[1], "quitefastmst", "quitefastmst", theirs, np.sum)


def cases():
    for method in "single", "ward", "centroid":
        for rows in 10, 30:
            yield linkage(method, rows, 2)
    for metric in (*PLAIN, "hamming", "jaccard"):
        yield linkage("single", 30, metric=metric)
    for form in "lists", "Fortran order", "pandas", "Polars":
        yield linkage("ward", 30, form=form)
    for metric in (*PLAIN, "hamming", "jaccard", "jensenshannon"):
        yield pdist(metric, 30)
    for rows in 10, 50, 51:
        yield mst(rows)


test_tiny = suite(cases())
