"""No container or unit is started here. These read the files, and run the commands in them."""

import json
import re
import shlex
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml
from typer.main import get_command

from lender_ops.cli.main import app
from tests.service.helpers import bearer
from tests.service.test_access import client_of

DEPLOY = Path(__file__).parents[2] / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
MANIFESTS = [each for path in (DEPLOY / "kubernetes").iterdir() for each in yaml.safe_load_all(path.read_text())]
CONTAINERS = [
    each
    for found in MANIFESTS
    if found["kind"] == "Deployment"
    for each in found["spec"]["template"]["spec"]["containers"]
]
COMMANDS = [
    json.loads(re.search("^CMD (.*)", DOCKERFILE, re.MULTILINE)[1]),
    *(each["args"] for each in CONTAINERS if "args" in each),
    *(shlex.split(re.search("ExecStart=(.*)", unit.read_text())[1])[3:] for unit in DEPLOY.glob("systemd/*.service")),
]


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_each_command_is_one_that_we_take(words):
    command = get_command(app)
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    assert "as_json" in command.make_context("lender-ops", list(words)).params


def test_the_images_are_this_release_and_not_root():
    tags = {
        found for path in DEPLOY.rglob("*.*") for found in re.findall(r"(?:ops:|newTag: )([\d.]+)", path.read_text())
    }
    assert tags == {version("lender-ops")} and re.findall("^USER (.*)", DOCKERFILE, re.MULTILINE) == ["10001:10001"]


def test_the_probes_answer_and_the_rules_read_metrics_that_exist(bank):
    bank.start(probability=1)
    probes = [each[key]["httpGet"]["path"] for each in CONTAINERS for key in each if key.endswith("Probe")]
    with client_of(bank) as http:
        assert [http.get(path).status_code for path in probes] == [200] * 3
        bank.ask("A"), bank.book("A", 6_000)
        metrics = http.get("/metrics", headers=bearer(bank.create_token("prometheus", "monitoring"))).text
    read = set(re.findall(r"lender_ops_\w+", (DEPLOY / "prometheus/rules.yml").read_text()))
    assert read and read <= set(re.findall(r"^\w+", metrics, re.MULTILINE))


def test_each_rule_fires_on_its_fault_and_none_without():
    if not shutil.which("promtool"):
        pytest.skip("the Prometheus rules need promtool on PATH")
    ran = subprocess.run(["promtool", "test", "rules", Path(__file__).with_name("rules_test.yml")], capture_output=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
