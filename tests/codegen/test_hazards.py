"""Known ways in which SQL and Python part ways, each with its right answer written out."""

import math
from decimal import Decimal

import pyarrow as pa
import pytest

import scoresql
from scoresql.card import Scale
from scoresql.codegen.dialects import COLLATED, NORMALISED
from scoresql.codegen.relation import Relation
from scoresql.codegen.scores import unseen_sql
from scoresql.codegen.writer import Sql, Writer
from scoresql.errors import OptionError
from scoresql.support import cells
from tests.cards import AWKWARD_NAMES, AWKWARD_TEXT, LOANS, card_of, categories, neighbours, ranges
from tests.codegen.typed import applicants, python_scores, scores_sql

NAN, INF = math.nan, math.inf


def scores(engine, feature, values, kind=None, column="score", typed=False, **settings):
    """One output column from SQL, having checked that both Python scorers give it too."""
    card = card_of(feature, **settings)
    table = pa.table({"id": range(len(values)), feature.name: pa.array(values, kind)})
    engine.load(table)
    rows = engine.query(scores_sql(card, engine.dialect, table, typed) + "\nORDER BY 1")
    from_sql = [row[column] for row in rows]
    assert from_sql == [row[column] for row in python_scores(card, table)]
    assert from_sql == [scoresql.score_one(card, row)[column] for row in applicants(table)]
    return from_sql


@pytest.mark.parametrize(
    "cut", [30.0, 0.024, 0.1, 0.30000000000000004, 1e-7, 0.12345678901234568, -2.5, 1e22, 0.0]
)
def test_a_cut_belongs_to_the_range_above_it(engine, cut):
    assert scores(engine, ranges("x", [cut], [1, 2]), neighbours(cut)) == [1, 2, 2]
    assert scores(engine, ranges("x", [cut], [1, 2], closed="right"), neighbours(cut)) == [1, 1, 2]


@pytest.mark.parametrize("values", [[1, NAN, 2], [1, NAN, 1], [9, NAN, None]])
@pytest.mark.parametrize("kind", [pa.float64(), pa.float32()])
@pytest.mark.parametrize("whole", [False, True])
def test_nan_is_missing_whatever_the_file_statistics_say(engine, values, kind, whole):
    assert scores(engine, ranges("x", [5], [1, 2], missing=7, whole=whole), values, kind)[1] == 7


def test_infinities_take_the_end_ranges(engine):
    assert scores(engine, ranges("x", [5], [1, 2], missing=7), [-INF, INF, None]) == [1, 2, 7]


@pytest.mark.parametrize(
    ("cut", "left", "right"),
    [
        # Widened, float32 0.1 is 0.10000000149 and float32 0.7 is 0.69999998808.
        (0.1, [2, 2], [1, 2]),
        (0.7, [1, 2], [1, 1]),
        (0.100000001, [1, 2], [1, 2]),
        (0.699999999, [1, 2], [1, 2]),
        (0.10000000149011612, [1, 2], [1, 2]),
        (1e300, [1, 1], [1, 1]),
    ],
)
def test_float32_takes_the_range_of_its_shortest_decimal(engine, cut, left, right):
    for closed, expected in [("left", left), ("right", right)]:
        feature = ranges("x", [cut], [1, 2], closed=closed, whole=True)
        assert scores(engine, feature, [0.1, 0.7], pa.float32()) == expected


def test_float32_equals_only_the_code_that_it_prints_as(engine):
    codes, values = {0.1: 8, 0.5: 9, 0.699999988079071: 7, 1e300: 6}, [0.1, 0.5, 0.7]
    assert scores(engine, ranges("x", [0.1], [1, 2], special=codes), values, pa.float32()) == [8, 9, 2]
    assert scores(engine, categories("x", codes, type="number"), values, pa.float32()) == [8, 9, 0]


@pytest.mark.parametrize("more", [0, 100])
def test_other_spellings_of_a_category(engine, more):
    groups = {"Kin": 1, " 60 months": 2, "Été": 3, "01": 4, "a": 5, "A": 6}
    groups |= {(f"area {n}", f"area {n + 1}"): 10 + n % 3 for n in range(0, more, 2)}
    expected = {"KIN": 1, "\u00a0kin ": 1, "60\u00a0Months": 2, "ÉTÉ": 3, "été": 3, "1": 4, "a": 5, "A": 6}
    expected |= dict.fromkeys([None, "", "  ", "Null", "\\N"], 7)
    expected |= dict.fromkeys(
        ["\u212ain", "K\u0130N", "kin\t", "\u2003kin", "k in", "Ete", "a ", "NA", "%4Bin"], -1
    )
    feature = categories("x", groups, missing=7, unseen=-1, match="normalised")
    assert scores(engine, feature, list(expected)) == list(expected.values())


