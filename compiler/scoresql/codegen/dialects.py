"""Each engine's row of traits. No other code branches on a dialect's name."""

from dataclasses import replace
from functools import reduce
from string import ascii_uppercase

from scoresql.codegen.traits import TRUNCATED, Dialect, LongDecimals, starts_of_periods
from scoresql.codegen.traits import NameCase as NameCase
from scoresql.errors import OptionError, suggestion

_VALUES = "(VALUES {0}) AS listed ({1})"

_SPARK = Dialect(
    "spark",
    # Bytes have no collation. Unlike COLLATE, this also runs before Spark 4.
    exact_text="CAST(CAST({0} AS BINARY) AS STRING)",
    quotient="{0} DIV {1}",
    twice=True,
    row_text="TO_JSON(STRUCT({0}.*))",
    pick="GET(ARRAY({0}), CAST({1} AS INT) - 1)",
    values_table=_VALUES,
    utc_time="CASE WHEN TYPEOF({0}) = 'timestamp' THEN TIMESTAMP_NTZ '1970-01-01 00:00:00' "
    "+ INTERVAL '1' SECOND * UNIX_SECONDS(CAST({0} AS TIMESTAMP)) ELSE CAST({0} AS TIMESTAMP_NTZ) END",
    period_starts=starts_of_periods("TRUNC(CAST({0} AS DATE), 'UNIT')", day="CAST({0} AS DATE)"),
)
_TRINO = Dialect(
    "trino",
    quotient="{0} / {1}",
    # The optimiser goes over each cell of a VALUES many times, and over an array just once.
    values_table="UNNEST(ARRAY[{0}]) AS listed ({1})",
    most_listed=250,
    utc_time="CASE WHEN TYPEOF({0}) LIKE '%zone' "
    "THEN CAST(CAST({0} AS TIMESTAMP(6) WITH TIME ZONE) AT TIME ZONE 'UTC' AS TIMESTAMP(6)) "
    "ELSE CAST({0} AS TIMESTAMP(6)) END",
)
_ROWS = [
    Dialect(
        "duckdb",
        # Parquet statistics leave NaN out, and DuckDB folds comparisons from them. TRY hides them.
        number="CAST(TRY({0}) AS DOUBLE)",
        # This leaves integers and floats as they are, and turns decimals into doubles.
        whole_number="TRY({0}) // 1",
        input_note="TRY and // 1 change no value: they keep NaN visible in Parquet, and spare a cast.",
        exact_text='{0} COLLATE "binary"',
        normalised="TRIM(REPLACE(URL_DECODE(LOWER(URL_ENCODE({0}))), CHR(160), ' '), ' ')",
        quotient="{0} // {1}",
        null_first=True,
        nesting_cost=1.2,
        # On compressed text this runs once for each distinct value, and a comparison once for each row.
        position="LIST_POSITION([{0}], {1})",
        pick="[{0}][{1}]",
        values_table=_VALUES,
        utc_time="CASE WHEN TYPEOF({0}) = 'TIMESTAMP WITH TIME ZONE' "
        "THEN MAKE_TIMESTAMP(EPOCH_US(CAST({0} AS TIMESTAMPTZ))) ELSE CAST({0} AS TIMESTAMP) END",
    ),
    Dialect(
        "postgres",
        name_bytes=63,
        long_decimals=LongDecimals(
            # The first half is true for NUMERIC only, and is settled when the query is planned.
            # Nine bytes hold at most twelve digits.
            test="COALESCE(1, {0}) / 3 * 3 NOT IN (0, 1) AND PG_COLUMN_SIZE({0}) > 9",
            lookup="(ARRAY[{1}])[1 + WIDTH_BUCKET({0}, CAST(ARRAY[{2}] AS DOUBLE PRECISION[]))]",
            note="An _is_long column marks a NUMERIC of many digits, which is binned by its nearest double.",
        ),
        exact_text='{0} COLLATE "C"',
        normalised="TRIM(LOWER(REPLACE({0}, CHR(160), ' ')))",
        infinity="CAST('Infinity' AS NUMERIC)",
        quotient="{0} / {1}",
        nesting_cost=0.1,
        # A plain 0 needs a cast, which the planner takes for a real offset when it decides on parallelism.
        fence="OFFSET CAST('0' AS BIGINT)",
        pick="(ARRAY[{0}])[{1}]",
        values_table=_VALUES,
        utc_time="CASE WHEN PG_TYPEOF({0}) = CAST('timestamptz' AS REGTYPE) "
        "THEN CAST({0} AS TIMESTAMPTZ) AT TIME ZONE 'UTC' ELSE CAST({0} AS TIMESTAMP) END",
        # EXTRACT gives a slow NUMERIC.
        month_number="CAST(DATE_PART('year', {0}) * 12 + DATE_PART('month', {0}) AS INT)",
    ),
    Dialect(
        "snowflake",
        name_case="upper",
        exact_text="COLLATE({0}, '')",
        infinity="CAST('inf' AS DOUBLE)",
        doubles_quotes=True,
        lateral_ctes=False,
        row_text="TO_JSON(OBJECT_CONSTRUCT({0}.*))",
        # Division rounds to six decimals, so FLOOR could come out one too high.
        quotient="CAST(({0} - MOD({0}, {1})) / {1} AS BIGINT)",
        values_table=_VALUES,
        # CONVERT_TIMEZONE would take a timestamp with no zone to be in the session's. DATEADD makes
        # a timestamp of a date, and changes nothing else.
        utc_time="TO_TIMESTAMP_NTZ(DATE_PART(EPOCH_MICROSECOND, DATEADD(SECOND, 0, {0})), 6)",
        # DATE_TRUNC's weeks follow the WEEK_START setting.
        period_starts=starts_of_periods(
            TRUNCATED, week="DATEADD(DAY, 1 - DAYOFWEEKISO({0}), CAST({0} AS DATE))"
        ),
        months_before="DATEADD(MONTH, -{1}, {0})",
    ),
    Dialect(
        "bigquery",
        unfit_in_names='!"$()*,./;?@[\\]^`{}~',
        # Bytes have no collation.
        exact_text="CAST(CAST({0} AS BYTES) AS STRING)",
        infinity="CAST('inf' AS FLOAT64)",
        quotient="DIV({0}, {1})",
        remainder="MOD({0}, {1})",
        struct_rows=True,
        utc_time="CAST({0} AS DATETIME)",
        period_starts=starts_of_periods("DATE_TRUNC(DATE({0}), UNIT)", week="DATE_TRUNC(DATE({0}), ISOWEEK)"),
        months_before="DATETIME_SUB({0}, INTERVAL {1} MONTH)",
    ),
    _SPARK,
    # A schema's default collation reaches casts and constants too.
    replace(_SPARK, name="databricks", exact_text="{0} COLLATE UTF8_BINARY", twice=False),
    Dialect(
        "redshift",
        name_bytes=127,
        casts_booleans_to_text=False,
        doubles_quotes=True,
        exact_text="COLLATE({0}, 'case_sensitive')",
        text_end=".",
        infinity="CAST('Infinity' AS DOUBLE PRECISION)",
        quotient="{0} / {1}",
        fence="OFFSET 0",
        utc_time="(TIMESTAMP '1970-01-01' + DATE_PART(EPOCH, {0}) * INTERVAL '1 second')",
        months_before="DATEADD(MONTH, -{1}, {0})",
    ),
    _TRINO,
    replace(_TRINO, name="athena"),
    Dialect(
        "mysql",
        name_bytes=64,
        casts={"TEXT": "CAST({0} AS CHAR CHARACTER SET utf8mb4)"},
        character="CHAR({0} USING utf8mb4)",
        concat="CONCAT({0})",
        # utf8mb4_bin would ignore spaces at the end.
        exact_text="{0} COLLATE utf8mb4_0900_bin",
        normalised=reduce(
            lambda text, letter: f"REPLACE({text}, '{letter}', '{letter.lower()}')",
            ascii_uppercase,
            "TRIM(REPLACE({0}, CHAR(0xC2A0 USING utf8mb4), ' '))",
        ),
        infinity=None,
        quotient="{0} DIV {1}",
        fence="LIMIT 18446744073709551615",
        pick="ELT({1}, {0})",
        utc_time="CAST({0} AS DATETIME(6))",
        period_starts=starts_of_periods(
            "DATE({0})",
            week="DATE({0}) - INTERVAL WEEKDAY({0}) DAY",
            month="DATE({0}) - INTERVAL (DAYOFMONTH({0}) - 1) DAY",
            quarter="MAKEDATE(YEAR({0}), 1) + INTERVAL (QUARTER({0}) - 1) QUARTER",
            year="MAKEDATE(YEAR({0}), 1)",
        ),
    ),
    Dialect(
        "sqlite",
        casts={"DATE": "DATE({0})"},
        character="CHAR({0})",
        # Importing a CSV file stores a blank as '', which a cast would turn into 0.
        number="CAST(NULLIF({0}, '') AS REAL)",
        exact_text="{0} COLLATE BINARY",
        normalised="TRIM(LOWER(REPLACE({0}, CHAR(160), ' ')))",
        infinity=None,
        greatest="MAX",
        deepest_case=6,
        quotient="{0} / {1}",
        fence="LIMIT -1 OFFSET 0",
        utc_time="DATETIME({0})",
        period_starts=starts_of_periods(
            "DATE({0}, 'start of UNIT')",
            week="DATE({0}, '-6 days', 'weekday 1')",
            quarter="DATE({0}, 'start of month', -((STRFTIME('%m', {0}) - 1) % 3) || ' months')",
        ),
        month_number="STRFTIME('%Y', {0}) * 12 + STRFTIME('%m', {0})",
        # A day that the month lacks would spill into the next.
        months_before="MIN(DATETIME({0}, '-{1} months'), "
        "DATE({0}, 'start of month', '-{1} months', '+1 month', '-1 day') || ' ' || TIME({0}))",
    ),
    Dialect(
        "clickhouse",
        character="CHAR({0})",
        number="IF(toTypeName({0}) LIKE '%Decimal%', toFloat64(toString({0})), toFloat64({0}))",
        input_note="A decimal goes through text, since a direct cast can miss its nearest double.",
        infinity="inf",
        normalised=r"TRIM(BOTH ' ' FROM lower(replaceAll({0}, '\xC2\xA0', ' ')))",
        unsigned_constants=True,
        quotient="intDiv({0}, {1})",
        values_table="(SELECT * FROM VALUES({0})) AS listed ({1})",
        utc_time="toDateTime64({0}, 6, 'UTC')",
        period_starts=starts_of_periods("toDate32(DATE_TRUNC('UNIT', {0}))"),
        month_number="toYear({0}) * 12 + toMonth({0})",
        months_before="subtractMonths({0}, {1})",
    ),
    Dialect(
        "tsql",
        name_bytes=128,
        casts={"TEXT": "CAST({0} AS NVARCHAR(MAX))", "FLOAT": "CAST({0} AS REAL)"},
        literal="N{0}",
        character="NCHAR({0})",
        concat="CONCAT({0})",
        flags=("CAST(0 AS BIT)", "CAST(1 AS BIT)"),
        exact_text="{0} COLLATE Latin1_General_100_BIN2",
        text_end=".",
        infinity=None,
        ln="LOG",
        deepest_case=8,
        nested_ctes=False,
        # A constant too large for INT is a decimal.
        quotient="CAST({0} AS BIGINT) / CAST({1} AS BIGINT)",
        values_table=_VALUES,
        utc_time="CAST(SWITCHOFFSET(CAST({0} AS DATETIMEOFFSET), '+00:00') AS DATETIME2)",
        period_starts=starts_of_periods(
            "DATETRUNC(UNIT, CAST({0} AS DATE))", week="DATETRUNC(iso_week, CAST({0} AS DATE))"
        ),
        month_number="YEAR({0}) * 12 + MONTH({0})",
        months_before="DATEADD(MONTH, -{1}, {0})",
    ),
]
DIALECTS = {row.name: row for row in _ROWS}
_ALIASES = {"postgresql": "postgres", "sqlserver": "tsql", "mssql": "tsql"}


def get_dialect(name: str) -> Dialect:
    try:
        return DIALECTS[_ALIASES.get(name.lower(), name.lower())]
    except KeyError:
        raise OptionError(f"There is no dialect {name!r}. {suggestion(name, DIALECTS)}") from None
