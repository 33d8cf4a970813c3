import httpx
from playwright.sync_api import expect

from tests.decisions.helpers import request
from tests.service.books import with_a_book
from tests.service.helpers import bearer, served


def test_one_person_proposes_a_budget_a_second_approves_a_decision_spends_it_and_the_button_stops_it(browser, tmp_path):
    expect.set_options(timeout=120_000)
    faults, asked_for = [], []

    def signed_in(name):
        page = browser.new_context().new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: faults.extend([line.text] * ("Content Security Policy" in line.text)))
        page.on("request", lambda sent: asked_for.append(sent.url))
        page.goto(server.url)
        page.get_by_label("Your token").fill(bank.create_token(name, "approver"))
        page.get_by_role("button", name="Sign in").click()
        return page

    def decided(name):
        return httpx.post(f"{server.url}/v1/decisions", json=request(name), headers=system, timeout=60).json()

    with with_a_book(tmp_path) as bank, served(tmp_path, "--only", "api", now="2027-01-01T09:00") as server:
        first, system = signed_in("first officer"), bearer(bank.create_token("system", "origination"))
        first.get_by_role("link", name="New budget").click()
        for label, value in {"Name": "spring", "Worst score": "670", "Cap": "400000", "Largest loan": "8000"}.items():
            first.get_by_label(label).first.fill(value)
        priced = first.locator("#priced[aria-busy=false]")
        expect(priced).to_contain_text("The worst score must be worse than 660")
        first.get_by_label("Worst score").fill("620")
        expect(priced).to_contain_text("verdict expected")
        before = priced.locator(".tally").all_inner_texts()
        first.get_by_label("Cap").fill("200000")
        expect(priced).to_contain_text("200,000")
        assert all(old != new for old, new in zip(before, priced.locator(".tally").all_inner_texts(), strict=True))
        with first.expect_popup() as opened:
            first.get_by_role("button", name="Dry-run").click()
        expect(opened.value.locator("h1")).to_have_text("Dry-run of spring")
        first.get_by_text("More limits").click()
        first.get_by_label("Flat chance").fill("100")
        first.get_by_role("button", name="Propose").click()
        expect(first.locator("main")).to_contain_text("first officer proposed spring, so someone else must approve it")
        expect(first.get_by_role("button", name="Approve")).to_have_count(0)
        forged = {"csrf": first.locator("[name=csrf]").first.input_value()}
        assert first.request.post(f"{first.url}/approve", form=forged).status == 422
        assert decided("before")["decision"] == "declined"

        second = signed_in("second officer")
        second.get_by_role("link", name="Approvals").click()
        expect(second.locator("tr.changed").first).to_contain_text("Declined100% approved at random")
        second.get_by_role("button", name="Approve spring").click()
        expect(second.locator("h1")).to_contain_text("active")
        assert decided("during")["route"] == "lottery"
        first.get_by_role("link", name="Spending").click()
        expect(first.locator(".card")).to_contain_text("5,000 is reserved")
        first.locator("summary.stop").click()
        first.get_by_role("button", name="Stop spring").click()
        expect(first.locator("h1")).to_contain_text("stopped")
        assert decided("after")["decision"] == "declined"
        plan = bank.status()["spring"]
        assert (plan.approved_by, plan.stopped_by, plan.max_principal) == ("second officer", "first officer", 200_000)

        second.get_by_role("link", name="Decisions").click()
        second.get_by_label("Application id").fill("during")
        second.keyboard.press("Enter")
        expect(second.locator("main")).to_contain_text("gives the same answer")
    assert not faults and all(each.startswith(server.url) for each in asked_for)
