"""Synthetic loans, and a card trained on them that has one of everything."""

from functools import cache

import numpy as np
import pyarrow as pa

import scoresql
from scoresql.demo.book import loan_book

SPEC = {
    "target": "bad",
    "include": ["utilisation", "enquiries_6m", "housing", "age"],
    "exclusions": {"staff": "staff = 'Y'", "too recent": "applied_on >= DATE '2025-12-01'"},
    "derived": {
        "loan_to_income": "amount / income",
        "long_term": "CASE WHEN term_months > 36 THEN 'long' ELSE 'short' END",
        "months_on_file": "DATE_DIFF('month', opened_on, applied_on)",
    },
    "features": {
        "age_by_channel": {"cross": ["age", "channel"], "use": True},
        **{name: {"use": True} for name in ("loan_to_income", "long_term", "months_on_file", "enquiries_6m")},
    },
    "segments": [{"name": "thin", "when": "open_accounts < 5 OR open_accounts IS NULL"}, {"name": "thick"}],
}
POLICY = {
    "rules": [
        {"name": "fraud", "when": "fraud", "decision": "decline"},
        {"name": "large", "when": "amount > 15000 AND band = 'B'", "decision": "refer"},
    ],
    "bands": [
        {"name": "A", "max_pd": 0.02, "decision": "approve"},
        {"name": "B", "max_pd": 0.08, "decision": "approve"},
        {"name": "C", "decision": "decline"},
    ],
    "outputs": {"credit_limit": "CASE WHEN decision = 'approve' THEN LEAST(income * 0.3, 20000) END"},
}


@cache
def lending(rows=4000, year=2025):
    book, n = loan_book(rows, year, seed=year), np.arange(rows)
    opened = book["applied_on"].to_numpy() - 30 * book["file_age_months"].to_numpy().astype("timedelta64[D]")
    added = {"opened_on": opened, "staff": np.where(n % 11 == 0, "Y", "N"), "fraud": n % 37 == 5}
    return pa.table(
        {
            "id": book["id"],
            "bad": book["bad"],
            **dict(zip(book.column_names, book.columns, strict=True)),
            **added,
        }
    )


@cache
def deciding_card():
    return scoresql.set_policy(scoresql.train(lending(), spec=SPEC), POLICY)
