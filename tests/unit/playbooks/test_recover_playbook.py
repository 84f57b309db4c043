import yaml

from tests.support.commands import ROOT


def components(playbook):
    plays = yaml.safe_load(playbook.read_text())
    return [name for play in plays for name in play.get("vars", {}).get("rollout_components", ())]


def test_recover_knows_every_playbooks_components_in_their_order():
    known = components(ROOT / "playbooks/recover.yml")
    for playbook in ROOT.glob("playbooks/*.yml"):
        assert [name for name in known if name in components(playbook)] == components(playbook), playbook.name