def test_sql_normalises_as_python_does(engine):
    letters = "".join(map(chr, [*range(1, 0x250), *range(0x2000, 0x2030), 0x212A, 0x3000, 0xFEFF, 0x10400]))
    texts = [letters, *AWKWARD_TEXT, *(f"{each}A+{each}" for each in letters if not each.isalnum())]
    engine.load(pa.table({"id": range(len(texts)), "x": texts}))
    writer = Writer(engine.dialect)
    text = writer.transpiled(NORMALISED, x=writer.transpiled(COLLATED, value=Sql("src.x")))
    rows = engine.query(f"SELECT {text} AS y FROM {writer.table('loans')} AS src ORDER BY id")
    assert [row["y"] for row in rows] == list(map(cells.normalised, texts))
    # DuckDB looks spellings up in a form of its own.
    listed = {"a+": 1, " À a+ ": 2, letters[64:]: 3}
    feature = categories("x", listed, missing=4, match="normalised")
    texts += ["à A+", "À A+\u00a0", letters[64:].replace("a", "A"), letters[64:].replace("à", "À")]
    assert set(scores(engine, feature, texts)) == {0, 1, 2, 3, 4}


def test_a_big_integer_is_compared_as_a_double(engine):
    assert scores(
        engine, ranges("x", [2**53], [1, 2], closed="right", whole=True), [2**53 + 1, 2**53 + 2]
    ) == [1, 2]
    assert scores(engine, ranges("x", [0.12345678901234], [1, 2]), [2**62, -(2**63)]) == [2, 1]


@pytest.mark.parametrize("whole", [False, True])
def test_a_long_decimal_is_binned_by_its_nearest_double(engine, whole):
    values = ["24.999999999999999975", "24.99", "-9.000000000000000001", "-8.999", "1234567.123456789"]
    feature = ranges("x", [25], [1, 2], special={-9: 5}, whole=whole)
    assert scores(engine, feature, [*map(Decimal, values)], pa.decimal128(38, 18)) == [2, 1, 5, 1, 2]


def test_a_decimal_equal_to_the_cut_is_in_the_upper_range(engine):
    cuts = [0.07, 0.3, 1234.56]
    values = [Decimal(str(cut)) for cut in cuts]
    for kind in (pa.decimal128(18, 2), pa.decimal128(38, 18)):
        assert scores(engine, ranges("x", cuts, [0, 1, 2, 3]), values, kind) == [1, 2, 3]


def test_postgres_numeric_of_any_length(postgres):
    postgres.execute("DROP TABLE IF EXISTS ratios; CREATE TABLE ratios (x numeric)")
    postgres.execute("INSERT INTO ratios VALUES (1 / 3.0 * 75), ('NaN'), ('Infinity'), (24.9)")
    card = card_of(ranges("x", [25], [1, 2], missing=7))
    assert [row["score"] for row in postgres.query(scoresql.to_sql(card, "postgres", "ratios"))] == [
        2,
        7,
        2,
        1,
    ]
    assert scoresql.score(card, "ratios", db=postgres.db)["score"].tolist() == [2, 7, 2, 1]


@pytest.mark.parametrize("kind", [pa.int32(), pa.float64()])
def test_special_missing_and_ordinary_values_are_three_bins(engine, kind):
    assert scores(engine, ranges("x", [], [1], missing=2, special={-9: 3}), [-9, None, 3], kind) == [3, 2, 1]


def test_a_number_is_unseen_where_training_met_only_a_code(engine):
    feature = categories("x", {}, missing=2, special={-9: 3}, type="number")
    assert scores(engine, feature, [-9, None, NAN, 5.0]) == [3, 2, 2, 0]
    assert scores(engine, feature, [-9, None, NAN, 5.0], column="n_unseen") == [0, 0, 0, 1]


def test_a_new_category_and_a_first_null_follow_the_unseen_rule(engine):
    feature = categories("x", {"a": 1, "b": 2}, missing=3, unseen=-4)
    assert scores(engine, feature, ["a", None, "c"]) == [1, 3, -4]
    assert scores(engine, feature, ["a", None, "c"], column="n_unseen") == [0, 0, 1]
    assert scores(engine, ranges("x", [5], [50, 2], unseen=-4), [1.0, None]) == [50, -4]
    assert scores(engine, ranges("x", [5], [50, 2], unseen=None), [1.0, None]) == [50, None]
    assert scores(engine, ranges("x", [5], [50, 2], unseen=None), [1.0, None], column="n_unseen") == [0, 1]


def test_every_awkward_text_matches_itself_alone(engine):
    feature = categories("x", {text: n for n, text in enumerate(AWKWARD_TEXT)}, missing=-1)
    assert scores(engine, feature, [*AWKWARD_TEXT, None]) == [*range(len(AWKWARD_TEXT)), -1]


