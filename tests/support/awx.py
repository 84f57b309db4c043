"""A stand-in for AWX around its real engine, ansible-runner. It hands a job what AWX's source says that AWX does."""

import json
import shutil
from dataclasses import dataclass

import yaml

from tests.support import accounts
from tests.support.commands import ROOT, Finished, Project

EXAMPLE = ROOT / "examples/awx"
SETUP = yaml.safe_load((EXAMPLE / "setup/templates.yml").read_text())
TEMPLATES = {template["name"]: template for template in SETUP["job_templates"]}


class UnsafeDumper(yaml.SafeDumper):
    """AWX marks every text among a job's variables, keys included."""


UnsafeDumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("!unsafe", text))


@dataclass
class Job(Finished):
    artifacts: dict

    @property
    def report(self):
        return self.artifacts["nodesmith_rollout"]

    def nodes(self, field):
        return {node["name"]: node[field] for node in self.report["nodes"]}


class AwxStandIn:
    def __init__(self, server, folder):
        self._server, self._runner, self._jobs = server, Project(folder), 0
        self.project = Project(shutil.copytree(EXAMPLE, folder / "project"))
        self.tokens = {account: accounts.token_of(server, account) for account in ("reader", "rollout")}

    def update_inventory(self):
        output = self._runner.folder / "output.json"
        self.project.environment.update(self._credential("reader"))
        source = ("-i", "inventory/nodesmith.yml", "--playbook-dir", "inventory")
        self.project.run("ansible-inventory", "--list", "--export", *source, "--output", output).ok()
        stored = json.loads(output.read_text())
        stored["_meta"] = {"hostvars": stored["_meta"]["hostvars"]}
        self._runner.write("inventory/hosts", f"#!/usr/bin/env python3\nprint({json.dumps(stored)!r})\n").chmod(0o700)

    def launch(self, name, **variables):
        template, self._jobs = TEMPLATES[name], self._jobs + 1
        variables = {**template.get("extra_vars", {}), **variables, "awx_job_id": self._jobs}
        self._runner.write("env/extravars", yaml.dump(variables, Dumper=UnsafeDumper))
        self._runner.write("env/cmdline", "--diff" + " --check" * (template.get("job_type") == "check"))
        self._runner.environment.update(self._credential(template["account"]))
        ran = self._runner.run("ansible-runner", "run", ".", "--playbook", template["playbook"], "--ident", self._jobs)
        files = (self._runner.folder / f"artifacts/{self._jobs}/job_events").glob("*.json")
        events = sorted((json.loads(file.read_text()) for file in files), key=lambda event: event["counter"])
        assert events, ran.output
        assert "errantly" not in ran.output  # with ansible-runner 2.4.0, each line of ours brings such a warning
        stats = [event["event_data"]["artifact_data"] for event in events if event["event"] == "playbook_on_stats"]
        return Job(ran.code, "\n".join(event["stdout"] for event in events), stats[0] if stats else {})

    def workflow(self, **answers):
        """Yields each step's job once it has run, and None at an approval. Going on approves."""
        variables = survey(SETUP["workflow"]["questions"], answers)
        artifacts = {}
        for step in SETUP["workflow"]["steps"]:
            job = None
            if "template" in step:
                self.update_inventory()
                job = self.launch(step["template"], **{**artifacts, **variables})
                artifacts.update(job.artifacts)
            yield job

    def _credential(self, account):
        return {
            "K8S_AUTH_HOST": f"{self._server.url}/",
            "K8S_AUTH_API_KEY": self.tokens[account],
            "K8S_AUTH_VERIFY_SSL": "True",
            "K8S_AUTH_SSL_CA_CERT": str(self._server.ca_cert),
        }


def survey(questions, answers):
    by_variable = {question["variable"]: question for question in questions}
    for variable, answer in answers.items():
        assert answer in by_variable[variable].get("choices", [str(answer)])
    return {**{variable: question.get("default", "") for variable, question in by_variable.items()}, **answers}
