"""Every shipped drill, through real imports and nights."""

import pytest

from tests.conftest import new_lender  # noqa: F401
from tests.shadow.helpers import with_a_book
from tests.shadow.test_rehearsals import QUICK, SHORT


@pytest.mark.parametrize(
    "drills",
    [
        ["applications"],
        ["lottery", "expansion", "reasons"],
        ["fairness"],
        ["riskier", "downturn", "blind-score"],
        ["servicer-stops", "loans-vanish", "new-vendor"],
        ["split", "transport"],
    ],
)
def test_drills_see_their_faults_and_stay_quiet_without_them(new_lender, drills):  # noqa: F811
    lender = with_a_book(new_lender, SHORT.but(applications_a_day=40, days=400), settings=QUICK)
    before, found = lender.verify(), lender.drill(drills, seeds=2, workers=1)
    assert {each.drill for each in found.findings} == {each.drill for each in found.findings if each.status == "pass"}
    assert sum(each.false_alarms for each in found.findings) <= 0.02 * sum(
        each.healthy_looks for each in found.findings
    )
    assert lender.verify() == before
