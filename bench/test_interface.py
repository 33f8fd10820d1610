"""The rest of the interface: estimators, forms of input, pictures and files."""

import io
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite
from .data import mixture
from .kmeans_peers import cost_of
from .test_dendrogram import HIERARCHY, random_tree

K = 20


def estimator_case(name, rows, call, *, fitted=None, data=lambda n: mixture(n, 16, 10), **options):
    """`call(module, X)` on both libraries, or `call(fitted(module, X), X)`."""

    def prepare(module, X):
        return (fitted(module, X) if fitted else module), X

    return Case(
        name,
        table="estimators",
        data=data,
        rows=rows,
        prepare=lambda X: prepare(import_module("fastclust.sklearn"), X),
        ours=call,
        peers=[Peer("scikit-learn", "sklearn.cluster", lambda _, *data: call(*data), prepare=prepare)],
        **options,
    )


def from_given_centers(module, X):
    return module.KMeans(K, init=X[:K], max_iter=20, tol=0).fit(X)


def in_batches(module, X):
    model = module.MiniBatchKMeans(K, init=X[:K], random_state=0)
    for batch in np.array_split(X, -(-len(X) // 1024)):
        model.partial_fit(batch)
    return model.cluster_centers_


def estimators():
    for rows, quick in (200, None), (20_000, None), (200_000, 0):
        size = {"rows": rows, "quick": quick}
        low_cost = {"score": cost_of, "agree": "lower", "rtol": 0.02, **size}
        yield estimator_case(
            "KMeans.fit, 20 iterations, {n} x 16",
            call=lambda m, X: from_given_centers(m, X).cluster_centers_,
            score=cost_of,
            **size,
        )
        yield estimator_case(
            "KMeans.predict, {n} x 16",
            call=lambda model, X: model.predict(X),
            fitted=from_given_centers,
            score=lambda labels, X: np.bincount(labels),
            **size,
        )
        yield estimator_case(
            "KMeans.transform, {n} x 16",
            call=lambda model, X: model.transform(X),
            fitted=from_given_centers,
            score=lambda distances, X: distances.sum(),
            **size,
        )
        yield estimator_case(
            "MiniBatchKMeans.fit, {n} x 16",
            call=lambda m, X: m.MiniBatchKMeans(K, random_state=0).fit(X).cluster_centers_,
            **low_cost,
        )
        yield estimator_case("MiniBatchKMeans.partial_fit, {n} x 16", call=in_batches, **low_cost)
    for rows, quick in (100, None), (2000, None), (10_000, 0):
        yield estimator_case(
            "AgglomerativeClustering, {n} x 16",
            rows,
            lambda m, X: m.AgglomerativeClustering(10).fit_predict(X),
            score=lambda labels, X: np.sort(np.bincount(labels)),
            quick=quick,
            warm=100,
        )
    yield Case(
        "KMeans.fit beside the plain call, {n} x 16",
        table="estimators",
        data=lambda n: mixture(n, 16, 10),
        rows=1_000_000,
        quick=200_000,
        prepare=lambda X: (import_module("fastclust.sklearn"), X),
        ours=lambda module, X: from_given_centers(module, X).inertia_,
        peers=[
            Peer("fc.kmeans", "fastclust", lambda _, X: fc.kmeans(X, K, init=X[:K], max_iter=20, tol=0).cost)
        ],
        score=lambda cost, X: cost,
        target=0.91,
    )


FORMS = {
    "uint8": lambda X: X.astype(np.uint8),
    "int64": lambda X: X.astype(np.int64),
    "float16": lambda X: X.astype(np.float16),
    "big-endian": lambda X: X.astype(">f8"),
    "Fortran order": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "lists": lambda X: X.tolist(),
    "pandas": lambda X: import_module("pandas").DataFrame(X),
    "pandas nullable": lambda X: import_module("pandas").DataFrame(X).astype("Int64"),
    "Polars": lambda X: import_module("polars").DataFrame(X, orient="row"),
    "COO": lambda X: import_module("scipy.sparse").coo_matrix(X),
}


def form_case(form, rows, quick):
    def data(n):
        X = np.clip(128 + 60 * mixture(n, 16, 10), 0, 255).round()
        return X, X[:K] + np.random.default_rng(0).random((K, 16))

    def prepare(X, centers):
        return FORMS[form](X), centers

    def theirs(cluster, X, centers):
        return cluster.KMeans(K, init=centers, max_iter=20, tol=0).fit(X).cluster_centers_

    return Case(
        f"20 iterations on {form}, {{n}} x 16",
        table="forms",
        data=data,
        rows=rows,
        quick=quick,
        prepare=prepare,
        ours=lambda X, centers: fc.kmeans(X, K, init=centers, max_iter=20, tol=0).centers,
        peers=[Peer("scikit-learn", "sklearn.cluster", theirs, prepare=lambda _, *data: prepare(*data))],
        score=cost_of,
        rtol=1e-6,
    )


def rendered(draw):
    """A call that draws with `draw(figure, *data)`, and gives the share of pixels that are not white."""

    def call(*data):
        figure = import_module("matplotlib.figure").Figure()
        draw(figure, *data)
        pixels = io.BytesIO()
        figure.savefig(pixels, format="raw")
        return np.mean(np.frombuffer(pixels.getvalue(), np.uint32) != 0xFFFFFFFF)

    return call


def is_drawn(ink, *data):
    assert 0.005 < ink < 1
    return 1


def saved_and_loaded(save, load):
    def call(model):
        with tempfile.TemporaryDirectory() as folder:
            save(model, Path(folder) / "model")
            return load(Path(folder) / "model")

    return call


def pictures_and_files():
    shared = {"table": "pictures and files", "score": is_drawn}
    for rows, quick in (50, None), (1_000_000, 100_000):
        shown = {} if rows < 80 else {"truncate_mode": "lastp", "p": 80}
        theirs = rendered(lambda figure, h, Z, shown=shown: h.dendrogram(Z, ax=figure.subplots(), **shown))
        yield Case(
            "tree.plot, {n} leaves",
            data=random_tree,
            rows=rows,
            quick=quick,
            ours=rendered(lambda figure, Z: fc.Dendrogram(Z).plot(10, ax=figure.subplots())),
            peers=[Peer("SciPy", HIERARCHY, theirs)],
            **shared,
        )
    for d in 2, 64:
        yield Case(
            f"fit.plot, {{n}} x {d}",
            data=lambda n, d=d: mixture(n, d, dtype=np.float32),
            rows=1_000_000,
            quick=0 if d > 2 else 100_000,
            prepare=lambda X: (fc.kmeans(X, 100, init=X[:100], max_iter=2), X),
            ours=rendered(lambda figure, fit, X: fit.plot(X, ax=figure.subplots())),
            **shared,
        )
    for rows, d in (1_000_000, 16), (5000, 2000):
        yield Case(
            f"heatmap, {{n}} x {d:,}",
            data=lambda n, d=d: mixture(n, 16, dtype=np.float32) @ mixture(d, 16, dtype=np.float32).T,
            rows=rows,
            quick=0,
            warm=100,
            ours=rendered(lambda figure, X: fc.heatmap(X, figure=figure)),
            **shared,
        )
    yield Case(
        "to_newick, {n} leaves",
        table="pictures and files",
        data=random_tree,
        rows=1_000_000,
        quick=100_000,
        ours=lambda Z: fc.Dendrogram(Z).to_newick(),
        score=lambda text, Z: text.count(",") / len(Z),
    )
    for what, make, score in (
        (
            "fit",
            lambda n: fc.kmeans(mixture(n, 2), K, init="random", restarts=1, max_iter=1, algorithm="lloyd"),
            lambda fit, _: fit.labels.sum(),
        ),
        ("tree", lambda n: fc.Dendrogram(random_tree(n)), lambda tree, _: tree.heights.sum()),
    ):
        yield Case(
            f"save and load a {what}, {{n}} rows",
            table="pictures and files",
            data=make,
            rows=1_000_000,
            quick=100_000,
            ours=saved_and_loaded(lambda model, path: model.save(path), fc.load),
            score=score,
        )


test_estimators = suite(estimators())
test_forms = suite(form_case(form, *size) for form in FORMS for size in [(100, 0), (100_000, 10_000)])
test_pictures_and_files = suite(pictures_and_files())
