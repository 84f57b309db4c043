"""A test device plugin, not Akri's. It runs on a lab node and offers the kubelet devices that are only names.

Arguments: resource=count. Like Akri's agent, it registers once, and names a device <resource's name>-<index>.
"""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc

FOLDER = "/var/lib/kubelet/device-plugins"


def field(number, value):
    """A protobuf string or message of less than 128 bytes."""
    value = value.encode() if isinstance(value, str) else value
    return bytes([number << 3 | 2, len(value)]) + value


def serve(resource, count):
    name = resource.partition("/")[2]

    def list_and_watch(_request, _context):
        yield b"".join(field(1, field(1, f"{name}-{index}") + field(2, "Healthy")) for index in range(count))
        threading.Event().wait()

    methods = {
        "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda _request, _context: b""),
        "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
        "Allocate": grpc.unary_unary_rpc_method_handler(lambda _request, _context: field(1, b"")),
    }
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", methods)])
    server.add_insecure_port(f"unix://{FOLDER}/{name}.sock")
    server.start()
    with grpc.insecure_channel(f"unix://{FOLDER}/kubelet.sock", [("grpc.default_authority", "localhost")]) as kubelet:
        request = field(1, "v1beta1") + field(2, f"{name}.sock") + field(3, resource)
        kubelet.unary_unary("/v1beta1.Registration/Register")(request)
    return server


if __name__ == "__main__":
    servers = [serve(resource, int(count)) for resource, count in (given.split("=") for given in sys.argv[1:])]
    servers[0].wait_for_termination()
