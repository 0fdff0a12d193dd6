"""How engines differ, beyond what sqlglot knows. No other code branches on a dialect's name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from string import ascii_uppercase
from typing import Literal

from scoresql.errors import OptionError, suggestion
from scoresql.support.cells import NORMALISED_FROM, NORMALISED_TO

NameCase = Literal["exact", "upper", "lower"]

# Expressions in DuckDB's syntax, which sqlglot transpiles unless the dialect overrides them. An override is
# found by the expression's text, so the placeholders' names keep these apart from ordinary casts.
NUMBER = "CAST($column AS DOUBLE)"
"""Reads a column for comparison with cuts."""
IS_NUMBER = "$x <= CAST('Infinity' AS DOUBLE)"
"""False for NULL and for NaN, whether the engine sorts NaN last or leaves it unordered."""
SIGNED = "$integer"
"""An integer that can share a CASE or a GREATEST with negative ones."""
QUOTIENT = "$x // $y"
"""Of integers that are not negative. sqlglot divides them as doubles for most engines, which is inexact."""
COLLATED = "CAST($value AS VARCHAR)"
"""Any value as text that compares exactly. sqlglot does not translate the names of collations."""
NORMALISED = f"TRIM(TRANSLATE($x, '{NORMALISED_FROM}', '{NORMALISED_TO}'), ' ')"
"""What `cells.normalised` makes of `COLLATED` text."""
LOWERED = "LOWER(TRIM(REPLACE($x, CHR(160), ' '), ' '))"
UTC_TIME = "CAST($time AS TIMESTAMP)"
"""Any date or timestamp as a plain one. Engines would cast a zoned one in the session's zone, not in UTC."""
PERIOD_STARTS = {
    unit: f"CAST(DATE_TRUNC('{unit}', $x) AS DATE)" for unit in ("day", "week", "month", "quarter", "year")
}
"""Weeks start on Monday."""
MONTH_NUMBER = "YEAR($x) * 12 + MONTH($x)"
DAY_OF = "CAST($moment AS DATE)"
YEAR_NUMBER = "YEAR($day)"
DATE_NUMBER = "CAST(YEAR($x) AS INT) * 10000 + MONTH($x) * 100 + DAY($x)"
DAYS_BETWEEN = "DATE_DIFF('day', $start, $end)"
FLOOR = "FLOOR($double)"
TRIMMED = "TRIM($text, ' ')"
TRIMMED_COLUMN = "TRIM($column, ' ')"
SUBSTRING = "SUBSTRING($text, $start, $length)"
MONTHS_BEFORE = "$x - INTERVAL $months MONTH"
CONSTANTS = "SELECT * FROM (VALUES $rows) AS listed ($names)"
# These have no portable form. They are used where a dialect has one, which is faster than the alternative.
ZONED_IN_UTC = "`UTC_TIME` for a $time that is known to have a zone, as a generated column allows"
POSITION = "where $x stands in $items, counted from 1"
SPELLING_POSITION = "where NORMALISED $x stands in $items"
IN_LONG_LIST = "whether $x is one of five or more $items"
LARGEST = "a list of the $count largest of $items, largest first"
ITEM = "the item of $items at $position; NULL for 0 and NULL"
ROW_HASH = "a hash of the $values, from 0 up to 2 to the 60; without one, training fetches every row"
SHORT_DECIMAL = "$column with at most $places decimals, or else as the shortest decimal of its nearest double"


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str
    """Also sqlglot's name for it."""
    overrides: Mapping[str, str] = field(default_factory=dict)
    """The engine's own SQL for each expression that sqlglot writes wrongly or in a slower form."""
    cast_note: str = ""
    """Explains `NUMBER` in the SQL, where it is not a plain cast."""
    trusts_statistics: bool = False
    """Whether it settles comparisons from a Parquet file's statistics, which `NUMBER` then hides."""
    needs_casts: bool = False
    """Whether a column can hold values of other types than its own."""
    casts_to_null: bool = False
    """Whether text that is no date may be cast to NULL, where other engines stop."""
    name_case: NameCase = "exact"
    """How plain column names are taken to be stored."""
    name_bytes: int = 255
    unfit_in_names: str = ""
    """Characters that a column's name cannot hold."""
    template_marks: str = "(?!)"
    """A pattern for the characters that the engine's own client takes for a template, even between quotes."""
    national_literals: bool = False
    doubles_quotes: bool = False
    """Whether to write '' where sqlglot writes a backslash and a quote, which not every client reads."""
    text_end: str = ""
    """Added to both sides of a comparison, where the engine would ignore spaces at the end of text."""
    casts_booleans_to_text: bool = True
    has_booleans: bool = True
    """Whether a condition can be selected as a value."""
    has_infinity: bool = True
    float32: Literal["printed", "rounded", "absent"] = "printed"
    """Whether a 32-bit float, cast to text, is its shortest decimal or a rounded one, if there are any."""
    greatest: str = "GREATEST"
    """sqlglot would wrap it in tests for NULL, which our arguments never are."""
    least: str = "LEAST"
    deepest_case: int = 100
    nested_ctes: bool = True
    """Whether a subquery may have a WITH of its own."""
    lateral_ctes: bool = True
    """Whether a LATERAL subquery may be as complex as the scoring query."""
    runs_constants: bool = True
    """Whether a query that reads no table runs on the same nodes as any other."""
    null_first: bool = False
    """Whether testing for NULL first is faster than letting it fall through to ELSE."""
    nesting_cost: float = 0.5
    """What entering a nested CASE costs a row, counted in comparisons."""
    fence: str = ""
    """Ends a subquery whose columns would otherwise be computed again for each use."""
    open_fence: str = ""
    """The same round a $select of $nulls columns, in a form through which a filter still reaches an index."""
    inlines_into_sums: bool = False
    """Whether it may copy every step's expressions into a later SUM, which can take seconds to plan."""
    ranking_join: str = ""
    """The lateral join that ranks reasons, where there is no `fence` and an expression's size is limited."""
    function: Literal["macro", "atomic", "quoted"] | None = None
    """How a table function's body is written, where scoresql can make one."""
    temporary_schema: str = ""
    most_parameters: int = 500
    twice: bool = False
    """Whether to write each computed integer as `x | x`. Spark puts a step in one Java method, which is not
    compiled once it passes 8,000 bytes, but gives a repeated expression a method of its own."""


