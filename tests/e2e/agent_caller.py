"""Runs on a node: ADDRESS METHOD FILE sends the file's bytes as one gRPC message. It shares no code with the agent."""

import json
import sys
import time
from pathlib import Path

import grpc

address, method, file = sys.argv[1:]
with grpc.insecure_channel(address, [("grpc.default_authority", "localhost")]) as channel:
    start = time.monotonic()
    try:
        answer = {"code": "OK", "text": channel.unary_unary(method)(Path(file).read_bytes(), timeout=400).decode()}
    except grpc.RpcError as error:
        answer = {"code": error.code().name, "text": error.details()}
json.dump({**answer, "seconds": time.monotonic() - start}, sys.stdout)
