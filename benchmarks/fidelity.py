"""Worlds fitted to half of each public book, through `shadow fit` and `shadow sample`, against the other half.

The judge is scikit-learn, and none of our own gate, except for the world whose columns are shuffled.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import NearestNeighbors

from lender_ops import Lender
from lender_ops.documents import read_toml
from lender_ops.shadow import fidelity
from lender_ops.shadow.sampling import rows_to_fit

ROOT = Path(__file__).parents[1]
DATA, EXAMPLE = ROOT.parent / "shared/data", ROOT / "examples/lending-club"


def lending_club():
    table, features = (
        pd.read_csv(DATA / "lending_club_2007_2011.csv.gz"),
        read_toml(EXAMPLE / "lender-ops.toml")["features"],
    )
    ours = {"amount": table["loan_amnt"], "segment": table["term"], "score": table["sub_grade"]}
    compared = table[features["numeric"] + features["categorical"]].assign(
        **ours, bad=table["loan_status"].str.contains("Charged")
    )
    return table, compared, (EXAMPLE / "lender-ops.toml").read_text("utf-8"), EXAMPLE / "map.toml"


def taiwan():
    table = pd.read_csv(DATA / "taiwan_cards_2005.csv.gz").rename(columns={"default_payment_next_month": "bad"})
    settings = f"[outcome]\nhorizon_months = 1\n[features]\nnumeric = {list(table.columns[1:-1])}"
    return table.rename(columns={"ID": "application_id"}), table.drop(columns="ID"), settings, None


def judged(made, training, held_out):
    rows, both = len(made), pd.concat([made, held_out, training], ignore_index=True)
    both = both.apply(
        lambda each: each.astype("category") if pd.api.types.is_string_dtype(each) else each.astype(float)
    )
    folds, is_real = StratifiedKFold(5, shuffle=True, random_state=0), np.arange(2 * rows) >= rows
    auc = cross_val_score(
        HistGradientBoostingClassifier(), both[: 2 * rows], is_real, scoring="roc_auc", cv=folds
    ).mean()
    found, numbers = [auc], both.select_dtypes(float)
    for scaled in (numbers, numbers.rank()):
        x = pd.get_dummies(both.assign(**(scaled - scaled.mean()) / scaled.std())).astype(float).fillna(0).to_numpy()
        far, near = (NearestNeighbors(n_neighbors=1).fit(x[rows * n :][:rows]).kneighbors(x[:rows])[0] for n in (1, 2))
        found.append(np.mean(near < far) + np.mean(near == far) / 2)
    return found


def one_split(table, compared, settings, map_file, seed):
    order, half = np.random.default_rng(seed).permutation(len(table)), len(table) // 2
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "lender-ops.toml").write_text(settings, "utf-8")
        with Lender.open(folder, database_url="") as lender:
            lender.import_data(table.iloc[order[:half]], map_file)
            made = pd.read_csv(lender.shadow.sample(Path(folder, "made.csv"), half, seed=seed).file)
            made = made[compared.columns].fillna({"bad": 0})
            found = judged(made, compared.iloc[order[:half]], compared.iloc[order[half : 2 * half]])
            lender.import_data(table.iloc[order[half:]], map_file)
            gate = lender.shadow.fit(seed=seed).fidelity
            with lender.workspace.book(None) as book:
                real = rows_to_fit(book)[0].sample(frac=1, random_state=seed)
    rng = np.random.default_rng(seed)
    shuffled = real[:half].apply(lambda column: column.iloc[rng.permutation(half)].set_axis(column.index))
    return found, gate, fidelity.gate(shuffled, real[:half], real[half : 2 * half])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--seed", type=int, default=54_000)
    options = parser.parse_args()
    for name, book in {"Lending Club": lending_club(), "Taiwan": taiwan()}.items():
        print(f"{name}, {book[1].shape[1]} columns")
        for seed in range(options.seed, options.seed + options.splits):
            (auc, by_value, by_rank), gate, shuffled = one_split(*book, seed)
            print(
                f"  AUC {auc:.3f}; copying {by_value:.1%} by value and {by_rank:.1%} by rank; gate {gate.status}, "
                f"marginals {gate.marginal_status}; shuffled {shuffled.status}, marginals {shuffled.marginal_status}",
                flush=True,
            )


if __name__ == "__main__":
    main()
