import csv
import shutil
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from lender_ops import Conflict, Refused
from lender_ops.ledger.kinds import APPLICATION
from tests.decisions.helpers import WITH_SEX, Bank
from tests.helpers import held

pytestmark = pytest.mark.usefixtures("undrawn")

PERSON, PURPOSE = "person-7f3a9c", "a-rare-purpose"
TAPE = pd.DataFrame(
    {
        "application_id": [f"A{n}" for n in range(400)],
        "applicant_id": [PERSON, *(f"P{n}" for n in range(1, 400))],
        "applied_at": "2023-05-01",
        "decision": "declined",
        "dti": 20.5,
        "purpose": [PURPOSE, *["car"] * 399],
        "sex": "female",
    }
)


@pytest.fixture
def bank(tmp_path, database_url):
    with Bank.at(tmp_path / "bank", database_url, WITH_SEX) as opened:
        opened.import_data(TAPE)
        yield opened


def holding(bank, text):
    return [path.name for path in bank.folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def people(bank):
    return {facts.get("applicant_id") for facts in held(bank)[APPLICATION.name].values()}


def test_after_an_erasure_the_person_is_nowhere_in_the_workspace(bank):
    bank.ask("live", applicant_id=PERSON, features={"purpose": PURPOSE})
    bank.import_data(TAPE[:1].assign(dti=21))
    bank.import_data(TAPE[:2].assign(dti=["many", "3"]), set_aside=bank.folder / "aside.csv")
    bank.audit("live", page=True)
    saved, exported = bank.backup(), Path(bank.export(protected=True, by="officer").folder)
    bank.wait(800)
    assert len(holding(bank, PERSON)) >= 3
    assert sorted(bank.erase(PERSON, by="operator").erased) == ["A0", "live"]
    assert holding(bank, PERSON) + holding(bank, PURPOSE) == []
    for name in ("personal", "protected"):
        assert set(TAPE["application_id"]) - set(pd.read_parquet(exported / f"{name}.parquet")["application_id"]) == {
            "A0"
        }
    found, audited = bank.verify(), bank.audit("live")
    assert (found.ok, found.unlogged, audited.erased, audited.replay.matches) == (True, 0, True, None)
    assert "no longer possible" in audited.replay.message
    bank.import_data(TAPE.assign(dti=30))
    assert (PERSON in people(bank), "P1" in people(bank), Path(saved.file).is_file()) == (False, True, True)


def test_during_retention_it_says_until_when_and_the_night_erases_then(bank):
    bank.post([{"application_id": "L", "applicant_id": "B", "applied_at": "2022-01-01", "booked_at": "2022-01-05"}])
    assert "has not closed" in bank.erase("B", by="operator").message
    bank.post([{"application_id": "L", "as_of": "2024-12-10", "status": "paid_off"}])
    assert bank.erase("B", by="operator").kept[0].until == date(2027, 1, 10)
    for days, is_there in ((9, True), (1, False)):
        bank.wait(days)
        bank.nightly()
        assert ("B" in people(bank)) == is_there


def test_a_hold_stops_an_erasure_until_it_is_released(bank):
    assert bank.hold(PERSON, "A complaint", by="counsel") == ("A0",)
    assert "legal hold" in bank.erase(PERSON, by="operator").message
    bank.nightly()
    assert PERSON in people(bank)
    bank.release(PERSON, by="counsel")
    bank.nightly()
    assert PERSON not in people(bank)
    with pytest.raises(Refused, match="no application by that applicant"):
        bank.erase(PERSON, by="operator")


@pytest.mark.parametrize("ledger_is_lost", [False, True])
def test_a_restore_of_a_copy_kept_elsewhere_erases_again(bank, tmp_path, ledger_is_lost):
    answer, saved = bank.ask("live"), bank.backup()
    offsite = shutil.copy(saved.file, tmp_path)
    bank.erase(PERSON, by="operator")
    if ledger_is_lost:
        erasures, bank = bank.folder / "erasures.jsonl", Bank.at(tmp_path / "new", settings=WITH_SEX)
        shutil.copy(erasures, bank.folder)
    else:
        with pytest.raises(Conflict, match="--replace"):
            bank.restore(offsite)
    assert bank.restore(offsite, replace=not ledger_is_lost).erased == 1
    assert (holding(bank, PERSON), PERSON in people(bank), len(people(bank))) == ([], False, 401)
    assert (bank.ask("live"), bank.ask("next").decision, bank.verify(saved.head).ok) == (answer, "declined", True)
    bank.close()


def test_a_damaged_backup_restores_nothing(bank):
    path, before = Path(bank.backup().file), bank.position()
    with closing(sqlite3.connect(path, autocommit=True)) as copy:
        copy.execute("UPDATE decisions SET decision = 'approved' WHERE application_id = 'A1'")
    with pytest.raises(Refused, match="does not verify"):
        bank.restore(path, replace=True)
    path.write_bytes(path.read_bytes()[:9_000])
    with pytest.raises(Refused):
        bank.restore(path, replace=True)
    assert bank.position() == before


def test_an_export_has_protected_data_only_when_asked(bank):
    found = bank.export()
    assert "protected" not in found.rows
    assert (
        pd.read_parquet(Path(found.folder, "personal.parquet")).filter(like="purpose").squeeze().tolist()
        == TAPE["purpose"].tolist()
    )


def test_only_the_persons_own_set_aside_rows_go(bank):
    rows = [("A0", "", "x"), ("new", PERSON.upper(), "x"), ("theirs", "P7", "A0"), ("only", "Q", "x"), ("ok", "R", "3")]
    table, aside = pd.DataFrame(rows, columns=["Loan", "Customer", "dti"]), bank.folder / "aside.csv"
    bank.import_data(table, {"columns": {"application_id": "Loan", "applicant_id": "Customer"}}, set_aside=aside)
    bank.erase(PERSON, by="operator")
    assert pd.read_csv(aside)["Loan"].tolist() == ["theirs", "only"]
    assert (bank.erase("Q", by="operator").scrubbed, len(pd.read_csv(aside))) == ((str(aside),), 1)


@pytest.mark.parametrize("asked_first", [False, True])
def test_an_application_that_was_corrected_to_someone_else_is_not_erased(bank, asked_first):
    if asked_first:
        bank.hold(PERSON, "A complaint", by="counsel")
        bank.erase(PERSON, by="operator")
        bank.release(PERSON, by="counsel")
    bank.import_data(TAPE[:1].assign(applicant_id="the owner"))
    bank.nightly()
    assert "corrected to another" in bank.erase(PERSON, by="operator").message
    assert held(bank)[APPLICATION.name]["A0"]["purpose"] == PURPOSE
    assert bank.erase("the owner", by="operator").erased == ("A0",)


def test_another_ledgers_backup_is_refused(bank, tmp_path):
    with Bank.at(tmp_path / "other") as other:
        other.ask("1")
        with pytest.raises(Refused, match="another ledger"):
            bank.restore(other.backup().file, replace=True)


@pytest.mark.parametrize("note", [b"caf\xe9", b"x" * 200_000], ids=["another encoding", "a long cell"])
def test_an_odd_set_aside_file_does_not_stop_an_erasure(bank, note):
    aside, others = (
        bank.folder / "aside.csv",
        b"source_row,problem,read_as,applicant_id,note\r\n2,,,P1," + note + b"\r\n",
    )
    aside.write_bytes(others + f"3,,,{PERSON},\r\n".encode())
    csv.field_size_limit(131_072)  # as in a process that has imported nothing
    assert (bank.erase(PERSON, by="operator").erased, aside.read_bytes()) == (("A0",), others)


def test_every_spelling_of_an_id_is_erased(bank, monkeypatch):
    old = {"applied_at": "2023-05-01", "decision": "declined"}
    ids = {"Z1": "Zoë 1", "Z2": "ZOË 1", "Z3": "Zoë\u00a01", "Z4": "Zoé 1"}
    with monkeypatch.context() as before:  # 0.4.0 kept a pasted space
        before.setattr("lender_ops.names.ODD_SPACE", " ")
        bank.post([old | {"application_id": name, "applicant_id": person} for name, person in ids.items()])
    assert ids["Z3"] in people(bank)
    aside = bank.folder / "aside.csv"
    aside.write_text("source_row,problem,read_as,application_id\n2,,,7.0\n", encoding="utf-8")
    bank.post([old | {"application_id": "7", "applicant_id": "Zoë 1"}])
    found = bank.erase("Zoë 1", by="operator")
    assert (found.erased, found.kept, found.scrubbed) == (("7", "Z1", "Z2", "Z3"), (), (str(aside),))


def test_a_hold_does_not_seal_the_persons_id(bank):
    bank.import_data(TAPE[1:2].assign(applicant_id="ann.lee@mail.example"))
    for person, reason in (("ann.lee@mail.example", "Ann.Lee@mail.example complained"), (PERSON, f"A suit ({PERSON})")):
        with pytest.raises(Refused, match="leave the person's id out"):
            bank.hold(person, reason, by="counsel")
    assert bank.hold("P2", "Case P20", by="counsel") == ("A2",)


def test_copies_of_the_ledger_that_are_not_scrubbed_are_listed(bank):
    saved = Path(bank.backup().file)
    (cut_off := saved.parent / "tmp").mkdir()
    made = [bank.folder / "ledger.db.bak", saved.with_suffix(".old"), cut_off / "ledger.db"]
    copies = {str(shutil.copy(saved, path)) for path in made}
    assert set(bank.erase(PERSON, by="operator").elsewhere) == copies
