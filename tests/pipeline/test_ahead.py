import threading

import pytest
from jaxface.pipeline.ahead import ahead


def test_items_come_in_order_and_then_the_error():
    def numbers():
        yield from range(5)
        raise OSError("torn")

    seen = []
    with pytest.raises(OSError, match="torn"):
        seen.extend(ahead(numbers(), 2))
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

    items = ahead(endless(), 2)
    next(items)
    items.close()
    assert made[0] is not threading.current_thread()
    assert made[3:] == ["closed"]
    assert threading.active_count() <= threads
