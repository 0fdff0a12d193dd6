"""One set of applicants gets one set of scores by every route, however each stores them."""

import csv
import random
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scoresql
from tests import engines
from tests.training.books import outcomes

ROWS = 1500
ROUTES = ["csv", "excel", "parquet", "jsonl", "pandas", "polars", "duckdb", "postgres"]
SPEC = {"features": {"region": {"type": "categorical"}}, "holdout": {"share": 0.2}}


def applicants(seed):
    """Plain Python values, with None for missing. Many numbers sit exactly on a likely cut."""
    rng = np.random.default_rng(seed)
    ratio, rate = rng.integers(1, 12, ROWS) / 10, rng.integers(60, 200, ROWS) / 10
    phone, region = rng.random(ROWS) < 0.6, rng.integers(1, 6, ROWS)
    home = rng.choice(["RENT", "OWN", "WITH PARENTS", "NA", "ÉTUDIANT"], ROWS)
    risk = 2 * ratio + rate / 6 - phone + np.array([0, 1, -1, 0.5, 0, -0.5])[region] + (home == "RENT") - 4.5
    columns = {"ratio": ratio, "rate": rate, "phone": phone, "region": region, "home": home}
    gappy = {
        name: [
            None if gap else value
            for value, gap in zip(values.tolist(), rng.random(ROWS) < 0.06, strict=True)
        ]
        for name, values in columns.items()
    }
    return {"id": list(range(ROWS)), **gappy, "bad": outcomes(rng, risk).astype(bool).tolist()}


def texts(spell, missing=None):
    return lambda values: pa.array([missing if value is None else spell(value) for value in values])


def typed(type, convert=lambda value: value):
    return lambda values: pa.array([None if value is None else convert(value) for value in values], type)


def flags(true, false, missing=None):
    return texts(lambda flag: true if flag else false, missing)


NUMBERS = [typed(pa.float64()), typed(pa.float32()), typed(pa.decimal128(9, 3), lambda x: Decimal(str(x)))]
FLAGS = [typed(pa.bool_()), typed(pa.int32(), int), flags("t", "f"), flags("TRUE", "FALSE", "")]
STORAGES = {
    "id": [typed(pa.int64())],
    "ratio": [*NUMBERS, texts(str, "NA"), texts(lambda x: f" {x:.2f}".replace(".", ","), "")],
    "rate": [*NUMBERS, texts(lambda x: f"{x:.2f}%", "\\N")],
    "phone": [*FLAGS, typed(pa.float64(), float), flags("Y", "N", " "), flags("yes", "no", "NA")],
    "region": [typed(pa.int64()), typed(pa.float64(), float), texts(str), texts("{:02}".format, "NULL")],
    "home": [texts(str), texts(str.title, ""), texts(lambda x: f" {x.lower()}", " "), texts(str, "\\N")],
    "bad": FLAGS,
}


def stored(rows, shuffler):
    return pa.table({name: shuffler.choice(STORAGES[name])(values) for name, values in rows.items()})


def shown(table):
    """Each row as a program would write it, a 32-bit float with its shortest digits."""
    columns = [
        column.cast(pa.string()).cast(pa.float64()) if pa.types.is_float32(column.type) else column
        for column in table.columns
    ]
    return [table.column_names, *zip(*(column.to_pylist() for column in columns), strict=True)]


def opened(route, table, folder, request):
    """The arguments `data` and `db`."""
    if route in ("duckdb", "postgres"):
        engine = engines.DuckTable() if route == "duckdb" else request.getfixturevalue("postgres")
        engine.load(table)
        return "loans", engine.db
    if route in ("pandas", "polars"):
        return table.to_pandas() if route == "pandas" else pl.from_arrow(table), None
    path = folder / f"loans.{'xlsx' if route == 'excel' else route}"
    if route == "parquet":
        pq.write_table(table, path)
    elif route == "jsonl":
        header, *rows = shown(table)
        pd.DataFrame(rows, columns=header).to_json(path, orient="records", lines=True)
    elif route == "csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(shown(table))
    else:
        book = openpyxl.Workbook()
        for row in shown(table):
            book.active.append(row)
        book.save(path)
    return path, None


def by_id(frame):
    return frame.astype({"id": int}).sort_values("id")[["score", "n_unseen"]].to_numpy().tolist()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("route", ROUTES)
