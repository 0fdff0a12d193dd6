import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoresql.support.metrics import separation
from tests.counting import counts_by_score

ROWS = st.lists(st.tuples(st.integers(0, 6), st.booleans(), st.integers(1, 4)), min_size=2, max_size=30)


def test_hand_worked_case_with_ties():
    # Of 16 pairs the good wins 9 and ties 6.
    assert separation(goods=[1, 3], bads=[3, 1]) == pytest.approx((0.75, 0.5, 0.5))


def test_one_class_has_no_separation():
    assert separation([1, 2], [0, 0]) is None
    assert separation([], []) is None


@settings(derandomize=True, deadline=None)
@given(ROWS.filter(lambda rows: len({bad for _, bad, _ in rows}) == 2))
def test_equals_the_definitions_on_repeated_rows(rows):
    goods, bads = (np.array([s for s, b, n in rows if b == side for _ in range(n)]) for side in (False, True))
    auc = (np.sign(goods[:, None] - bads).mean() + 1) / 2
    ks = max(abs((goods <= s).mean() - (bads <= s).mean()) for s in range(7))
    _, *counts = counts_by_score(*zip(*rows, strict=True))
    assert separation(*counts) == pytest.approx((auc, 2 * auc - 1, ks))