def test_a_backslash_means_the_same_under_any_postgres_setting(postgres):
    postgres.execute("SET standard_conforming_strings = off")
    assert scores(postgres, categories("x", {"a\\b": 1, "\\'": 2}), ["a\\b", "\\'", "a\b"]) == [1, 2, 0]


def test_a_collation_on_the_column_is_ignored(database):
    collation = "NOCASE"
    if database.dialect == "postgres":
        collation = "loose"
        database.execute(
            "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )
    database.execute(
        f"CREATE TEMP TABLE collated (x text COLLATE {collation}); INSERT INTO collated VALUES ('a'), ('A')"
    )
    assert len(database.query("SELECT * FROM collated WHERE x = 'a'")) == 2
    sql = scoresql.to_sql(card_of(categories("x", {"a": 1})), database.dialect, "collated")
    assert [row["score"] for row in database.query(sql)] == [1, 0]


def test_char_padding_and_enums(database):
    database.execute("CREATE TYPE tenure AS ENUM ('own', 'rent')")
    database.execute("CREATE TEMP TABLE typed (x char(5), y tenure); INSERT INTO typed VALUES ('a', 'rent')")
    card = card_of(categories("x", {"a": 1}), categories("y", {"own": 10, "rent": 20}))
    assert database.query(scoresql.to_sql(card, database.dialect, "typed"))[0]["score"] == 21
    assert scoresql.score(card, "typed", db=database.db)["score"].tolist() == [21]
    assert scoresql.verify(card, "typed", db=database.db).ok


def test_codes_are_text_or_numbers_as_the_card_says(engine):
    assert scores(engine, categories("x", {"1": 1, "01": 2, "X": 3}), [1, 0]) == [1, 0]
    assert scores(engine, categories("x", {"1": 1, "01": 2}), ["01", "1", "1.0"]) == [2, 1, 0]
    assert scores(engine, categories("x", {1: 1, 2: 2}, type="number"), [1.0, 2.0, 1.5]) == [1, 2, 0]


@pytest.mark.parametrize("typed", [False, True])
def test_a_flag_may_be_of_any_type(engine, typed):
    feature = categories("x", {True: 1, False: 2}, missing=3, type="boolean")
    assert scores(engine, feature, [True, False, None], typed=typed) == [1, 2, 3]
    assert scores(engine, feature, [1, 0, None, 7, 2**40], typed=typed) == [1, 2, 3, 0, 0]
    assert scores(engine, feature, [1.0, 0.0, NAN, 0.6], typed=typed) == [1, 2, 3, 0]
    words = ["t", "Y", " Yes", "TRUE", "f", "N", "no", "0", "", "n/a", None, "maybe"]
    assert scores(engine, feature, words, typed=typed) == [1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 0]


def test_flags_that_were_trained_as_text_read_a_boolean(engine):
    feature = categories("x", {"t": 1, "f": 2}, missing=3, match="normalised")
    assert scores(engine, feature, [True, False, None]) == [1, 2, 3]


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_awkward_column_names(database, name):
    assert scores(database, ranges(name, [5], [1, 2]), [4, 6]) == [1, 2]


@pytest.mark.parametrize("name", ["card_inputs", "card_points", "src", "order", "loan book"])
def test_awkward_table_names(database, name):
    database.load(pa.table({"x": [7]}), f'"{name}"')
    assert (
        database.query(scoresql.to_sql(card_of(ranges("x", [5], [1, 2])), database.dialect, name))[0]["score"]
        == 2
    )


def test_decimal_points_add_up_exactly(engine):
    assert scores(engine, ranges("x", [], [0.2]), [1], decimals=1, base_points=0.1) == [0.3]


def test_negative_and_large_scores_keep_their_unseen_count(engine):
    feature = categories("x", {"a": -2_000_000_000, "b": 2_000_000_000}, unseen=-5)
    assert scores(engine, feature, ["a", "b", "c"], base_points=-1_000_000_000) == [-3e9, 1e9, -1_000_000_005]
    assert scores(engine, feature, ["a", "b", "c"], column="n_unseen") == [0, 0, 1]


def test_pd_follows_the_score_even_at_the_extremes(engine):
    engine.load(pa.table({"x": ["low", "anchor", "high", "new"]}))
    card = card_of(
        categories("x", {"low": -20_000, "anchor": 0, "high": 20_000}, unseen=20),
        base_points=600,
        scale=Scale(),
    )
    rows = engine.query(scoresql.to_sql(card, engine.dialect, "loans"))
    assert [row["pd"] for row in rows] == pytest.approx([1, 1 / 51, 0, 1 / 101], abs=1e-12)


def test_the_widest_card_runs(database):
    card = card_of(*(ranges(f"x{n}", [1, 2], [0, 1, 3], baseline=n % 7) for n in range(500)))
    table = pa.table({f"x{n}": [0, 1, 2] for n in range(500)})
    database.load(table)
    rows = database.query(scoresql.to_sql(card, database.dialect, "loans", points=True, reasons=2))
    assert [(row["score"], row["reason_2"]) for row in rows] == [(0, "x13"), (500, "x13"), (1500, "x13")]


def test_the_most_ranges_and_categories_run(database):
    assert scores(database, ranges("x", range(1, 998), range(998)), [0, 500.5, 2000]) == [0, 500, 997]
    groups = {tuple(f"v{n}" for n in range(group, 10_000, 4)): group + 1 for group in range(4)}
    assert scores(database, categories("x", groups), ["v0", "v9999", "v"]) == [1, 4, 0]


def test_names_that_postgres_would_cut_short(postgres):
    stem = "n" * 63
    with pytest.raises(OptionError, match="cannot tell"):
        scoresql.to_sql(card_of(ranges(stem + "a", [], [1]), ranges(stem + "b", [], [1])), "postgres", "t")
    card = card_of(ranges(stem + "a", [5], [1, 2]))
    postgres.load(pa.table({stem + "a": [7]}))
    assert scoresql.verify(card, "loans", db=postgres.db).data_rows == 1


def test_postgres_sums_the_points_once_and_in_parallel(postgres):
    postgres.load(pa.table({"age": [30], "ratio": [0.5], "home": ["own"]}))
    for setting in ["parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size"]:
        postgres.execute(f"SET {setting} = 0")
    explained = postgres.query("EXPLAIN VERBOSE " + scoresql.to_sql(LOANS, "postgres", "loans"))
    lines = [row["QUERY PLAN"] for row in explained]
    assert any("Parallel Seq Scan" in line for line in lines)
    assert max(line.count("'own'") for line in lines) == 1
    assert not any("pg_column_size" in line for line in lines)


@pytest.mark.parametrize("missing", [None, 7])
def test_many_categories_are_looked_up_on_duckdb(engine, missing):
    levels = {(f"area {n}", f"area {n + 20}", *AWKWARD_TEXT[n : n + 1]): n - 5 for n in range(20)}
    card = card_of(categories("x", levels, missing=missing, unseen=-9))
    values = [*(value for group in levels for value in group), "Area 1", "area 1 ", None]
    engine.load(pa.table({"id": range(len(values)), "x": values}))
    sql = scoresql.to_sql(card, engine.dialect, "loans", "id")
    assert ("LIST_POSITION" in sql) == (engine.dialect == "duckdb")
    expected = [*(points for group, points in levels.items() for _ in group), -9, -9, missing or -9]
    assert [row["score"] for row in engine.query(f"{sql} ORDER BY id")] == expected


@pytest.mark.parametrize("match", ["exact", "normalised"])
@pytest.mark.parametrize("levels", [1, 80])
def test_an_other_bin_takes_unlisted_values_but_not_null(engine, match, levels):
    feature = categories("x", {f"v{n}": 1 for n in range(levels)}, other=5, unseen=-4, match=match)
    assert scores(engine, feature, ["v0", "new", None, ""]) == [1, 5, -4, 5 if match == "exact" else -4]
    assert scores(engine, feature, ["v0", "new", None], column="n_unseen") == [0, 0, 1]


def test_an_other_bin_of_numbers(engine):
    feature = categories("x", {1: 1}, other=5, unseen=-4, type="number")
    assert scores(engine, feature, [1.0, 2.0, None, NAN]) == [1, 5, -4, -4]


def test_unseen_values_are_listed_as_the_table_writes_them(database):
    card = card_of(categories("flag", {True: 1}, type="boolean"), categories("code", {1: 1}, type="number"))
    database.load(pa.table({"flag": ["Y", "Maybe"], "code": pa.array([1, 0.7], pa.float32())}))
    relation = Relation(Writer(database.dialect), Sql("loans"), kinds={"code": "float32"})
    assert [row["spelling"] for row in database.query(unseen_sql(card, relation, 5))] == ["Maybe", "0.7"]


@pytest.mark.parametrize("flags", [[True, False], [1, 0], [1.0, 0.0], ["Y", "n"]], ids=str)
def test_sql_compiled_for_a_table_passes_as_deployed(database, flags):
    card = card_of(
        categories("flag", {True: 1, False: 2}, type="boolean"),
        categories("home", {"Own": 4}, match="normalised"),
        ranges("age", [25], [10, 20]),
    )
    database.load(pa.table({"flag": flags, "home": ["OWN", "x"], "age": [20, 30]}))
    sql = scoresql.to_sql(card, database.dialect, "loans", db=database.db)
    outcome = scoresql.verify(card, "loans", db=database.db, sql=sql)
    assert outcome.ok, str(outcome)
