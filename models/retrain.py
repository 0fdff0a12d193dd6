"""Make the example's card and seed again, from synthetic loans: python models/retrain.py"""

from pathlib import Path

import scoresql
from scoresql.demo.book import loan_book

HERE = Path(__file__).parent
COLUMNS = [
    "id",
    "applied_on",
    "age",
    "income",
    "amount",
    "late_payments",
    "open_accounts",
    "utilisation",
    "months_since_late",
    "housing",
    "channel",
    "bad",
]

card = scoresql.train(loan_book(60_000).select(COLUMNS), spec=HERE / "spec.toml")
scoresql.set_policy(card, HERE / "policy.toml").save(HERE / "card.json")
applications = loan_book(2_000, year=2026, seed=1).select(COLUMNS).to_pandas(integer_object_nulls=True)
applications.to_csv(HERE / "seeds/applications.csv", index=False, lineterminator="\n")
