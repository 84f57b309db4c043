"""A test device plugin, not Akri's. It runs on a lab node and offers the kubelet devices that are only names.

Arguments: resource=count. Like Akri's agent, it registers once, and names a device <resource's name>-<index>.
"""

import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import grpc

FOLDER = "/var/lib/kubelet/device-plugins"


def field(number, value):
    """A protobuf string or message of less than 128 bytes."""
    value = value.encode() if isinstance(value, str) else value
    return bytes([number << 3 | 2, len(value)]) + value


def serve(resource, healthy, claim=lambda index: None):
    """`healthy` gives a truth for each device."""
    name = resource.partition("/")[2]
    socket = f"{name}-{int(time.time())}.sock"

    def list_and_watch(_request, context):
        told = None
        while context.is_active():
            if (now := healthy()) != told:
                states = ["Healthy" if usable else "Unhealthy" for usable in now]
                yield b"".join(field(1, field(1, f"{name}-{at}") + field(2, it)) for at, it in enumerate(states))
            told = now
            time.sleep(0.1)

    def allocate(request, _context):
        for index in re.findall(rf"{name}-(\d)", request.decode()):
            claim(int(index))
        return field(1, b"")

    methods = {
        "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda _request, _context: b""),
        "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
        "Allocate": grpc.unary_unary_rpc_method_handler(allocate),
    }
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", methods)])
    server.add_insecure_port(f"unix://{FOLDER}/{socket}")
    server.start()
    with grpc.insecure_channel(f"unix://{FOLDER}/kubelet.sock", [("grpc.default_authority", "localhost")]) as kubelet:
        request = field(1, "v1beta1") + field(2, socket) + field(3, resource)
        kubelet.unary_unary("/v1beta1.Registration/Register")(request)
    return server


if __name__ == "__main__":
    given = (argument.split("=") for argument in sys.argv[1:])
    servers = [serve(resource, lambda count=count: [True] * int(count)) for resource, count in given]
    servers[0].wait_for_termination()
