"""Group documents by their words, name each group, and see which groups are related."""

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

import fastclust as fc


def group(counts, words, k):
    weights = TfidfTransformer().fit_transform(counts)  # sparse, and it stays so
    weights = weights[np.diff(weights.indptr) > 0]  # an empty document has no cosine distance
    fit = fc.kmeans(weights, k, metric="cosine")
    topics = ["\n".join(words[np.argsort(-center)[:3]]) for center in fit.centers]
    tree = fc.agglomerate(fit.centers, "average", "cosine", weights=fit.sizes)
    fc.Dendrogram(tree, names=topics).plot().figure.savefig("documents.png", dpi=80)
    return fit


if __name__ == "__main__":
    fields = {
        "orbit star light mass": ["planet moon crater comet", "galaxy quasar halo redshift"],
        "oven salt butter flour": ["bread yeast crust dough", "cake sugar icing sponge"],
        "team coach match score": ["goal striker corner offside", "serve racket volley deuce"],
    }
    subjects = [f"{own} {own} {shared} the of and".split() for shared in fields for own in fields[shared]]
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(subjects[i % 6], 40)) for i in range(3000)]
    vectorizer = CountVectorizer()
    fit = group(vectorizer.fit_transform(texts), vectorizer.get_feature_names_out(), 6)
    print(fit)
