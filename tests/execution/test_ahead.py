import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fineweb_lab.execution.ahead import ahead


@given(st.lists(st.integers(), max_size=20), st.integers(1, 4))
def test_it_keeps_the_order_and_takes_no_more_than_its_threads_beyond(items, threads):
    taken = []
    results = ahead(str, (taken.append(item) or item for item in items), threads)
    for place, (result, item) in enumerate(zip(results, items, strict=True)):
        assert result == str(item)
        assert len(taken) <= place + 1 + threads


def test_the_next_is_prepared_unasked_and_its_error_comes_in_its_turn():
    begun = threading.Event()

    def prepare(number):
        if number:
            begun.set()
            raise ValueError("the second")

    results = ahead(prepare, range(2))
    next(results)
    assert begun.wait(60)
    with pytest.raises(ValueError, match="the second"):
        next(results)
