"""The refusal of keywords that a metric does not take, which are often another library's names for ours."""

from __future__ import annotations

from collections.abc import Collection, Iterable

FOREIGN_NAMES = {
    "the linkage is called method=": "linkage",
    "the distance is called metric=": "affinity dissimilarity dist distance",
    "a tree holds every number of clusters, so choose one with tree.cut(k)": "k n_cluster n_clusters nclust",
    "cut the tree afterwards, with tree.cut(height=...)": "criterion distance_threshold height t threshold",
    "row weights are called weights=, where the call takes them": "sample_weight sample_weights weight",
    "the number of threads is called threads=": "n_jobs n_threads num_threads workers",
    "a progress bar is progress=True": "verbose",
    "nothing here is random, so no seed is needed": "random_state seed",
    "the whole tree and its heights are always computed": "compute_distances compute_full_tree",
    "put the leaves in order afterwards, with tree.reorder(X)": "optimal_ordering",
    "X is never written to": "copy preserve_input",
}
ADVICE = {name: advice for advice, names in FOREIGN_NAMES.items() for name in names.split()}


def refuse_unknown(params: Iterable[str], taken: Collection[str], metric: str) -> None:
    for name in params:
        if name not in taken:
            advice = ADVICE.get(name, f"the {metric} metric takes {', '.join(taken) or 'no parameter'}")
            raise TypeError(f"unexpected argument {name!r}: {advice}")
