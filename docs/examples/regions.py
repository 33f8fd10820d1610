"""Cut a photo into connected regions of like colour."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_image

import fastclust as fc


def regions(photo, k):
    numbers = np.arange(photo[..., 0].size).reshape(photo.shape[:2])
    beside = np.c_[numbers[:, :-1].ravel(), numbers[:, 1:].ravel()]
    below = np.c_[numbers[:-1].ravel(), numbers[1:].ravel()]
    pixels = photo.reshape(-1, 3)
    labels = fc.agglomerate(pixels, "ward", connectivity=np.r_[beside, below]).cut(k)
    colors = fc.update_centers(pixels, labels, k)
    return labels.reshape(numbers.shape), colors


if __name__ == "__main__":
    photo = load_sample_image("china.jpg")
    labels, colors = regions(photo, 30)
    painted = colors[labels] / 255
    painted[:, 1:][labels[:, 1:] != labels[:, :-1]] = painted[1:][labels[1:] != labels[:-1]] = 0

    figure, axes = plt.subplots(1, 2, figsize=(9, 3.1), layout="constrained")
    for ax, picture in zip(axes, (photo, painted), strict=True):
        ax.imshow(picture)
        ax.set_axis_off()
    figure.savefig("regions.png", dpi=80)