def _period_starts(pattern: str, **others: str) -> dict[str, str]:
    """`pattern` for each length of period, whose name takes the place of UNIT, except for `others`."""
    return {key: others.get(unit, pattern.replace("UNIT", unit)) for unit, key in PERIOD_STARTS.items()}


_DUCKDB = {
    # Parquet statistics leave NaN out, and DuckDB folds comparisons from them. TRY hides them.
    NUMBER: "CAST(TRY($column) AS DOUBLE)",
    COLLATED: 'CAST($value AS TEXT) COLLATE "binary"',
    # On compressed text these run once for each distinct value, and a comparison once for each row.
    POSITION: "LIST_POSITION([$items], $x)",
    # TRANSLATE is ten times as slow as LOWER, from which encoding hides every letter but A to Z.
    SPELLING_POSITION: "LIST_POSITION([LOWER(URL_ENCODE(spelling)) FOR spelling IN [$items]], "
    "LOWER(URL_ENCODE(TRIM(REPLACE($x, CHR(160), ' '), ' '))))",
    ITEM: "[$items][$position]",
    # Hashing again mixes the bits, which combining several values leaves related.
    ROW_HASH: "CAST(HASH(HASH($values)) >> 4 AS BIGINT)",
    # Under a SUM, the join has the whole query computed several times.
    IN_LONG_LIST: "LIST_CONTAINS([$items], $x) /* A long IN would become a slow join. */",
    LARGEST: "LIST_AGGREGATE([$items], 'max', $count)",
    TRIMMED_COLUMN: "CASE WHEN $column LIKE ' %' OR $column LIKE '% '  -- TRIM is slow, and seldom needed.\n"
    "     THEN TRIM($column, ' ') ELSE $column END",
    UTC_TIME: "CASE WHEN TYPEOF($time) = 'TIMESTAMP WITH TIME ZONE' "
    "THEN MAKE_TIMESTAMP(EPOCH_US(CAST($time AS TIMESTAMPTZ))) ELSE CAST($time AS TIMESTAMP) END",
}
_POSTGRES = {
    # A cast from NUMERIC to double takes longer than all the comparisons that follow it.
    SHORT_DECIMAL: "CASE WHEN SCALE($column) <= $places THEN $column "
    "ELSE CAST(CAST(CAST($column AS DOUBLE PRECISION) AS TEXT) AS NUMERIC) END",
    IS_NUMBER: "$x <= CAST('Infinity' AS NUMERIC)",
    COLLATED: 'CAST($value AS TEXT) COLLATE "C"',
    # Under this collation LOWER changes only A to Z, and is faster than TRANSLATE.
    NORMALISED: "TRIM(LOWER(REPLACE($x, CHR(160), ' ')))",
    ITEM: "(ARRAY[$items])[$position]",
    ROW_HASH: "(HASHINT8EXTENDED(HASH_RECORD_EXTENDED(ROW($values), 0), 0) & 1152921504606846975)",
    UTC_TIME: "CASE WHEN PG_TYPEOF($time) = CAST('timestamptz' AS REGTYPE) "
    "THEN CAST($time AS TIMESTAMPTZ) AT TIME ZONE 'UTC' ELSE CAST($time AS TIMESTAMP) END",
    # sqlglot's DIV and EXTRACT give a slow NUMERIC.
    QUOTIENT: "$x / $y",
    MONTH_NUMBER: "CAST(DATE_PART('year', $x) * 12 + DATE_PART('month', $x) AS INT)",
    YEAR_NUMBER: "DATE_PART('year', $day)",
    DATE_NUMBER: "DATE_PART('year', $x) * 10000 + DATE_PART('month', $x) * 100 + DATE_PART('day', $x)",
    DAYS_BETWEEN: "$end - $start",
    ZONED_IN_UTC: "$time AT TIME ZONE 'UTC'",
}
_SNOWFLAKE = {
    IS_NUMBER: "$x <= CAST('inf' AS DOUBLE)",  # The only documented spelling.
    COLLATED: "COLLATE(CAST($value AS VARCHAR), '')",
    ROW_HASH: "BITAND(HASH($values), 1152921504606846975)",
    # Division rounds to six decimals, so truncating could come out one too high.
    QUOTIENT: "CAST(($x - MOD($x, $y)) / $y AS BIGINT)",
    # DATEADD makes a timestamp of a date, and changes nothing else.
    UTC_TIME: "TO_TIMESTAMP_NTZ(DATE_PART(EPOCH_MICROSECOND, DATEADD(SECOND, 0, $time)), 6)",
    # DATE_TRUNC's weeks follow the WEEK_START setting.
    PERIOD_STARTS["week"]: "DATEADD(DAY, 1 - DAYOFWEEKISO($x), CAST($x AS DATE))",
}
_BIGQUERY = {
    ROW_HASH: "(FARM_FINGERPRINT(TO_JSON_STRING(STRUCT($values))) >> 4)",
    COLLATED: "CAST(CAST(CAST($value AS STRING) AS BYTES) AS STRING)",  # Bytes have no collation.
    # JSON is the one form that every type of time has, and that writes a zoned one in UTC.
    UTC_TIME: "CAST(RTRIM(JSON_VALUE(TO_JSON_STRING($time)), 'Z') AS DATETIME)",
}
_SPARK = {
    # Bytes have no collation. Unlike COLLATE, this also runs before Spark 4.
    COLLATED: "CAST(CAST(CAST($value AS STRING) AS BINARY) AS STRING)",
    ROW_HASH: "SHIFTRIGHTUNSIGNED(XXHASH64($values), 4)",
    # FLOOR gives a BIGINT, which cannot hold every double.
    FLOOR: "CASE WHEN ABS($double) < 1e16 THEN CAST(FLOOR($double) AS DOUBLE) ELSE $double END",
    # A CASE would repeat its operand's code in every arm.
    SPELLING_POSITION: "ARRAY_POSITION(ARRAY($items), "
    f"TRIM(TRANSLATE($x, '{NORMALISED_FROM}', '{NORMALISED_TO}')))",
    ITEM: "GET(ARRAY($items), CAST($position AS INT) - 1)",
    UTC_TIME: "CASE WHEN TYPEOF($time) = 'timestamp' THEN TIMESTAMP_NTZ '1970-01-01 00:00:00' "
    "+ INTERVAL '1' SECOND * UNIX_SECONDS(CAST($time AS TIMESTAMP)) ELSE CAST($time AS TIMESTAMP_NTZ) END",
    # DATE_TRUNC would convert each time to the session's zone and back.
    **_period_starts("TRUNC(CAST($x AS DATE), 'UNIT')", day="CAST($x AS DATE)"),
}
_REDSHIFT = {
    COLLATED: "COLLATE(CAST($value AS VARCHAR(MAX)), 'case_sensitive')",
    QUOTIENT: "$x / $y",
    # DATE_PART takes no zoned timestamp, so it would first be cast in the session's zone.
    UTC_TIME: "(TIMESTAMP '1970-01-01' + EXTRACT(EPOCH FROM $time) * INTERVAL '1 second')",
    MONTHS_BEFORE: "DATEADD(MONTH, -$months, $x)",  # An interval of months cannot be applied to a column.
}
_TRINO = {
    ROW_HASH: "BITWISE_RIGHT_SHIFT(FROM_BIG_ENDIAN_64("
    "XXHASH64(TO_UTF8(JSON_FORMAT(CAST(ROW($values) AS JSON))))), 4)",
    QUOTIENT: "$x / $y",
    # The optimiser goes over each cell of a VALUES many times, and over an array just once.
    CONSTANTS: "SELECT * FROM UNNEST(ARRAY[$rows]) AS listed ($names)",
    UTC_TIME: "CASE WHEN TYPEOF($time) LIKE '%zone' "
    "THEN CAST(CAST($time AS TIMESTAMP(6) WITH TIME ZONE) AT TIME ZONE 'UTC' AS TIMESTAMP(6)) "
    "ELSE CAST($time AS TIMESTAMP(6)) END",
}
_MYSQL = {
    # sqlglot's forms give text in the connection's character set, and bytes.
    "CAST($x AS TEXT)": "CAST($x AS CHAR CHARACTER SET utf8mb4)",
    "CHR($code)": "CHAR($code USING utf8mb4)",
    # utf8mb4_bin would ignore spaces at the end.
    COLLATED: "CAST($value AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_0900_bin",
    # There is no TRANSLATE, and LOWER changes every alphabet.
    NORMALISED: reduce(
        lambda text, letter: f"REPLACE({text}, '{letter}', '{letter.lower()}')",
        ascii_uppercase,
        "TRIM(REPLACE($x, CHAR(0xC2A0 USING utf8mb4), ' '))",
    ),
    LOWERED: "LOWER(TRIM(REPLACE($x, CHAR(0xC2A0 USING utf8mb4), ' ')))",
    ITEM: "ELT($position, $items)",
    ROW_HASH: "CAST(CONV(LEFT(SHA2(JSON_ARRAY($values), 224), 15), 16, 10) AS SIGNED)",
    # Only JSON tells a TIMESTAMP, which has a zone, from a DATETIME.
    UTC_TIME: "CASE WHEN JSON_TYPE(JSON_EXTRACT(JSON_ARRAY($time), '$[0]')) = 'TIMESTAMP' "
    "THEN TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP($time) SECOND "
    "ELSE CAST($time AS DATETIME(6)) END",
    MONTH_NUMBER: "EXTRACT(YEAR FROM $x) * 12 + EXTRACT(MONTH FROM $x)",  # YEAR is unsigned.
    YEAR_NUMBER: "EXTRACT(YEAR FROM $day)",
    # sqlglot counts periods from the year 0, whose weeks start on Sunday.
    **_period_starts(
        "DATE($x)",
        week="DATE($x) - INTERVAL WEEKDAY($x) DAY",
        month="DATE($x) - INTERVAL (DAYOFMONTH($x) - 1) DAY",
        quarter="MAKEDATE(YEAR($x), 1) + INTERVAL (QUARTER($x) - 1) QUARTER",
        year="MAKEDATE(YEAR($x), 1)",
    ),
}
_SQLITE = {
    ROW_HASH: "SCORESQL_HASH($values)",  # SQLite has none, so the connection is given this one.
    # Importing a CSV file stores a blank as '', which a cast would turn into 0.
    NUMBER: "CAST(NULLIF($column, '') AS REAL)",
    COLLATED: "CAST($value AS TEXT) COLLATE BINARY",
    NORMALISED: "TRIM(LOWER(REPLACE($x, CHAR(160), ' ')))",  # There is no TRANSLATE; LOWER knows only A to Z.
    QUOTIENT: "$x / $y",
    # sqlglot refuses the rest, or writes functions that SQLite lacks.
    CONSTANTS: "SELECT * FROM (WITH listed ($names) AS (VALUES $rows) SELECT * FROM listed)",
    **_period_starts(
        "DATE($x, 'start of UNIT')",
        week="DATE($x, '-6 days', 'weekday 1')",
        quarter="DATE($x, 'start of month', -((STRFTIME('%m', $x) - 1) % 3) || ' months')",
    ),
    DAY_OF: "DATE($moment)",
    YEAR_NUMBER: "STRFTIME('%Y', $day)",
    DATE_NUMBER: "STRFTIME('%Y%m%d', $x)",
    DAYS_BETWEEN: "JULIANDAY($end) - JULIANDAY($start)",
    MONTH_NUMBER: "STRFTIME('%Y', $x) * 12 + STRFTIME('%m', $x)",
    # A day that the month lacks would spill into the next.
    MONTHS_BEFORE: "MIN(DATETIME($x, '-$months months'), "
    "DATE($x, 'start of month', '-$months months', '+1 month', '-1 day') || ' ' || TIME($x))",
}
_CLICKHOUSE = {
    ROW_HASH: "toInt64(bitShiftRight(cityHash64(toString(tuple($values))), 4))",
    NUMBER: "IF(toTypeName($column) LIKE '%Decimal%', toFloat64(toString($column)), toFloat64($column))",
    # A positive constant is unsigned, so a wide one has no type in common with a negative.
    SIGNED: "toInt64($integer)",
    QUOTIENT: "intDiv($x, $y)",
    # translate works on bytes, and lower knows only A to Z.
    NORMALISED: r"TRIM(BOTH ' ' FROM lower(replaceAll($x, '\xC2\xA0', ' ')))",
    LOWERED: r"lower(TRIM(BOTH ' ' FROM replaceAll($x, '\xC2\xA0', ' ')))",
    # sqlglot's UNION ALL is planned as a query for each row.
    CONSTANTS: "SELECT * FROM (SELECT * FROM VALUES($rows)) AS listed ($names)",
    SUBSTRING: "substringUTF8($text, $start, $length)",  # substring counts bytes.
    DAY_OF: "toDate32($moment)",
    UTC_TIME: "toDateTime64($time, 6, 'UTC')",
    **_period_starts("toDate32(DATE_TRUNC('UNIT', $x))"),  # sqlglot's Date holds nothing before 1970.
}
_TSQL = {
    # sqlglot's VARCHAR loses characters, its FLOAT has 64 bits, and its flags are integers.
    "CAST($x AS TEXT)": "CAST($x AS NVARCHAR(MAX))",
    "CAST($x AS FLOAT)": "CAST($x AS REAL)",
    "TRUE": "CAST(1 AS BIT)",
    "FALSE": "CAST(0 AS BIT)",
    COLLATED: "CAST($value AS NVARCHAR(MAX)) COLLATE Latin1_General_100_BIN2",
    NORMALISED: f"TRIM(TRANSLATE($x, N'{NORMALISED_FROM}', N'{NORMALISED_TO}'))",
    LOWERED: "LOWER(TRIM(REPLACE($x, NCHAR(160), ' ')))",
    # A constant too large for INT is a decimal.
    QUOTIENT: "CAST($x AS BIGINT) / CAST($y AS BIGINT)",
    UTC_TIME: "CAST(SWITCHOFFSET(CAST($time AS DATETIMEOFFSET), '+00:00') AS DATETIME2)",
    PERIOD_STARTS["week"]: "DATETRUNC(iso_week, CAST($x AS DATE))",  # WEEK follows the DATEFIRST setting.
    MONTHS_BEFORE: "DATEADD(MONTH, -$months, $x)",  # There are no intervals.
}
_ROWS = [
    Dialect(
        "duckdb",
        _DUCKDB,
        "TRY changes no value. Without it, DuckDB can take a NaN in a Parquet file for a number.",
        trusts_statistics=True,
        inlines_into_sums=True,
        null_first=True,
        nesting_cost=1.2,
        function="macro",
        temporary_schema="temp",
    ),
    Dialect(
        "postgres",
        _POSTGRES,
        name_bytes=63,
        nesting_cost=0.1,
        function="atomic",
        temporary_schema="pg_temp",
        most_parameters=100,
        # A plain 0 needs a cast, which the planner takes for a real offset when it decides on parallelism.
        fence="OFFSET CAST('0' AS BIGINT)",
        open_fence="WITH card_once AS (SELECT)  -- An unused WITH makes Postgres compute each column once.\n"
        "  $select",
    ),
    Dialect(
        "snowflake",
        _SNOWFLAKE,
        name_case="upper",
        template_marks="&|<(?=%)",
        doubles_quotes=True,
        lateral_ctes=False,
        float32="absent",
        function="quoted",
    ),
    Dialect(
        "bigquery", _BIGQUERY, float32="absent", lateral_ctes=False, unfit_in_names='!"$()*,./;?@[\\]^`{}~'
    ),
    Dialect("spark", _SPARK, casts_to_null=True, twice=True),
    # A schema's default collation reaches casts and constants too.
    Dialect(
        "databricks", _SPARK | {COLLATED: "CAST($value AS STRING) COLLATE UTF8_BINARY"}, casts_to_null=True
    ),
    Dialect(
        "redshift",
        _REDSHIFT,
        name_bytes=127,
        doubles_quotes=True,
        text_end=".",
        casts_booleans_to_text=False,
        float32="rounded",
        lateral_ctes=False,
        runs_constants=False,
        fence="OFFSET 0",
    ),
    Dialect("trino", _TRINO),
    Dialect("athena", _TRINO),
    Dialect(
        "mysql",
        _MYSQL,
        casts_to_null=True,
        name_bytes=64,
        has_infinity=False,
        float32="rounded",
        fence="LIMIT 18446744073709551615",
        open_fence="$select\n  HAVING 1 = 1  -- This makes MySQL compute each column only once.",
    ),
    Dialect(
        "sqlite",
        _SQLITE,
        "A blank that was imported as '' is missing.",
        needs_casts=True,
        casts_to_null=True,
        float32="absent",
        has_infinity=False,
        greatest="MAX",
        least="MIN",
        deepest_case=6,
        lateral_ctes=False,
        fence="LIMIT -1 OFFSET 0",
        open_fence="$select\n  -- This adds no row, and makes SQLite compute each column only once.\n"
        "  UNION ALL SELECT $nulls WHERE 0",
    ),
    Dialect(
        "clickhouse",
        _CLICKHOUSE,
        "A decimal goes through text, since a direct cast can miss its nearest double.",
        lateral_ctes=False,
    ),
    Dialect(
        "tsql",
        _TSQL,
        name_bytes=128,
        national_literals=True,
        text_end=".",
        has_booleans=False,
        has_infinity=False,
        float32="rounded",
        deepest_case=8,
        nested_ctes=False,
        lateral_ctes=False,
        ranking_join="CROSS APPLY",
    ),
]
DIALECTS = {row.name: row for row in _ROWS}
_ALIASES = {"postgresql": "postgres", "sqlserver": "tsql", "mssql": "tsql"}


def get_dialect(name: str) -> Dialect:
    try:
        return DIALECTS[_ALIASES.get(name.lower(), name.lower())]
    except KeyError:
        raise OptionError(f"There is no dialect {name!r}. {suggestion(name, DIALECTS)}") from None
