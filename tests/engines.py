"""Real engines for tests. They load and query through the drivers alone, with none of scoresql's code."""

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq


def quote(name):
    return '"' + name.replace('"', '""') + '"'


class DuckTable:
    dialect, version = "duckdb", duckdb.__version__

    def __init__(self):
        self.db = duckdb.connect(config={"autoinstall_known_extensions": False})

    def load(self, table, name="loans"):
        """Arrow, unlike pandas, keeps NaN apart from NULL."""
        self.db.register("arrow_rows", table)
        self.db.execute(f"CREATE OR REPLACE TABLE {name} AS FROM arrow_rows")

    def execute(self, sql):
        return self.db.execute(sql)

    def query(self, sql):
        cursor = self.execute(sql)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


class DuckParquet(DuckTable):
    """A plain view over a file, with none of the reading options that scoresql itself would pass."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.files = folder, 0

    def load(self, table, name="loans"):
        self.files += 1
        pq.write_table(table, path := self.folder / f"{self.files}.parquet")
        self.db.execute(f"CREATE OR REPLACE VIEW {name} AS FROM read_parquet('{path}')")


class Postgres(DuckTable):
    dialect = "postgres"
    TYPES = {
        "double": "float8",
        "float": "real",
        "int64": "bigint",
        "int32": "int",
        "int16": "smallint",
        "string": "text",
        "large_string": "text",
        "bool": "boolean",
        "date32[day]": "date",
        "timestamp[us]": "timestamp",
        "timestamp[us, tz=UTC]": "timestamptz",
    }

    def __init__(self, url):
        import psycopg

        self.db = psycopg.connect(url, autocommit=True, prepare_threshold=None)
        self.version = self.db.info.parameter_status("server_version")

    def load(self, table, name="loans"):
        types = [
            f"numeric({kind.precision}, {kind.scale})" if pa.types.is_decimal(kind) else self.TYPES[str(kind)]
            for kind in table.schema.types
        ]
        columns = ", ".join(
            f"{quote(column)} {kind}" for column, kind in zip(table.column_names, types, strict=True)
        )
        # The schema lasts for the whole run, so an earlier test may have left a view of this name.
        is_view = self.query(f"SELECT 1 FROM pg_class WHERE oid = TO_REGCLASS('{name}') AND relkind = 'v'")
        self.execute(f"DROP {'VIEW' if is_view else 'TABLE'} IF EXISTS {name} CASCADE")
        self.execute(f"CREATE TABLE {name} ({columns})")
        with self.db.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
                copy.write_row(row)
