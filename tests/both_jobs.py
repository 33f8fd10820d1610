"""Run k-means and single linkage from each named copy of the package, in one process, with NumPy alone.

python tests/both_jobs.py fastclust host._vendor.fastclust
"""

import pickle
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np


def run_jobs(package):
    fc = import_module(package)
    rng, planted = np.random.default_rng(0), np.arange(6000) % 3
    for columns in 2, 40:
        X = rng.normal(size=(len(planted), columns)) + 50 * planted[:, None]
        fit, tree = fc.kmeans(X, 3), fc.agglomerate(X)
        assert np.array_equal(fit.labels, fit.labels[planted]) and fit.sizes.tolist() == [2000] * 3
        assert np.array_equal(tree.cut(3), planted)
    with tempfile.TemporaryDirectory() as folder:
        for model, labels_of in (fit, lambda model: model.predict(X)), (tree, lambda model: model.cut(3)):
            model.save(Path(folder) / "model.npz")
            for copy in fc.load(Path(folder) / "model.npz"), pickle.loads(pickle.dumps(model)):
                assert type(copy) is type(model)
                assert np.array_equal(labels_of(copy), labels_of(model))


def binaries(package):
    """The files of a copy's compiled modules, once each class in them is seen to be that copy's own."""
    modules = [
        module for name, module in list(sys.modules.items()) if name.startswith(f"{package}._kernels.")
    ]
    for module in modules:
        for kind in vars(module).values():
            if isinstance(kind, type) and "fastclust" in kind.__module__:
                assert kind.__module__.startswith(package), kind
    return {getattr(module, "__file__", None) for module in modules} - {None}


if __name__ == "__main__":
    for package in sys.argv[1:]:
        run_jobs(package)
    seen = set()
    for package in sys.argv[1:]:
        files = binaries(package)
        assert files and not files & seen, f"{package} runs another copy's binaries"
        seen |= files
        variant = import_module(f"{package}._kernels").VARIANT
        print(f"{package} works: Python {sys.version.split()[0]}, NumPy {np.__version__}, {variant} kernels")
