import io

import pandas as pd
import pytest

import scoresql
from tests.training.books import book


@pytest.fixture
def loans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    book().to_csv("loans.csv", index=False)
    return tmp_path


def test_train_write_the_spec_edit_and_retrain(cli, loans):
    code, out, err = cli("train", "loans.csv", "--target", "bad", "-o", "card.json")
    assert code == 0 and "Development: AUC 0.7" in out and "  noise: " in out and "bad = 1 as bad" in err
    assert cli("spec", "card.json", "-o", "spec.toml")[0] == 0
    again = ["train", "loans.csv", "--spec", "spec.toml", "-o", "card.json"]
    code, _, err = cli(*again)
    assert code == 2 and "--replace" in err and "Taking" not in err
    assert "Nothing changed" in cli(*again, "--replace")[1]
    spec = loans / "spec.toml"
    spec.write_text(spec.read_text().replace("pdo = 20", "pdo = 40"))
    assert "Changes from the old card" in cli(*again, "--replace")[1]
    assert scoresql.load("card.json").scale.pdo == 40


def test_the_card_never_replaces_the_data(cli, loans):
    before = (loans / "loans.csv").read_text()
    assert cli("train", "loans.csv", "--target", "bad", "-o", "loans.csv", "--replace")[0] == 2
    assert (loans / "loans.csv").read_text() == before


def test_a_word_among_numbers_keeps_the_column_out_until_it_is_declared(cli, loans):
    data = book().astype({"age": object})
    data.loc[9, "age"] = "old"
    data.to_csv("loans.csv", index=False)
    code, out, err = cli("train", "loans.csv", "--target", "bad", "-o", "card.json")
    assert (
        code == 0 and "'old' in data row 10" in err and "age" not in scoresql.load("card.json").feature_names
    )
    (loans / "spec.toml").write_text('features.age.type = "categorical"')
    assert cli("train", "loans.csv", "--target", "bad", "--spec", "spec.toml")[0] == 0
    assert cli("train", "loans.csv", "--target", "bad", "--exclude", "age")[0] == 0


def test_a_target_must_be_named(cli, loans):
    code, _, err = cli("train", "loans.csv")
    assert code == 2 and "--target" in err


def test_bins(cli, loans):
    command = ["bins", "loans.csv", "--target", "bad", "--feature", "debt"]
    table = pd.read_csv(io.StringIO(cli(*command)[1]))
    assert table["count"].sum() == 4000 and table["kind"].iloc[-1] == "missing"
    assert cli(*command, "--format", "table")[1].count("debt") == 1
