"""What real etcd members need to form a cluster, with a client's credential where kubeadm puts it."""

from lab.pki import Authority
from plugins.module_utils.host.etcd import CREDENTIALS

FOLDER, *NAMES = CREDENTIALS[0]


def write_credentials(roots, addresses):
    authority = Authority()
    contents = authority.certificate, *authority.issue("etcd", addresses=["127.0.0.1", *addresses])
    for root in roots:
        (root / FOLDER[1:]).mkdir(parents=True)
        for name, content in zip(NAMES, contents, strict=True):
            (root / FOLDER[1:] / name).write_text(content)


def arguments(name, peers, client_url, data, root=""):
    """`peers` has each member's URL for the others."""
    authority, certificate, key = (f"{root}{FOLDER}/{file}" for file in NAMES)
    return [
        f"--name={name}",
        f"--data-dir={data}",
        f"--initial-cluster={','.join(f'{member}={url}' for member, url in peers.items())}",
        *(f"--{flag}-peer-urls={peers[name]}" for flag in ("listen", "initial-advertise")),
        f"--advertise-client-urls={client_url}",
        f"--listen-client-urls=https://{'127.0.0.1' if root else '0.0.0.0'}:{client_url.rpartition(':')[2]}",
        *(f"--trusted-ca-file={authority}", f"--cert-file={certificate}", f"--key-file={key}", "--client-cert-auth"),
        "--unsafe-no-fsync",
    ]
