"""What the control host adds to the record of a host, and how the host's answers reach the report."""

from __future__ import annotations

from typing import NamedTuple

from ....module_utils.api.errors import Forbidden
from ....module_utils.cluster import host_paths
from ....module_utils.schema import Json
from ...api_action import guarded_client
from ..plan.run import Run
from .folder import RunFolder

POD_PATHS, NOTES = "pod paths", "notes"


class Notes(NamedTuple):
    host: str
    sentences: list[str]
    is_whole: bool  # nothing that the change has altered is left


def scope(folder: RunFolder, host: str) -> Json:
    """The arguments of a host's `stage` and `activate`. The first host to ask reads the cluster for all."""
    with folder.turn(POD_PATHS):
        if (found := folder.get(POD_PATHS)) is None:
            run = folder.load()
            client = guarded_client({}, run.cluster)
            paths: set[str] = set()
            for read in (host_paths.of_pods, host_paths.of_volumes):
                try:
                    paths.update(read(client))
                except Forbidden as refusal:
                    tell(folder, host, {"notes": [f"Not every host path that pods write to is known. {refusal}"]})
            found = {"paths": list(run.settings.undo_paths), "pod_paths": sorted(paths)}
            folder.put(POD_PATHS, found)
    return found


def tell(folder: RunFolder, host: str, answer: Json) -> None:
    """`answer` is that of a host's step."""
    if sentences := answer.get("notes"):
        earlier = folder.get(NOTES, host) or Notes(host, [], True)
        is_whole = earlier.is_whole and answer.get("is_whole", True)
        folder.put(NOTES, Notes(host, [*earlier.sentences, *sentences], is_whole), host)


def take_notes(folder: RunFolder, run: Run) -> None:
    if by_host := {notes.host: notes for notes in folder.take_all(NOTES)}:
        for node in (node for node in run.nodes.values() if node.host in by_host):
            run.note(node, by_host[node.host].sentences, is_whole=by_host[node.host].is_whole)
