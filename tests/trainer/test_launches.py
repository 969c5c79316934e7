"""Counts, not times, so they are the same on every machine."""

import pytest

from benchmarks.launches import operators
from tivgan.api.dry_run import limits


@pytest.mark.parametrize(("step", "most"), [(0, 923), (4, 1506)])
def test_an_iteration_of_base_dispatches_no_more_operators_than_the_docs_say(step, most):
    assert most - 100 < operators("base", step) <= most


@pytest.mark.parametrize(
    ("seconds", "least", "share", "expected"),
    [(0.016, 0.015, 32, ("host", "1")), (0.042, 0.011, 32, ("device", "3")), (0.015, 0.015, 1, ("-", "no more"))],
)
def test_the_dry_run_tells_what_limits_a_step_and_how_many_ranks_it_can_use(seconds, least, share, expected):
    assert limits(seconds, least, share, 32, "cuda") == expected
