import numpy as np
import pandas as pd
import pytest

from lender_ops.book.scale import Bands
from lender_ops.settings import Score
from tests.conftest import SCORED

BANDED = SCORED.replace("cutoff = 660", "cutoff = 660\nbands = [640, 700]")


def evidence(lender, *groups):
    tables = [pd.DataFrame(columns, index=range(count)) for count, columns in groups]
    lender.import_data(pd.concat(tables, ignore_index=True).rename_axis("application_id"))
    return lender.evidence()


def funded(count, score, bad, **more):
    return count, {"score": score, "decision": "approved", "bad": bad, **more}


def declined(count, score, **more):
    return count, {"score": score, "decision": "declined", **more}


@pytest.mark.parametrize(
    ("scale", "scores", "labels"),
    [
        (
            {"higher_is": "safer", "cutoff": 660, "bands": [700]},
            [700, 660, 659],
            ["700 and over", "660 to under 700", "Under 660"],
        ),
        (
            {"higher_is": "riskier", "cutoff": 0.1, "bands": [0.05]},
            [0.05, 0.1, 0.11],
            ["Up to 0.05", "Over 0.05 to 0.1", "Over 0.1"],
        ),
        ({"grades": ["A", "B", "C"], "cutoff": "C"}, ["A", "B", "C"], ["A", "B", "C"]),
        ({"grades": [1, 2, 3, 4, 5], "cutoff": 2, "bands": [1, 5]}, [2, 3, 5], ["1–2", "3–4", "5"]),
    ],
)
def test_the_cutoff_is_an_edge_and_belongs_to_the_approved_side(scale, scores, labels):
    score = Score(**scale)
    safety = np.array([score.safety(each) for each in scores])
    bands = Bands.of(score, safety)
    assert (list(bands.labels), bands.index(np.append(safety, np.nan)).tolist()) == (labels, [0, 1, 2, 3])


def test_risk_below_the_cutoff_is_unidentified_and_overrides_only_bound_it(new_lender):
    found = evidence(
        new_lender(BANDED),
        *(funded(90, 680, 0), funded(10, 680, 1), declined(5, 680, knockout="fraud")),
        *(funded(19, 650, 0), funded(1, 650, 1), declined(80, 650), declined(100, 600)),
    )
    empty, above, picked, nobody = found.bands
    assert (above.support, above.applications, above.bad_rate) == ("observed", 105, 0.1)
    assert (picked.support, picked.bad_rate) == ("selected", 0.05)
    assert picked.low <= 0.01 < 0.81 <= picked.high
    assert (nobody.support, nobody.bad_rate, nobody.low, nobody.high) == ("unidentified", None, 0, 1)
    assert empty.support == "unidentified"
    assert (found.approved.applications, found.approved.bad_rate) == (100, 0.1)
    assert (found.declined.support, found.declined.applications, found.declined.bad_rate) == ("unidentified", 205, None)


def test_without_a_cutoff_a_mostly_declined_band_is_still_selected(new_lender):
    found = evidence(new_lender(BANDED.replace("cutoff = 660", "")), funded(10, 600, 0), declined(90, 600))
    assert found.bands[-1].support == "selected"


def test_randomized_loans_are_weighted_by_their_logged_chances(new_lender):
    often, seldom = {"approval_probability": 0.5}, {"approval_probability": 0.1}
    found = evidence(
        new_lender(BANDED),
        *(funded(45, 650, 0, **often), funded(5, 650, 1, **often), declined(50, 650, **often)),
        *(funded(5, 600, 0, **seldom), funded(5, 600, 1, **seldom), declined(90, 600, **seldom)),
        funded(2, 650, 0, override=1, **often),
    )
    assert [(band.support, band.bad_rate) for band in found.bands[2:]] == [
        ("randomized", pytest.approx(0.1)),
        ("randomized", 0.5),
    ]
    assert (found.declined.support, found.declined.bad_rate) == ("randomized", pytest.approx(0.3, abs=0.01))


def test_a_draw_in_one_band_does_not_identify_all_declines(new_lender):
    drawn = {"approval_probability": 0.5}
    found = evidence(new_lender(BANDED), funded(50, 650, 0, **drawn), declined(50, 650, **drawn), declined(100, 600))
    assert (found.declined.support, found.declined.bad_rate) == ("unidentified", None)
    assert found.declined.high > 0.5


def test_scores_of_an_earlier_version_stay_out_of_the_bands(new_lender):
    found = evidence(
        new_lender(BANDED),
        funded(40, 720, 1, score_version="1", applied_at="2024-01-01"),
        funded(10, 720, 0, score_version="2", applied_at="2025-01-01"),
    )
    assert [(band.matured, band.bads) for band in found.bands] == [(10, 0), (0, 0), (0, 0), (0, 0), (40, 40)]


def test_without_an_outcome_definition_nothing_is_claimed(new_lender):
    found = evidence(new_lender(""), funded(10, 700, 0))
    assert (found.approved.bad_rate, "[outcome]" in found.approved.note) == (None, True)


def test_applicants_whose_chance_was_too_small_to_fund_anyone_stay_unidentified(new_lender):
    often, never = {"approval_probability": 0.3}, {"approval_probability": 0.001}
    found = evidence(
        new_lender(BANDED), funded(60, 650, 0, **often), declined(140, 650, **often), declined(200, 600, **never)
    )
    assert (found.declined.support, found.declined.high > 0.5) == ("unidentified", True)
