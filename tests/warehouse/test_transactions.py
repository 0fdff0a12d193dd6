"""A write through a SQLAlchemy connection belongs to that connection's transaction."""

import os
import uuid

import pytest
import sqlalchemy

import scoresql
from tests.cards import LOANS
from tests.warehouse.test_tables import ROWS


@pytest.fixture(params=["sqlite", "postgres"])
def engine(request, tmp_path):
    if request.param == "sqlite":
        yield (engine := sqlalchemy.create_engine(f"sqlite:///{tmp_path}/risk.db"))
        engine.dispose()
        return
    if not (url := os.environ.get("SCORESQL_TEST_POSTGRES")):
        pytest.skip("SCORESQL_TEST_POSTGRES is not set")
    schema, url = f"test_{uuid.uuid4().hex}", sqlalchemy.make_url(url).set(drivername="postgresql+psycopg")
    engine = sqlalchemy.create_engine(url, connect_args={"options": f"-c search_path={schema}"})
    with engine.begin() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA {schema}")
    yield engine
    with engine.begin() as connection:
        connection.exec_driver_sql(f"DROP SCHEMA {schema} CASCADE")
    engine.dispose()


def test_a_write_is_undone_or_kept_with_the_transaction(engine):
    def write(db, **options):
        scoresql.write_scores(LOANS, "loans", into="scores", replace=True, db=db, **options)

    def columns():
        return len(sqlalchemy.inspect(engine).get_columns("scores"))

    ROWS.to_pandas().to_sql("loans", engine, index=False)
    write(engine)
    before = columns()
    with pytest.raises(KeyError), engine.begin() as connection:
        write(connection, points=True)
        raise KeyError
    assert columns() == before
    with engine.begin() as connection:
        write(connection, points=True)
    assert columns() > before
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("SELECT 1")
        write(connection)
    assert columns() == before