def test_every_route_trains_and_scores_alike(route, seed, tmp_path, request):
    rows, shuffler = applicants(seed), random.Random(f"{route} {seed}")
    plain = pa.table(rows)
    reference = scoresql.train(plain, "bad", spec=SPEC)
    expected = by_id(scoresql.score(reference, plain, "id"))
    assert len(reference.features) == 5 and not any(unseen for _, unseen in expected)

    data, db = opened(route, stored(rows, shuffler), tmp_path, request)
    card = scoresql.train(data, "bad", spec=SPEC, db=db)
    # A flag's two bins come in the order of its spelling.
    ours, theirs = (
        held.replace(bins={name: sorted(counts) for name, counts in held.bins.items()})
        for held in (card.training.holdout, reference.training.holdout)
    )
    assert ours == theirs

    # The card now meets the same applicants by another route, stored in another way.
    other = stored(rows, shuffler)
    data, db = opened(shuffler.choice([*ROUTES[:-1], route]), other, tmp_path, request)
    for each in (card, reference):
        assert by_id(scoresql.score(each, data, "id", db=db)) == expected
        scoresql.write_scores(each, data, "id", output=tmp_path / "scores.parquet", replace=True, db=db)
        assert by_id(pd.read_parquet(tmp_path / "scores.parquet")) == expected
    assert scoresql.verify(card, data, db=db).ok
    header, *values = shown(other[:200])
    singly = [scoresql.score_one(card, dict(zip(header, row, strict=True))) for row in values]
    assert [[result["score"], result["n_unseen"]] for result in singly] == expected[:200]


def test_printed_sql_follows_the_types_that_it_is_shown(database):
    rows = applicants(0)
    card = scoresql.train(pa.table(rows), "bad", spec=SPEC)
    table = pa.table({name: STORAGES[name][-1](values) for name, values in rows.items()})
    database.load(table.set_column(1, "ratio", pa.array(rows["ratio"], pa.float32())))
    sql = scoresql.to_sql(card, database.dialect, "loans", "id", db=database.db)
    assert by_id(pd.DataFrame(database.query(sql))) == by_id(scoresql.score(card, pa.table(rows), "id"))
    assert scoresql.verify(card, "loans", db=database.db, sql=sql).ok


def test_a_deployed_query_that_ignores_32_bit_floats_fails_verification(database):
    card = scoresql.train(pa.table(applicants(0)), "bad", spec={"features": {"ratio": {"cuts": [0.7]}}})
    table = pa.table(applicants(0))
    database.load(table.set_column(1, "ratio", table["ratio"].cast(pa.float32())))
    sql = scoresql.to_sql(card, database.dialect, "loans")
    assert "32-bit" in sql and scoresql.verify(card, db=database.db, sql=sql).ok
    assert "ratio = 0.69" in str(scoresql.verify(card, "loans", db=database.db, sql=sql))


def test_a_card_can_score_the_postgres_table_that_it_was_trained_on(postgres):
    postgres.load(pa.table(applicants(0)))
    odd = {
        "waited": "INTERVAL '1 day' * CAST(bad AS INT)",
        "branch": "CAST(MD5(CAST(region AS TEXT)) AS uuid)",
        "address": "CAST('10.0.0.' || region AS inet)",
        "extras": "TO_JSONB(home)",
        "hour": "TIME '09:00' + INTERVAL '1 hour' * region",
        "valid_to": "CAST('infinity' AS timestamptz)",
    }
    columns = ", ".join(f"{sql} AS {name}" for name, sql in odd.items())
    postgres.execute(f"CREATE TEMP VIEW odd AS SELECT ratio, bad, {columns} FROM loans")
    card = scoresql.train("odd", "bad", spec={"holdout": {"share": 0.2}}, db=postgres.db)
    assert card.feature_names == {"ratio", "branch"}
    assert scoresql.verify(card, "odd", db=postgres.db).data_rows == ROWS


@pytest.mark.parametrize("route", ROUTES)
def test_numbers_with_stray_words_are_held_out_and_named_by_every_route(route, tmp_path, request):
    rows = applicants(0)
    rows["rate"] = [str(rate) for rate in rows["rate"][:-1]] + ["unknown"]
    data, db = opened(route, pa.table(rows), tmp_path, request)
    card = scoresql.train(data, "bad", db=db)
    assert "rate" not in card.feature_names
    assert any("'rate'" in notice and "'unknown'" in notice for notice in card.training.notices)
