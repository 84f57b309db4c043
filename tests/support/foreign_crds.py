"""Another project's CRDs for a test: upstream's where ../shared/crds has them, and small ones written here."""

from contextlib import contextmanager

import yaml

from plugins.module_utils.api import crds
from plugins.module_utils.api.resources import CRDS, name_of
from tests.support.commands import ROOT

TEXT = {"type": "string"}


def fields(**properties):
    return {"type": "object", "properties": properties}


def many(items):
    return {"type": "array", "items": items}


class ForeignCrds:
    def __init__(self, folder, own):
        files = sorted((ROOT.parent / "shared/crds" / folder).glob("*.yaml"))
        self._files, self._own = files, own
        self.sources = ["own", "upstream"] if files else ["own"]

    @contextmanager
    def installed(self, client, source=None):
        """By default upstream's, if they are there."""
        files = self._files if (source or self.sources[-1]) == "upstream" else []
        documents = (document for file in files for document in yaml.safe_load_all(file.read_text()))
        upstream = {name_of(document): document for document in documents if document}
        for resource, own in self._own.items():
            client.create(CRDS, upstream.get(resource.full_name, own))
        assert client.wait_for(lambda: all(crds.is_served(client, resource) for resource in self._own), 30)
        try:
            yield
        finally:
            for resource in self._own:
                client.delete(CRDS, resource.full_name)
            assert client.wait_for(lambda: not any(client.find(CRDS, it.full_name) for it in self._own), 30)
            assert client.wait_for(lambda: not any(crds.is_served(client, it) for it in self._own), 30)
