"""What each route gains: the same call with the route switched off. One that gains too little should go."""

from .cases import Case, Peer

LEAST_GAIN = 1.3


def route(job, route, shape, data, call, score, *, same_answer=True, rtol=1e-9):
    """`call(*data())` takes `route` for `job`, as `routes.choose` names them."""

    def without(routes, *arguments):
        with routes.switched_off(job, route):
            return call(*arguments)

    return Case(
        f"{job} by {route}: {shape}",
        table="routes",
        data=data,
        ours=call,
        peers=[Peer("the next route", "fastclust._core.routes", without, approximate=not same_answer)],
        score=score,
        rtol=rtol,
        target=LEAST_GAIN,
        sweep=True,
    )


# k-means: assignment

# k-means: seeding, updates and search

# Neighbours and spanning trees

# Linkages
