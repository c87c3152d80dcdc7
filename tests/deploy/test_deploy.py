"""Checks deploy/ with each format's own validator, and against the worker's real settings."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from vitalmend.agent.serve.settings import ServeSettings
from vitalmend.agent.worker.settings import RunSettings

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
TOKEN = "a-token-for-the-tests"


def run(tool, *arguments, **environment):
    if not (path := shutil.which(tool)):
        pytest.skip(f"{tool} is not on PATH")
    return subprocess.run(
        [path, *arguments], capture_output=True, text=True, env=os.environ | environment
    )


def passes(tool, *arguments, **environment):
    result = run(tool, *arguments, **environment)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def settings_from(variables, monkeypatch, kind=RunSettings):
    for name, value in variables.items():
        assert name.removeprefix("VITALMEND_").lower() in kind.model_fields
        monkeypatch.setenv(name, str(value))
    return kind()


def assignments(text):
    return dict(re.findall(r"^[^#\n]*?(VITALMEND_\w+)=(\S+)", text, re.MULTILINE))


def manifests():
    folder = DEPLOY / "kubernetes"
    names = yaml.safe_load((folder / "kustomization.yaml").read_text())["resources"]
    found = (doc for name in names for doc in yaml.safe_load_all((folder / name).read_text()))
    return {manifest["kind"]: manifest for manifest in found}


def test_compose_is_valid_and_publishes_on_loopback_alone(monkeypatch):
    arguments = ("-f", DEPLOY / "compose.yaml", "--profile", "*", "config", "--format", "json")
    output = passes("docker-compose", *arguments, VITALMEND_WEB_TOKEN=TOKEN).stdout
    services = json.loads(output)["services"]

    assert set(services) == {"kafka", "agent", "feed", "nightscout", "serve", "prometheus"}
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    mounts = [mount for service in services.values() for mount in service.get("volumes", ())]
    assert all(Path(mount["source"]).exists() for mount in mounts if mount["type"] == "bind")
    settings = settings_from(services["agent"]["environment"], monkeypatch)
    listeners = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert f"://{settings.broker}," in listeners

    serve = services["serve"]
    assert "depends_on" not in serve
    assert settings_from(serve["environment"], monkeypatch, ServeSettings).web_token
    assert serve["volumes"][0]["target"] == serve["command"][-1]
    assert f"-o 10001 -g 10001 {serve['command'][-1]}" in (DEPLOY / "Dockerfile").read_text()


def test_compose_does_not_start_without_a_token():
    result = run("docker-compose", "-f", DEPLOY / "compose.yaml", "config", VITALMEND_WEB_TOKEN="")
    assert result.returncode != 0
    assert "VITALMEND_WEB_TOKEN" in result.stderr


def test_prometheus_takes_its_config_and_the_rules_fire_when_they_should():
    passes("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    passes("promtool", "test", "rules", Path(__file__).with_name("alerts_test.yml"))


@pytest.mark.parametrize("name", ["vitalmend.service", "vitalmend-serve.service"])
def test_the_unit_is_valid(tmp_path, name):
    unit, text = tmp_path / name, (DEPLOY / "systemd" / name).read_text()
    unit.write_text(text.replace("/opt/vitalmend/bin", str(Path(sys.executable).parent)))
    # An unknown key or a bad value is only a warning.
    assert unit.name not in passes("systemd-analyze", "verify", unit).stderr


def test_the_units_settings_are_the_workers(monkeypatch):
    variables = assignments((DEPLOY / "systemd/vitalmend.env").read_text())
    assert settings_from(variables, monkeypatch).web_port == 6066


def test_the_settings_that_a_lone_box_offers_can_all_be_switched_on(monkeypatch):
    text = (DEPLOY / "systemd/serve.env").read_text().replace("#VITALMEND", "VITALMEND")
    variables = assignments(text) | {"VITALMEND_WEB_TOKEN": TOKEN}
    settings = settings_from(variables, monkeypatch, ServeSettings)
    assert settings.nightscout_accounts()
    assert settings.recipients()


def test_the_manifests_match_the_kubernetes_schema():
    found = manifests()
    assert set(found) == {"Deployment", "Service", "HorizontalPodAutoscaler", "PodDisruptionBudget"}
    for manifest in found.values():
        kubernetes_validate.validate(manifest, "1.34", strict=True)


def test_the_pods_settings_let_probes_in_and_every_replica_work(monkeypatch):
    variables = assignments((DEPLOY / "kubernetes/kustomization.yaml").read_text())
    settings = settings_from(variables | {"VITALMEND_WEB_TOKEN": TOKEN}, monkeypatch)
    assert not settings.on_loopback
    assert manifests()["HorizontalPodAutoscaler"]["spec"]["maxReplicas"] == settings.partitions


@pytest.mark.parametrize("name", ["Dockerfile", "Dockerfile.cuda"])
def test_an_image_copies_what_exists_and_does_not_run_as_root(name):
    text = (DEPLOY / name).read_text()
    sources = [s for line in re.findall(r"^COPY (\w.*)", text, re.M) for s in line.split()[:-1]]
    assert {"agent", "models", "stream", "constraints.txt"} <= set(sources)
    assert all((ROOT / source).exists() for source in sources)
    pod = manifests()["Deployment"]["spec"]["template"]["spec"]["securityContext"]
    assert f"\nUSER {pod['runAsUser']}:{pod['runAsGroup']}\n" in text.rpartition("\nFROM ")[2]
