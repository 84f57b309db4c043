"""An apt repository in which a test publishes packages while nodes use it."""

import functools
import http.server
import threading

from lab.process import run


class Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        del self.headers["If-Modified-Since"]  # it counts in whole seconds
        return super().send_head()

    def log_message(self, *_arguments):
        pass


class Repository:
    SUITES = ("updates", "security")

    def __init__(self, lab, folder):
        self.lab, self.folder = lab, folder
        handler = functools.partial(Handler, directory=folder)
        self._server = http.server.ThreadingHTTPServer((lab.control_address, 0), handler)
        self.url = f"http://{lab.control_address}:{self._server.server_port}"
        for suite in self.SUITES:
            (folder / suite).mkdir(parents=True)
            self._index(suite)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_details):
        self._server.shutdown()
        self._server.server_close()

    def subscribe(self, node, *installed, file="sources.list"):
        """With the usual file, it becomes the node's only repository."""
        lines = "".join(f"deb [trusted=yes] {self.url}/{suite} ./\n" for suite in self.SUITES)
        install = f"apt-get update && apt-get install --yes {' '.join(installed)} && apt-get clean"
        self.lab.exec(node, f"printf '{lines}' > /etc/apt/{file} && {install}")

    def publish(self, name, version, files=None, suite="updates", depends=""):
        source = self.folder / f"source-{name}-{version}"
        control = f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: lab <lab@lab.invalid>\n"
        control += f"Depends: {depends}\n" * bool(depends) + "Description: For a test\n"
        configs = "".join(f"/{path}\n" for path in files or () if path.startswith("etc/"))
        for path, content in {"DEBIAN/control": control, "DEBIAN/conffiles": configs, **(files or {})}.items():
            (source / path).parent.mkdir(parents=True, exist_ok=True)
            (source / path).write_bytes(content.encode() if isinstance(content, str) else content)
            (source / path).chmod(0o755 if path.startswith("DEBIAN/p") else 0o644)
        run(
            "dpkg-deb", "--root-owner-group", "-Znone", "--build", source, self.folder / suite / f"{name}_{version}.deb"
        )
        self._index(suite)

    def withdraw(self, name, version, suite="updates"):
        (self.folder / suite / f"{name}_{version}.deb").unlink()
        self._index(suite)

    def _index(self, suite):
        (self.folder / suite / "Release").unlink(missing_ok=True)
        for index in ("Packages", "Release"):
            text = run("env", f"--chdir={self.folder / suite}", "apt-ftparchive", index.lower(), ".")
            (self.folder / suite / index).write_text(text)
