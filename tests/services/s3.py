"""An S3 server, SeaweedFS, that keeps its objects and its address over a restart."""

import json
from contextlib import suppress

import fsspec

from tests.services.processes import LOOPBACK, free_ports, require

KEY, SECRET, BUCKET = "test", "test-secret", "faces"


class S3Server:
    def __init__(self, processes):
        require("weed")
        self._processes, folder = processes, processes.folder
        names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        endpoint = f"http://{LOOPBACK}:{ports['s3.port']}"
        identity = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        (folder / "objects").mkdir()
        self._settings = ports | {
            "dir": folder / "objects",
            "ip": LOOPBACK,
            "ip.bind": LOOPBACK,
            "master.peers": "none",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 100,
            "filer.localSocket": folder / "filer.sock",
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.localSocket": folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        self.storage_options = {"key": KEY, "secret": SECRET, "endpoint_url": endpoint}
        self.environment = {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    @property
    def filesystem(self):
        return fsspec.filesystem("s3", use_listings_cache=False, **self.storage_options)

    def start(self):
        flags = [f"-{name}={value}" for name, value in self._settings.items()]
        self._server = self._processes.start("weed", "server", *flags)
        self._processes.wait_for(self._takes_objects, self._server)

    def kill(self):
        self._server.destroy()

    def _takes_objects(self):
        with suppress(Exception):  # each stage of starting up has an error of its own
            self.filesystem.makedirs(BUCKET, exist_ok=True)
            self.filesystem.pipe_file(f"{BUCKET}/ready", b"ready")
            return True
        return False
