"""Input resources from files, for a preview of what applying them would do."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..api.documents import require_modest
from ..errors import Failure
from ..schema import Json, coerce, object_of, refuse_unknown
from .definitions import input_schema
from .dialects import INPUT_KINDS, Dialect

_LIST_OF_KIND = {kind: key for key, kind in INPUT_KINDS.items()}


def read(paths: Sequence[str], dialect: Dialect, warn: Callable[[str], None]) -> dict[str, dict[str, Json]]:
    """Specs by list and name. As with kubectl, a later manifest replaces an earlier one of the same name."""
    found: dict[str, dict[str, Json]] = {key: {} for key in INPUT_KINDS}
    for path in paths:
        manifests = list(_objects(_documents(path), path))
        if not manifests:
            raise Failure(f"The manifest {path} holds no object. Check the path, and what wrote the file.")
        for manifest in manifests:
            key = _LIST_OF_KIND.get(str(manifest.get("kind")), "")
            if key not in dialect.inputs:
                warn(f"{path}: the kind {manifest.get('kind')} is no network input, and is left out.")
                continue
            metadata = coerce(manifest.get("metadata"), object_of("name"), f"{path}: metadata")
            where = f"{path}: {manifest['kind']} {metadata['name']}"
            if manifest.get("apiVersion") != dialect.configs.api_version:
                raise Failure(f"{where} must have the apiVersion {dialect.configs.api_version} in this cluster.")
            schema = input_schema(dialect, key)
            spec = coerce(manifest.get("spec"), schema, f"{where}: spec")
            refuse_unknown(spec, schema, f"{where}: spec")
            found[key][str(metadata["name"])] = spec
    return found


def _documents(path: str) -> list[Any]:
    import yaml  # comes with the kubernetes package, which the client has loaded by now

    class Loader(yaml.SafeLoader):
        """kubectl takes 65000:10 as text, not as a number in base 60."""

        def whole_number(self, node: Any) -> Any:
            return node.value if ":" in node.value else self.construct_yaml_int(node)

    Loader.add_constructor("tag:yaml.org,2002:int", Loader.whole_number)
    try:
        content = Path(path).read_bytes()
        require_modest(content)
        return list(yaml.load_all(content, Loader))
    except (OSError, yaml.YAMLError) as error:
        raise Failure(f"Cannot read the manifest {path}: {error}") from None


def _objects(documents: list[Any], path: str) -> Iterator[Json]:
    for document in filter(None, documents):
        if not isinstance(document, dict):
            raise Failure(f"{path} holds something that is no Kubernetes object. Give a file that kubectl applies.")
        if isinstance(document.get("items"), list):
            yield from _objects(document["items"], path)
        else:
            yield document
