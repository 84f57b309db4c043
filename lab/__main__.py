"""python -m lab: a real Kubernetes cluster on this machine."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from dataclasses import asdict

from . import cache, host, image, lifecycle, vm
from .cluster import Lab
from .layout import MAX_WORKERS, Settings
from .process import LabError, python_module


def parse() -> argparse.Namespace:
    shape = argparse.ArgumentParser(add_help=False)
    shape.add_argument("--nodes", type=int, metavar="N", help=f"number of workers (default: {Settings.nodes})")
    shape.add_argument(
        "--debian", type=int, choices=image.SUITES, help=f"the nodes' release (default: {Settings.debian})"
    )
    shape.add_argument("--control-planes", type=int, choices=(1, 3), help="have kubeadm make so many such nodes")
    shape.add_argument("--grace", type=int, metavar="SECONDS", help="keep a silent Node Ready for so long")
    version = argparse.ArgumentParser(add_help=False)
    version.add_argument("--kubernetes", metavar="VERSION", help=f"such as 1.33.4 (default: {cache.kubernetes()})")
    parser = argparse.ArgumentParser(prog="python -m lab", description="A real Kubernetes cluster on this machine.")
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("up", parents=[shape, version], help="start the lab and leave it running")
    actions.add_parser("down", help="stop the lab and remove its state")
    actions.add_parser("shell", help="open a shell in the running lab")
    actions.add_parser("reset", help="make nodes pristine again").add_argument("node", nargs="+")
    actions.add_parser("add-spare", help="boot hosts that are ready to join").add_argument("node", nargs="+")
    actions.add_parser("remove", help="remove machines, and their Nodes").add_argument("node", nargs="+")
    run = actions.add_parser(
        "run", parents=[shape, version], help="run a command in the running lab, or in one started for it"
    )
    run.add_argument("command", nargs="+", metavar="-- COMMAND")
    prepare = actions.add_parser(
        "prepare", parents=[version], help="only download and build, which the other commands do as needed"
    )
    prepare.add_argument("--debian", type=int, choices=image.SUITES, default=Settings.debian)
    prepare.add_argument("--vm", action="store_true", help="also what virtual machines need")
    return parser.parse_args()


def wanted_settings(args: argparse.Namespace) -> Settings:
    given = {name: value for name in asdict(Settings()) if (value := getattr(args, name)) is not None}
    if not 1 <= given.get("nodes", 1) <= MAX_WORKERS:
        raise LabError(f"--nodes takes 1 to {MAX_WORKERS}.")
    if lifecycle.is_up():
        current = Settings.load()
        if any(getattr(current, name) != value for name, value in given.items()):
            raise LabError(
                f"A lab with {current.nodes} workers and {current.control_planes} control-plane nodes of Debian "
                f"{current.debian} and Kubernetes {current.kubernetes} is up. Leave out the options to use it, "
                "or stop it with: python -m lab down"
            )
    return Settings(**given)


def main() -> int:
    args = parse()
    host.check()
    os.umask(0o022)
    if getattr(args, "kubernetes", None):
        os.environ[cache.VERSION_VARIABLE] = args.kubernetes
    inside = "NODESMITH_LAB" in os.environ
    match args.action:
        case "up":
            settings = wanted_settings(args)
            if not lifecycle.is_up():
                with lifecycle.started(settings, keep=True):
                    pass
            print("The lab is up. Enter it with: python -m lab shell")
        case "down":
            if inside:
                raise LabError("Leave the lab's shell first.")
            lifecycle.stop()
        case "shell":
            return lifecycle.enter([os.environ.get("SHELL", "/bin/bash")])
        case "reset" | "add-spare" | "remove" if not inside:
            return lifecycle.enter([*python_module("__main__"), args.action, "--", *args.node])
        case "reset":
            Lab.attach().reset(*args.node)
        case "add-spare":
            for name in args.node:
                Lab.attach().add_spare(name)
        case "remove":
            for name in args.node:
                Lab.attach().remove(name)
        case "prepare":
            lifecycle.prepare(args.debian)
            if args.vm:
                vm.prepare(args.debian)
        case "run":
            settings = wanted_settings(args)
            if lifecycle.is_up():
                return lifecycle.enter(args.command)
            with lifecycle.started(settings):
                return lifecycle.enter(args.command)
    return 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(f"lab: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
