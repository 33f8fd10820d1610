"""What a search did: the counts of `SearchStats` in _kernels/centers.pxd."""

SearchStats = dict[str, int]


def combined(all_stats: list[SearchStats]) -> SearchStats:
    return (
        all_stats[0]
        if len(all_stats) == 1
        else {key: sum(one[key] for one in all_stats) for key in all_stats[0]}
    )
