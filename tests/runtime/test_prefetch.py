import threading

import numpy as np
import pytest

from jaxface.runtime.prefetch import Room, in_own_thread, prefetch


def test_items_come_in_order_and_then_the_error():
    def numbers():
        yield from range(5)
        raise OSError("torn")

    seen = []
    with pytest.raises(OSError, match="torn"):
        seen.extend(in_own_thread(numbers(), 2))
    assert seen == [0, 1, 2, 3, 4]


def test_leaving_early_closes_the_source_and_ends_the_thread():
    made, threads = [], threading.active_count()

    def endless():
        try:
            while True:
                made.append(threading.current_thread())
                yield 1
        finally:
            made.append("closed")

    items = in_own_thread(endless(), 2)
    next(items)
    items.close()
    assert made[0] is not threading.current_thread()
    assert made[-1] == "closed"
    assert len(made) <= 4  # one was asked for, and two were due unless leaving cancelled them
    assert threading.active_count() <= threads


@pytest.mark.parametrize(("size", "expected"), [(10, 16), (400, 2), (5000, 1)])
def test_fewer_large_results_are_made_ahead_than_small_ones(size, expected):
    room, drawn = Room(16, 1000), []
    results = prefetch(
        lambda _: room.saw(np.zeros(size, np.uint8)), map(drawn.append, range(99)), workers=16, ahead=room
    )
    for _ in range(5):
        next(results)
    assert len(drawn) - 5 == expected
