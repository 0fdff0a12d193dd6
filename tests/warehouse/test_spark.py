"""Working through a SparkSession."""

import sys

import pandas as pd
import pyarrow as pa
import pytest

import scoresql
from scoresql.card import Scale
from scoresql.demo.book import loan_book
from scoresql.errors import DatabaseError, DataError, OutputError
from scoresql.sample.unseen import Unseen
from scoresql.warehouse.connect import connect
from tests.cards import LOANS, card_of, categories, ranges
from tests.dialects.engines import largest_method, started
from tests.monitoring.reference import applications, with_baseline
from tests.warehouse.test_tables import ROWS, SCORES, stored

BOOK = loan_book(6000).select(["id", "age", "utilisation", "housing", "bad"])


@pytest.fixture
def spark():
    engine = started("spark")
    engine.load(ROWS)
    engine.execute("DROP TABLE IF EXISTS scores")
    return engine


def test_scores_go_to_a_table_a_frame_or_a_file(spark, tmp_path):
    written = scoresql.write_scores(LOANS, "loans", into="scores", db=spark.db)
    assert stored(spark) == sorted(SCORES)
    assert written.unseen == [Unseen("ratio", 1, {None: 1}), Unseen("home", 2, {"Rent": 1, "boat": 1})]
    assert scoresql.score(LOANS, "loans", db=spark.db)["score"].tolist() == SCORES
    scoresql.write_scores(LOANS, "loans", output=tmp_path / "out.csv", db=spark.db)
    assert pd.read_csv(tmp_path / "out.csv")["score"].tolist() == SCORES


def test_a_table_is_replaced_only_on_request_and_never_by_a_failure(spark):
    spark.execute("CREATE TABLE scores USING parquet AS SELECT 7 AS score")
    with pytest.raises(OutputError, match="already exists"):
        scoresql.write_scores(LOANS, "loans", into="scores", db=spark.db)
    spark.execute("CREATE TEMP VIEW broken AS SELECT CAST(home AS INT) AS age, ratio, home FROM loans")
    with pytest.raises(DatabaseError, match="'own'"):
        scoresql.write_scores(LOANS, "broken", into="scores", replace=True, db=spark.db)
    assert stored(spark) == [7]
    for base in (600, 700):
        card = LOANS.replace(base_points=base)
        scoresql.write_scores(card, "loans", into="default.scores", replace=True, db=spark.db)
        assert stored(spark) == sorted(score + base - 600 for score in SCORES)
    assert not spark.query("SHOW TABLES LIKE '*draft*'")
    with pytest.raises(OutputError, match="is a view"):
        scoresql.write_scores(LOANS, "loans", into="broken", replace=True, db=spark.db)


def test_a_table_keeps_its_settings_or_is_refused(spark):
    def write(data="loans", **options):
        scoresql.write_scores(LOANS, data, into="scores", replace=True, db=spark.db, **options)

    spark.execute(
        "CREATE TABLE scores (score INT, id BIGINT) USING parquet PARTITIONED BY (id) COMMENT 'mine'"
    )
    spark.execute("INSERT INTO scores VALUES (7, 99)")
    spark.execute("SET spark.sql.sources.partitionOverwriteMode = dynamic")
    write(keep="id", reasons=1)
    spark.execute("RESET spark.sql.sources.partitionOverwriteMode")
    assert (stored(spark), spark.db.catalog.getTable("scores").description) == (sorted(SCORES), "mine")
    with pytest.raises(OutputError, match="no column `reason_1`"):
        write(keep="id")
    spark.execute("CREATE TEMP VIEW cents AS SELECT id + 0.56 AS id, age, ratio, home FROM loans")
    with pytest.raises(OutputError, match="`id` is bigint, which cannot be changed to decimal"):
        write("cents", keep="id", reasons=1)

    spark.execute("DROP TABLE scores")
    write(keep="id")
    write("cents", keep="id")
    assert str(spark.query("SELECT MIN(id) AS id FROM scores")[0]["id"]) == "1.56"


def test_the_input_is_never_replaced(spark):
    spark.execute("CREATE TABLE scores USING parquet AS SELECT * FROM loans")
    spark.execute("CREATE TEMP VIEW above AS SELECT * FROM scores WHERE false")
    spark.db.read.parquet(*spark.db.table("scores").inputFiles()).createTempView("by_path")
    for data in ("default.SCORES", "above", "by_path"):
        with pytest.raises(OutputError, match="the data itself"):
            scoresql.write_scores(LOANS, data, into="scores", replace=True, db=spark.db)
    assert len(spark.query("SELECT home FROM scores")) == 3


