from plugins.module_utils.host import cri


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def test_only_the_conditions_that_kubelet_reads_count(monkeypatch):
    true = b"\x10\x01"
    conditions = {b"RuntimeReady": true, b"NetworkReady": b"", b"ContainerdHasNoDeprecationWarnings": true}
    answer = field(1, b"".join(field(1, field(1, name) + status) for name, status in conditions.items()))
    monkeypatch.setattr(cri, "call", lambda *_arguments: answer)
    assert cri.true_conditions("unused") == {"RuntimeReady"}
