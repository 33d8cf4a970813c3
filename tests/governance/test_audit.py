import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from lender_ops import Refused
from lender_ops.ledger import tables
from lender_ops.ledger.verify import verify
from lender_ops.ledger.view import View
from tests.decisions.helpers import SETTINGS, Bank
from tests.fairness import worlds
from tests.governance import books
from tests.helpers import applications, monthly_performance, tamper
from tests.servicing.test_split import POLICIES, behind, start

pytestmark = pytest.mark.usefixtures("undrawn")

WORLD = worlds.world("blind", 21, rows=30_000)
NO_FACTS = ("jobs", "pulled_files", "sessions", "head", "seals", "batches", "layouts")


@pytest.fixture(scope="module")
def decided(tmp_path_factory):
    with Bank.at(tmp_path_factory.mktemp("decided"), settings=books.settings(WORLD)) as bank:
        return bank.folder, books.decide_through_changes(bank, worlds.tape(WORLD, matured=False), 60)


@pytest.fixture
def bank(decided, tmp_path):
    secret = (decided[0] / "secrets/lottery.key").read_text()
    with Bank.at(shutil.copytree(decided[0], tmp_path / "bank"), settings=books.settings(WORLD), secret=secret) as bank:
        bank.wait(30)
        yield bank


def test_every_decision_is_derived_again_across_policies_models_and_keys(bank, decided):
    with bank.workspace.auditor() as auditor:
        assert [each for each in decided[1] if not auditor.replay(each.application_id).matches] == []
    assert {each.plan for each in decided[1] if each.route == "lottery"} == {"first", "second"}
    assert {each.scored.model for each in decided[1] if each.scored} == {"challenger-1", "challenger-2"}


def test_an_audit_shows_the_inputs_as_sent_the_approvers_and_the_outcome(bank, decided):
    name = next(each.application_id for each in decided[1] if each.route == "lottery" and each.plan == "second")
    sent = bank.audit(name).request
    bank.post([{"application_id": name, "booked_at": "2027-01-05", "principal": 5_000}])
    bank.post([{"application_id": name, "as_of": "2027-01-30", "days_past_due": 3}])
    found = bank.audit(name, page=True)
    assert (found.request, found.performance[0]["days_past_due"], found.replay.matches) == (sent, 3, True)
    assert [(each.plan, each.approved_by) for each in found.approvals] == [
        ("tighter", "officer"),
        ("second", "officer"),
    ]
    assert "gives the same answer" in Path(found.report).read_text()
    for retired in bank.folder.glob("secrets/*retired*"):
        retired.unlink()
    with Bank.at(bank.folder, settings=books.settings(WORLD)) as without:
        assert without.audit(name).replay.matches is None


@pytest.mark.parametrize("change", ["draw = draw / 2", "answer = replace(answer, 'declined', 'approved')"])
def test_an_answer_that_its_inputs_do_not_give_is_named(bank, decided, change):
    name = next(each.application_id for each in decided[1] if "lost" in each.rules)
    tamper(bank, f"UPDATE answers SET {change} WHERE application_id = '{name}'")
    assert bank.audit(name).replay.matches is False


def test_a_changed_or_removed_row_of_any_table_is_caught(tmp_path):
    with Bank.at(tmp_path, settings=SETTINGS + POLICIES + "[protected.sex]") as bank:
        table = applications(1, first="2024-06-01", last="2026-12-31", a_day=8)
        table = table.assign(applicant_id="P" + table["application_id"], sex=np.where(table.index % 2, "f", "m"))
        bank.import_data(table)
        bank.undo_import(bank.import_data(table[:9].assign(dti=[*table["dti"][:8], 1])).number)
        bank.import_data(monthly_performance(table, 1).drop_duplicates("application_id", keep="last"))
        bank.nightly()
        bank.model.train()
        bank.waive("fairness:sex:approval", date(2027, 3, 1), "A test", by="counsel")
        bank.waive("fairness:sex:same risk", date(2027, 3, 1), "A test", by="counsel")
        bank.start(probability=1.0)
        bank.ask("won")
        bank.book("won", 9_000)
        start(bank)
        bank.assign(behind("won"))
        bank.export(protected=True, by="counsel")
        bank.hold("PA1", "A complaint", by="counsel")
        bank.create_token("system", "origination")
        for table in tables.metadata.sorted_tables:
            column = [each for each in table.columns if isinstance(each.type, sa.String | sa.LargeBinary)][-1:]
            edits = [
                table.update().values({each: "{}" if isinstance(each.type, sa.String) else b"x"}) for each in column
            ]
            edits += [table.delete()] * (table.name not in ("personal", "protected"))
            for edit in edits * (table.name not in NO_FACTS):
                with bank.workspace.ledger._engine.connect() as connection:
                    first = connection.execute(sa.select(sa.func.min(table.c.id))).scalar()
                    assert connection.execute(edit.where(table.c.id == first)).rowcount == 1, table.name
                    assert table.name in verify(View(connection)).problems[0]
        assert bank.verify().ok


def test_an_old_seal_exposes_a_cut_tail(tmp_path):
    with Bank.at(tmp_path) as bank:
        bank.ask("1")
        earlier, saved = bank.verify().head, bank.backup().file
        bank.ask("2")
        later = bank.verify().head
        bank.restore(saved, replace=True)
        assert (bank.verify().ok, bank.verify(earlier).ok, bank.verify(later[:16]).ok) == (True, True, False)
        with pytest.raises(Refused, match="hexadecimal"):
            bank.verify("%")


def test_an_erasure_reaches_the_score_training_and_fairness_files(bank):
    tape, files = worlds.tape(WORLD, matured=False), [bank.folder / f"{name}.csv" for name in ("train", "pds", "rows")]
    bank.model.export(files[0])
    name = pd.read_csv(files[0]).query("bad == 1")["application_id"].iloc[0]
    bank.model.score(tape[tape["application_id"] == name], files[1])
    bank.fairness(days=2_000, rows=files[2], by="counsel")
    bank.import_data(pd.DataFrame([{"application_id": name, "applicant_id": "someone"}]))
    bank.post([{"application_id": name, "as_of": "2027-01-20", "status": "charged_off"}])
    before = [pd.read_csv(each)["application_id"].tolist() for each in files]
    bank.wait(800)
    assert sorted(bank.erase("someone", by="operator").scrubbed) == sorted(map(str, files))
    after = [pd.read_csv(each)["application_id"].tolist() for each in files]
    assert after == [[each for each in names if each != name] for names in before]


def test_the_first_of_two_reordered_batches_is_named(tmp_path):
    with Bank.at(tmp_path) as bank:
        for name in "abcd":
            bank.ask(name)
        last = bank.position()
        moves = ((last - 2, 0), (last - 1, last - 2), (0, last - 1))
        tamper(bank, *(f"UPDATE seals SET position = {new} WHERE position = {old}" for old, new in moves))
        assert f"osition {last - 2}" in bank.verify().problems[0]
