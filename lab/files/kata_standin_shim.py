"""A stand-in for Kata's shim: the node's own runc shim, so pods run in containers and not in virtual machines.

containerd sends a Kata handler options that the runc shim cannot read. So this sits between the two, loads the
config that the options name as Kata would, and passes the request on without them.
"""

from __future__ import annotations

import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
import tomllib
from contextlib import suppress
from pathlib import Path

RUNC_SHIM = "containerd-shim-runc-v2"
RELEASE = Path(__file__).resolve()
LOG = Path("/run/kata-standin.log")
PAYLOAD, OPTIONS = 3, 10  # field numbers in a ttrpc request and in CreateTaskRequest


def varint(data: bytes, position: int) -> tuple[int, int]:
    end = next(index for index in range(position, len(data)) if data[index] < 128) + 1
    return sum((byte & 127) << 7 * index for index, byte in enumerate(data[position:end])), end


def split(message: bytes, number: int) -> tuple[bytes, bytes]:
    """The value of one protobuf field, and the message without it."""
    position = 0
    while position < len(message):
        start = position
        key, position = varint(message, position)
        size, position = varint(message, position)
        if key & 7 == 2:
            position += size
            if key >> 3 == number:
                return message[position - size : position], message[:start] + message[position:]
    return b"", message


def without_options(request: bytes) -> bytes:
    payload, rest = split(request, PAYLOAD)
    options, payload = split(payload, OPTIONS)
    if match := re.search(rb"/opt/kata/[-\w/]+\.toml", options):
        config = Path(match[0].decode())
        files = [config, *sorted(config.resolve().parent.glob("config.d/*"))]
        loaded = {
            "shim": str(RELEASE),
            "config": str(config),
            "settings": [tomllib.loads(f.read_text()) for f in files],
        }
        with LOG.open("a") as log:
            print(json.dumps(loaded), file=log)
    size = len(payload)
    return rest + bytes([PAYLOAD << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + payload


def relay(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError, ValueError), source.makefile("rb") as stream:
        while len(head := stream.read(10)) == 10:
            body = stream.read(int.from_bytes(head[:4]))
            if b".Task\x12\x06Create" in body[:48]:
                body = without_options(body)
            sink.sendall(len(body).to_bytes(4) + head[4:] + body)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def serve(listener: socket.socket, upstream: str) -> None:
    while True:
        client, shim = listener.accept()[0], socket.socket(socket.AF_UNIX)
        try:
            shim.connect(upstream)
        except OSError:
            client.close()
            continue
        for ends in ((client, shim), (shim, client)):
            threading.Thread(target=relay, args=ends, daemon=True).start()


def start() -> None:
    started = subprocess.run([RUNC_SHIM, *sys.argv[1:]], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True)
    upstream = re.findall(r"unix://([^\"\s]+)", started.stdout.decode())[0]
    bundle = Path.cwd()
    address = f"{upstream}-{bundle.name[:12]}"
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(address)
    listener.listen()
    Path("address").write_text(f"unix://{address}")
    if os.fork():
        print(started.stdout.decode().replace(upstream, address), end="")
        return
    os.setsid()
    os.chdir("/")
    for descriptor in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    threading.Thread(target=serve, args=(listener, upstream), daemon=True).start()
    while bundle.exists():
        time.sleep(1)
    time.sleep(2)  # containerd says goodbye after it has deleted the bundle
    Path(address).unlink(missing_ok=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["--version"]:
        print("A stand-in for the Kata shim: containerd's runc shim")
    elif sys.argv[-1] != "start":
        os.execvp(RUNC_SHIM, [RUNC_SHIM, *sys.argv[1:]])
    elif any((folder / "BROKEN").exists() for folder in RELEASE.parents):
        sys.exit("this stand-in release is broken on purpose")
    else:
        start()