def test_a_second_writer_is_turned_away(spark):
    spark.execute("CREATE TABLE scores_scoresql_draft (x INT) USING parquet")
    with pytest.raises(DatabaseError, match="Something else is writing"):
        scoresql.write_scores(LOANS, "loans", into="scores", db=spark.db)
    spark.execute("DROP TABLE scores_scoresql_draft")


def test_the_adapter_needs_no_py4j(monkeypatch):
    """Spark Connect's client comes without it."""
    for name in ("py4j", "py4j.protocol"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, "scoresql.warehouse.spark", raising=False)
    with connect(type("SparkSession", (), {})()) as database:
        assert database.dialect == "spark"


def test_tables_and_types_are_checked(spark):
    with pytest.raises(DatabaseError, match="nowhere"):
        scoresql.score(LOANS, "nowhere", db=spark.db)
    spark.load(ROWS.set_column(1, "age", [["1", "2", "3"]]))
    expected = scoresql.score(LOANS, ROWS.set_column(1, "age", [[1, 2, 3]]))
    assert sorted(scoresql.score(LOANS, "loans", db=spark.db)["score"]) == sorted(expected["score"])
    with pytest.raises(DataError, match=r"'age' of .* holds string.*Convert it in a view"):
        scoresql.write_scores(LOANS, "loans", db=spark.db, into="never_made")


def test_verify(spark):
    outcome = scoresql.verify(LOANS, "loans", db=spark.db)
    assert (outcome.ok, outcome.data_rows) == (True, 3), str(outcome)
    tampered = scoresql.to_sql(LOANS, "spark", "live").replace("THEN 14", "THEN 15")
    assert scoresql.verify(LOANS, db=spark.db, sql=tampered).mismatches[0].feature == "home"


def test_monitoring_and_cutoffs_equal_those_of_a_frame(spark):
    card, rows = with_baseline(LOANS, applications(600)), applications(200, seed=1, older=8)
    spark.load(rows)
    for task in (
        lambda data, **db: scoresql.monitor(card, data, "applied", **db),
        lambda data, **db: scoresql.performance(card, data, "bad", **db),
        lambda data, **db: scoresql.cutoffs(card, data, "bad", **db),
    ):
        pd.testing.assert_frame_equal(task("loans", db=spark.db), task(rows), check_dtype=False)


@pytest.mark.parametrize("reasons", [0, 4])
def test_a_card_of_50_features_stays_in_code_that_java_compiles(spark, reasons):
    features = [ranges(f"x{n}", range(1, 7), range(7), missing=9, baseline=3) for n in range(38)]
    features += [categories(f"c{n}", {f"v{v}": v for v in range(12)}, baseline=3) for n in range(12)]
    spark.load(pa.table({f.name: ["v1"] if f.type == "text" else [1.5] for f in features}))
    sql = scoresql.to_sql(card_of(*features, scale=Scale()), "spark", "loans", reasons=reasons)
    assert largest_method(spark.execute(sql)) in range(1, 8000)


def test_training_gives_the_card_that_a_frame_does(spark):
    spark.load(BOOK)
    from_spark = scoresql.train("loans", target="bad", exclude=["id"], db=spark.db)
    assert from_spark.fingerprint == scoresql.train(BOOK, target="bad", exclude=["id"]).fingerprint


def test_sampled_training_fetches_few_goods_and_weighs_them_up(spark, monkeypatch):
    from scoresql.warehouse.spark import Spark

    fetched, batches = {}, Spark.batches
    monkeypatch.setattr(Spark, "batches", lambda db, sql: [fetched.setdefault(sql, *batches(db, sql))])
    spark.load(BOOK)
    spec = {"sample": {"goods_share": 0.2}}
    card = scoresql.train("loans", target="bad", exclude=["id"], spec=spec, db=spark.db)
    bads = pa.compute.sum(BOOK["bad"]).as_py()
    assert max(map(len, fetched.values())) < len(BOOK)
    assert card.training.sampled_rows == pytest.approx(bads + 0.2 * (len(BOOK) - bads), rel=0.15)
    assert card.features[0].count == card.training.development.rows == len(BOOK)
    for sql in (each for each in fetched if "scoresql_" in each):
        assert "SinglePartition" not in spark.db.sql(f"EXPLAIN {sql}").first()[0]
    assert scoresql.score(card, BOOK)["pd"].mean() == pytest.approx(bads / len(BOOK), rel=0.15)
