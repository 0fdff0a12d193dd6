"""Public files, just as their owners saved them, go from training to proof."""

import pytest

import scoresql

FILES = {
    "germancredit.csv": ["--target", "creditability"],
    "hmeq.csv": ["--target", "BAD"],
    "bank-additional.csv": ["--target", "y", "--bad-value", "yes"],
    "bankloan-bom.csv": ["--target", "违约", "--bad-value", "是"],
    "bankloan-gbk.csv": ["--target", "违约", "--encoding", "gbk"],
    "bankloan.xls": ["--target", "违约"],
    "taiwan.xlsx": ["--target", "default payment next month"],
    "lending-club.csv": ["--target", "loan_status", "--bad-value", "Charged Off"],
    "lending-club-all-columns.csv": [
        *["--target", "loan_status", "--bad-value", "Charged Off", "--good-value", "Fully Paid"]
    ],
    "accepts.sas7bdat": ["--target", "bad", "--weight", "weight"],
}


@pytest.mark.parametrize("name", FILES)
def test_a_saved_file_trains_and_verifies(cli, shared_data, tmp_path, name):
    data, card, options = shared_data / "as-saved" / name, tmp_path / "card.json", FILES[name]
    code, _, err = cli("train", data, *options, "-o", card)
    assert code == 0, err
    assert scoresql.load(card).training.development.auc > 0.65
    code, out, err = cli("verify", card, data, *(options[2:] if "--encoding" in options else []))
    assert code == 0, out + err


def test_from_a_csv_file_to_a_proven_postgres_table(cli, shared_data, postgres, postgres_url, tmp_path):
    data, card = shared_data / "as-saved" / "hmeq.csv", tmp_path / "card.json"
    columns = (
        "bad int, loan int, mortdue numeric, value numeric(12, 2), reason text, job varchar(9), yoj real, "
    )
    columns += "derog smallint, delinq smallint, clage numeric, ninq int, clno int, debtinc float8"
    postgres.execute(f"CREATE TABLE hmeq ({columns})")
    with postgres.db.cursor().copy("COPY hmeq FROM STDIN (FORMAT csv, HEADER)") as copy:
        copy.write(data.read_bytes())
    assert cli("train", data, "--target", "BAD", "-o", card)[0] == 0
    assert cli("score", card, "hmeq", "--db", postgres_url, "--into", "hmeq_scores")[0] == 0
    code, out, _ = cli("verify", card, "hmeq", "--db", postgres_url)
    assert (code, out.split(" and ")[-1]) == (0, "5,960 data rows.\n")
    stored = sorted(row["score"] for row in postgres.query("SELECT score FROM hmeq_scores"))
    assert stored == sorted(scoresql.score(scoresql.load(card), data)["score"])
