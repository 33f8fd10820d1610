"""What a search did: the counts of `Effort` in _kernels/centers.pxd."""

Effort = dict[str, int]


def combined(efforts: list[Effort]) -> Effort:
    return efforts[0] if len(efforts) == 1 else {key: sum(one[key] for one in efforts) for key in efforts[0]}
