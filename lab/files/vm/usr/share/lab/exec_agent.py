"""Runs inside a virtual machine: a JSON line in, a shell command, a JSON line out."""

from __future__ import annotations

import glob
import json
import subprocess
import time


def main() -> None:
    (device,) = glob.glob("/dev/vport*")
    with open(device, "r+b", buffering=0) as port:
        while True:
            line = port.readline()
            if not line.endswith(b"\n"):  # nobody is connected
                time.sleep(0.2)
                continue
            request = json.loads(line)
            done = subprocess.run(
                request["command"], shell=True, input="", capture_output=True, errors="replace", check=False
            )
            reply = {"id": request["id"], "code": done.returncode, "stdout": done.stdout, "stderr": done.stderr}
            unsent = f"\n{json.dumps(reply)}\n".encode()
            while unsent:
                unsent = unsent[port.write(unsent) :]


if __name__ == "__main__":
    main()
