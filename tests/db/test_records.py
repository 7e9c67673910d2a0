import math
from dataclasses import replace

import pytest

from tests.db.examples import DEVICE, ok
from tilewright.db.records import Outcome, Status


def test_one_lucky_sample_does_not_set_the_time():
    assert ok(2.0, 1e-9, 3.0).seconds == 2.0


@pytest.mark.parametrize("samples", [(), (0,), (1, -1), (1, math.nan, 1), (math.inf,)])
def test_impossible_times_are_invalid(samples):
    outcome = ok(*samples)
    assert (outcome.status, outcome.seconds) == (Status.INVALID_TIME, None)
    assert "impossible times" in outcome.log


def test_a_failure_has_no_time():
    assert Outcome(Status.WRONG_RESULT, (1.0,)).seconds is None


def test_a_device_is_its_content():
    assert DEVICE.name == "Example CPU (2 cores)"
    assert replace(DEVICE).id == DEVICE.id != replace(DEVICE, features="+avx512f").id
