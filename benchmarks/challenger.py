"""The challenger's accuracy against scikit-learn's defaults on public data, and its reasons for planted causes."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.lenders import lender_with
from lender_ops.stats.calibration import expected_calibration_error
from tests.fairness import worlds
from tests.scoring.books import CATALOG, CAUSES, with_a_cause

DATA = Path(__file__).parents[2] / "shared/data"


def taiwan():
    table = pd.read_csv(DATA / "taiwan_cards_2005.csv.gz").rename(columns={"default_payment_next_month": "bad"})
    numeric = [name for name in table if name.startswith(("LIMIT", "PAY", "BILL"))]
    return table.astype({"EDUCATION": str})[[*numeric, "EDUCATION", "bad"]], numeric, ["EDUCATION"]


def lending_club():
    """What was known at application, without Lending Club's own grade or rate."""
    table = pd.read_csv(DATA / "lending_club_2007_2011.csv.gz", low_memory=False)
    numeric = ["loan_amnt", "term", "annual_inc", "dti", "delinq_2yrs", "inq_last_6mths", "open_acc", "pub_rec"]
    numeric += ["revol_bal", "revol_util", "total_acc"]
    categorical = ["purpose", "home_ownership", "emp_length", "verification_status", "addr_state"]
    table = table.assign(bad=table["loan_status"].str.contains("Charged").astype(int), applied_at=table["issue_d"])
    return table[[*numeric, *categorical, "bad", "applied_at"]], numeric, categorical


def graded(train, test, numeric, categorical, seed, more=""):
    """Our AUC, the two peers', and our calibration error. Ours goes through an import, `train` and `scores`."""
    settings = f"[outcome]\nhorizon_months = 72\n[features]\nnumeric = {numeric}\ncategorical = {categorical}\n{more}"
    with lender_with(settings) as lender:
        lender.import_data(train.assign(application_id=train.index))
        lender.model.train()
        ours = lender.model.scores(test[numeric + categorical])["pd"].to_numpy()
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False), categorical
    scaled = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numeric
    peers = (
        make_pipeline(
            make_column_transformer(categories, ("passthrough", numeric)),
            HistGradientBoostingClassifier(random_state=seed),
        ),
        make_pipeline(make_column_transformer(categories, scaled), LogisticRegression(max_iter=1_000)),
    )
    predicted = [ours, *(peer.fit(train, train["bad"]).predict_proba(test)[:, 1] for peer in peers)]
    return [
        *(roc_auc_score(test["bad"], each) for each in predicted),
        expected_calibration_error(ours, test["bad"].to_numpy()),
    ]


def show(name, rows):
    ours, trees, logistic, ece = np.mean(rows, axis=0)
    print(
        f"{name}: AUC {ours:.4f}, trees {trees:.4f}, logistic {logistic:.4f}, gain {ours - max(trees, logistic):+.4f}; "
        f"ECE {ece:.4f}, at worst {max(row[-1] for row in rows):.4f}",
        flush=True,
    )


def first_reasons(seed):
    """For each cause, how many were declined, and how many of those had it as their first reason."""
    world = worlds.world("blind", seed)
    table = worlds.tape(world)
    with lender_with(worlds.settings(world, CATALOG)) as lender:
        lender.import_data(table)
        lender.model.train()
        found = [lender.model.scores(with_a_cause(table, name, seed=seed)).query("score < 660") for name in CAUSES]
    return [
        (len(each), (each["reason_1"] == words).sum()) for each, (_, words) in zip(found, CAUSES.values(), strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=300)
    parser.add_argument("--workers", type=int, default=-1)
    options = parser.parse_args()
    seeds, run = range(options.seed, options.seed + 10), Parallel(options.workers)
    for name, (table, *features), more in (
        ("Taiwan", taiwan(), ""),
        ("Taiwan, with no histories", taiwan(), "[histories]"),
        ("Lending Club", lending_club(), ""),
    ):
        splits = (train_test_split(table, test_size=0.25, random_state=seed) for seed in seeds)
        show(
            name, run(delayed(graded)(*split, *features, seed, more) for seed, split in zip(seeds, splits, strict=True))
        )
    for first, last in (("2010-07", "2011-01"), ("2011-01", "2011-07"), ("2011-07", "2012-01")):
        earlier, later = table[table["applied_at"] < first], table[table["applied_at"].between(first, last)]
        show(f"Lending Club, the half-year from {first}", [graded(earlier, later, *features, 0)])
    counts = np.sum(run(delayed(first_reasons)(1_000 + seed) for seed in seeds), axis=0)
    for name, (declined, right) in zip(CAUSES, counts, strict=True):
        print(f"{name} planted: the first reason of {right:,} in {declined:,} declines ({right / declined:.1%})")


if __name__ == "__main__":
    main()
