"""The grammar of cells as SQL. Numbers can be read on DuckDB and Postgres, and dates on DuckDB."""

from collections.abc import Iterable, Mapping

from scoresql.codegen.writer import Sql, Writer, form, joined
from scoresql.support import cells, dates
from scoresql.support.cells import NumberFormat
from scoresql.support.dates import DateOrder

_MISSING = "|".join(cells.MISSING_WORDS).replace("\\", "\\\\").replace(".", "[.]").replace("?", "[?]")


class Cell:
    """One column's cells. An unreadable one stops the query with an error that holds `complaint`."""

    def __init__(self, writer: Writer, stored: Sql, complaint: str = "") -> None:
        self._writer, self._stored, self._complaint = writer, stored, complaint
        self._text = writer.cast(stored, "TEXT")
        self._trimmed = writer.transpiled("TRIM($x, $y)", x=self._text, y=writer.text(cells.SPACES))

    def _sql(self, pattern: str, **parts: Sql) -> Sql:
        return self._writer.transpiled(pattern, cell=self._text, trimmed=self._trimmed, **parts)

    def matches(self, pattern: str, text: Sql | None = None) -> Sql:
        # The pattern skips the padding, since trimming every cell takes DuckDB longer than reading it.
        whole = self._writer.text(f"^[{cells.SPACES}]*(?:{pattern})[{cells.SPACES}]*$")
        return self._sql("REGEXP_MATCHES($text, $whole)", text=text or self._text, whole=whole)

    def _or_error(self, value: Sql, type: str) -> Sql:
        """A failed cast is the one way to raise an error that both engines have."""
        return self._sql(
            "COALESCE($value, CASE WHEN NOT ($missing) "
            f"THEN CAST($complaint || $cell || '>>' AS {type}) END)",
            value=value,
            missing=self.matches(_MISSING, self._sql("LOWER($cell)")),
            complaint=self._writer.text(f"{self._complaint} <<"),
        )

    def number(self, format: NumberFormat, try_cast: bool, false_numbers: bool) -> Sql:
        """What `format.read` gives. `try_cast` says that the engine can try a cast without failing."""
        text, mark = self._writer.text, format.mark or "."
        bare = self._sql(
            "TRANSLATE(REGEXP_REPLACE($cell, $ornaments, '', 'g'), $signs, $plain)",
            ornaments=text(cells.ornament_pattern(mark)),
            signs=text(cells.SIGNS_FROM),
            plain=text(cells.SIGNS_TO),
        )
        if format.percent == "fraction":
            bare = self._sql("$bare || CASE WHEN STRPOS($cell, '%') > 0 THEN 'e-2' ELSE '' END", bare=bare)
        refused = [self._sql("STRPOS($cell, '%') > 0")] if format.percent is None else []
        refused += [] if format.mark else [self._sql("STRPOS($cell, ',') > 0")]
        # The cast alone would take 1_2 for 12 and +-1 for -1, if the data may have such `false_numbers`.
        test = "STRPOS($cell, '_') = 0 AND STRPOS($cell, '+-') = 0" if false_numbers else "true"
        plain, is_plain = self._text, self._sql(test)
        if mark == ",":
            plain = self._sql("REPLACE($cell, ',', '.')")
            is_plain = self._sql("$plain AND STRPOS($cell, '.') = 0", plain=is_plain)
        elif format.points_may_group and not format.mark:
            either = self.matches(cells.NUMBER_PATTERNS[","])
            refused.append(self._sql("(STRPOS($cell, '.') > 0 AND $either)", either=either))
            is_plain = self._sql("$plain AND NOT $grouped", plain=is_plain, grouped=refused[-1])
        arms = [(test, Sql("NULL")) for test in refused]
        arms += [(self.matches(cells.NUMBER_PATTERNS[mark]), bare)]
        arms += [(self.matches(cells.INFINITY_PATTERN), self._trimmed)]
        for flag in (True, False) if format.flags else ():
            words = "|".join(word for word, meaning in cells.FLAG_WORDS.items() if meaning is flag)
            arms.append((self.matches(words, self._sql("LOWER($cell)")), text(str(int(flag)))))
        digits = form("CASE {0} END", joined((form("WHEN {0} THEN {1}", *arm) for arm in arms), " "))
        if not try_cast:
            return self._or_error(self._writer.cast(digits, "DOUBLE"), "DOUBLE")
        # Nearly every cell is a plain number, which needs no pattern.
        value = self._sql(
            "COALESCE(CASE WHEN $is_plain THEN TRY_CAST($plain AS DOUBLE) END, TRY_CAST($digits AS DOUBLE))",
            is_plain=is_plain,
            plain=plain,
            digits=digits,
        )
        return self._or_error(value, "DOUBLE")

    def integer(self) -> Sql:
        return self._writer.cast(self._stored, "INT")

    def looked_up(self, numbers: Mapping[str, float]) -> Sql:
        text, number = self._writer.text, self._writer.number
        arms = (form("WHEN {0} THEN {1}", text(label), number(each)) for label, each in numbers.items())
        return self._writer.cast(form("CASE {0} {1} END", self._text, joined(arms, " ")), "DOUBLE")

    def unless_missing(self, missing: Iterable[str], text: Sql | None = None) -> Sql:
        """The cell without its padding, or else `text`; but NULL if it is one of these words."""
        return self._sql(
            "CASE WHEN LOWER(TRIM($cell)) NOT IN ($words) THEN $text END",
            words=joined(map(self._writer.text, missing)),
            text=text or self._sql("TRIM($cell)"),
        )

    def code(self) -> Sql:
        """A whole number as its digits. One missing value makes pandas store integer codes as floats."""
        whole = self._sql(
            "CASE WHEN $x = FLOOR($x) AND ABS($x) < 9e15 THEN CAST($x AS BIGINT) END", x=self._stored
        )
        return self._writer.cast(self._or_error(whole, "BIGINT"), "TEXT")

    def label(self) -> Sql:
        """The cell without its padding, or the .0 that pandas puts after an integer code."""
        return self._sql(
            "CASE WHEN ENDS_WITH($cell, '.0') THEN REGEXP_REPLACE(TRIM($cell), '^(-?[0-9]+)[.]0$', '\\1') "
            # TRIM is slow, and most cells are ASCII with no space at either end.
            "WHEN $cell >= '!' AND STRLEN($cell) = LENGTH($cell) AND NOT ENDS_WITH($cell, ' ') THEN $cell "
            "ELSE NULLIF(TRIM($cell), '') END"
        )

    def date_or_null(self, order: DateOrder | None) -> Sql:
        """The cell as a timestamp in UTC."""
        # Written by hand, since sqlglot takes no list of formats.
        return form(
            "CASE WHEN REGEXP_MATCHES({0}, '^[0-9]{{4}}-[0-9]+-') "
            "THEN TIMEZONE('UTC', TRY_CAST({0} AS TIMESTAMPTZ)) "
            # One missing value makes pandas store 20260105 as 20260105.0.
            "WHEN REGEXP_FULL_MATCH({0}, '[0-9]{{8}}[.]0+') THEN TRY_STRPTIME(LEFT({0}, 8), '%Y%m%d') "
            "WHEN REGEXP_FULL_MATCH({0}, '[0-9]{{6}}([.]0+)?') THEN TRY_STRPTIME(LEFT({0}, 6), '%Y%m') "
            "WHEN REGEXP_FULL_MATCH({0}, {4}) THEN TIMESTAMP '1899-12-30' + TO_DAYS(CAST({0} AS INT)) "
            "WHEN {2} OR NOT REGEXP_MATCHES({0}, {3}) THEN "
            "[CASE WHEN YEAR(t) > {5} AND NOT CONTAINS({0}, CAST(YEAR(t) AS TEXT)) "
            "THEN t - INTERVAL 100 YEAR "
            # %Y would take 24 for a year of the first century.
            "WHEN YEAR(t) >= 1000 THEN t END FOR t IN [TRY_STRPTIME({0}, [{1}])]][1] END",
            self._trimmed,
            joined(map(self._writer.text, dates.formats(order))),
            Sql(str(bool(order))),
            self._writer.text(dates.DAY_AND_MONTH),
            self._writer.text(dates.SPREADSHEET_DAY),
            dates.LAST_SHORT_YEAR,
        )

    def date(self, order: DateOrder | None) -> Sql:
        return self._or_error(self.date_or_null(order), "TIMESTAMP")
