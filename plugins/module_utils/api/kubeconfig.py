"""Select a cluster and a user by kubectl's rules.

The kubernetes package merges files differently: there the last file's current-context wins, which is another cluster.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import Failure, listing
from ..schema import Json
from .connection import Connection
from .documents import require_modest

with suppress(ImportError):  # it comes with the kubernetes package, whose absence the session reports
    import yaml

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass
class Document:
    path: Path | None
    content: Json

    def save(self) -> None:
        """In one step: a kill must not cut the user's file short."""
        if self.path:
            path = self.path.resolve()
            with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, prefix=".", delete=False) as draft:
                yaml.safe_dump(self.content, draft)
                draft.flush()
                os.fsync(draft.fileno())
            shutil.copymode(path, draft.name)
            os.replace(draft.name, path)


@dataclass
class Selection:
    """A kubeconfig's `cluster` and `user` entries, with absolute paths."""

    cluster: Json
    user: Json = field(repr=False)
    user_document: Document | None = field(default=None, repr=False)


def select(connection: Connection) -> Selection:
    has_credential = connection.api_key or connection.client_cert
    if connection.host and has_credential and not (connection.kubeconfig or connection.context):
        selection = Selection({}, {})
    else:
        selection = _from_documents(connection)
    _override(selection, connection)
    return selection


def _from_documents(connection: Connection) -> Selection:
    documents = _load(connection.kubeconfig)
    if not documents:
        return _without_kubeconfig(connection)
    where = "kubeconfig " + ", ".join(str(document.path or "(inline)") for document in documents)
    current = (document.content.get("current-context") for document in documents)
    name = connection.context or next(filter(None, current), None)
    if not name:
        raise Failure(f"The {where} has no current-context. Set the context option or K8S_AUTH_CONTEXT.")
    context = _entry(documents, "context", name, where)[0]
    cluster = _entry(documents, "cluster", context.get("cluster"), where)[0]
    if not (cluster.get("server") or connection.host):
        raise Failure(f"The cluster {context['cluster']!r} in the {where} has no server. Add its URL.")
    if not isinstance(cluster.get("insecure-skip-tls-verify", False), bool):
        raise Failure(f"In the {where}, insecure-skip-tls-verify must be true or false. Take off the quotes.")
    if not context.get("user"):
        return Selection(cluster, {})
    return Selection(cluster, *_entry(documents, "user", context["user"], where))


def _without_kubeconfig(connection: Connection) -> Selection:
    if connection.host:
        return Selection({}, {})
    address, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    if address and not connection.context and (SERVICE_ACCOUNT / "token").exists():
        server = f"https://[{address}]:{port}" if ":" in address else f"https://{address}:{port}"
        cluster = {"server": server, "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt")}
        return Selection(cluster, {"tokenFile": str(SERVICE_ACCOUNT / "token")})
    raise Failure(
        f"No cluster is configured: there is no kubeconfig at {os.environ.get('KUBECONFIG') or '~/.kube/config'}. "
        "Set KUBECONFIG, the kubeconfig option, or K8S_AUTH_HOST and K8S_AUTH_API_KEY."
    )


def _load(kubeconfig: Any) -> list[Document]:
    if isinstance(kubeconfig, dict):
        return [Document(None, kubeconfig)]
    if kubeconfig and (not isinstance(kubeconfig, str) or "\n" in kubeconfig):
        raise Failure("kubeconfig must be a path or a mapping. Pass a file's text through the from_yaml filter.")
    paths = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    files = [Path(path).expanduser().absolute() for path in paths.split(os.pathsep) if path]
    documents = [_read(file) for file in files if file.exists()]
    if kubeconfig and not documents:
        raise Failure(f"The kubeconfig {kubeconfig} does not exist. Correct the path.")
    return documents


def _read(path: Path) -> Document:
    try:
        written = path.read_bytes()
        require_modest(written)
        content = next(yaml.safe_load_all(written), None) or {}
    except OSError as error:
        raise Failure(f"The kubeconfig {path} cannot be read: {error.strerror}.") from None
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise Failure(f"The kubeconfig {path} is not valid YAML{place}. Check it with kubectl config view.") from None
    if not isinstance(content, dict):
        raise Failure(f"The file {path} is not a kubeconfig: it holds no mapping of clusters, users and contexts.")
    return Document(path, content)


def _entry(documents: list[Document], kind: str, name: Any, where: str) -> tuple[Json, Document]:
    known = []
    for document in documents:
        for item in document.content.get(f"{kind}s") or []:
            if not isinstance(item, dict):
                raise Failure(f"In the {where}, {kind}s must be a list of entries with a name and a {kind}.")
            if str(item.get("name")) == str(name):
                return _anchored(item.get(kind) or {}, document), document
            known.append(str(item.get("name")))
    raise Failure(f"The {where} has no {kind} {name!r}. It has: {listing(known) or 'none'}.")


def _anchored(entry: Json, document: Document) -> Json:
    folder = document.path.parent if document.path else Path.cwd()
    entry = {key: value for key, value in entry.items() if value not in (None, "")}
    entry.update({key: str(folder / entry[key]) for key in PATH_FIELDS if key in entry})
    if os.sep in entry.get("exec", {}).get("command", ""):
        entry["exec"] = {**entry["exec"], "command": str(folder / entry["exec"]["command"])}
    return entry


def _override(selection: Selection, connection: Connection) -> None:
    cluster = selection.cluster
    server = connection.host or cluster["server"]
    cluster["server"] = (server if "://" in server else f"https://{server}").rstrip("/")
    if connection.ca_cert:
        cluster.pop("certificate-authority-data", None)
        cluster["certificate-authority"] = os.path.abspath(connection.ca_cert)
    if connection.validate_certs is not None:
        cluster["insecure-skip-tls-verify"] = not connection.validate_certs
    if connection.proxy:
        cluster["proxy-url"] = connection.proxy
    if connection.api_key or connection.client_cert:
        # Beside the kubeconfig's client certificate, the server would ignore the token.
        selection.user = {}
    if connection.api_key:
        selection.user["token"] = connection.api_key
    if connection.client_cert:
        selection.user["client-certificate"] = os.path.abspath(connection.client_cert)
        selection.user["client-key"] = os.path.abspath(connection.client_key or connection.client_cert)
