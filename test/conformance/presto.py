"""One Presto node with the Delta connector. It is started inside a network namespace, so its port is always free."""

import json
import os
import pathlib
import subprocess
import tempfile
import time
import urllib.request

from python_rows import serve

HOME = pathlib.Path(os.environ["PRESTO_ENV"])
SERVER = HOME / "opt/presto-server"
URL = "http://127.0.0.1:8080"
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url, body=None):
    with direct.open(urllib.request.Request(url, body, {"X-Presto-User": "millrace"})) as reply:
        return json.load(reply)


def query(sql):
    page, rows, names = fetch(f"{URL}/v1/statement", sql.encode()), [], []
    while True:
        if "error" in page:
            raise RuntimeError(page["error"]["message"])
        names = [column["name"] for column in page.get("columns", [])] or names
        rows += page.get("data", [])
        if "nextUri" not in page:
            return [dict(zip(names, row)) for row in rows]
        page = fetch(page["nextUri"])


def start(folder):
    for name in ("etc/catalog", "plugin", "metastore/default"):
        (folder / name).mkdir(parents=True)
    (folder / "plugin/delta").symlink_to(SERVER / "plugin/delta")
    (folder / "etc/catalog/delta.properties").write_text(
        f"connector.name=delta\nhive.metastore=file\nhive.metastore.catalog.dir=file://{folder}/metastore\n"
        # With this on, selecting a struct's field fails in Presto 0.284, whoever wrote the table.
        "delta.parquet-dereference-pushdown-enabled=false\n"
    )
    (folder / "metastore/default/.prestoSchema").write_text('{"ownerName": "test", "ownerType": "USER", "parameters": {}}')
    (folder / "etc/config.properties").write_text(
        "coordinator=true\nnode-scheduler.include-coordinator=true\ndiscovery-server.enabled=true\n"
        f"discovery.uri={URL}\nhttp-server.http.port=8080\nnode.internal-address=127.0.0.1\n"
        f"node.environment=test\nplugin.dir={folder}/plugin\n"
    )
    (folder / "hosts").write_text(f"127.0.0.1 localhost {os.uname().nodename}\n")
    subprocess.run(["mount", "--bind", folder / "hosts", "/etc/hosts"], check=True)
    java = [HOME / "bin/java", "-Xmx1G", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", "-Duser.timezone=UTC"]
    main = ["-Dconfig=etc/config.properties", "-cp", f"{SERVER}/lib/*", "com.facebook.presto.server.PrestoServer"]
    log = folder / "server.log"
    server = subprocess.Popen(java + main, cwd=folder, stdin=subprocess.DEVNULL, stdout=log.open("w"), stderr=subprocess.STDOUT)
    while server.poll() is None:
        try:
            query("select * from system.runtime.nodes")
            return server
        except (OSError, RuntimeError):
            time.sleep(0.5)
    raise RuntimeError(log.read_text()[-3000:])


with tempfile.TemporaryDirectory() as temporary:
    presto = start(pathlib.Path(temporary))
    serve(query)
    presto.kill()
    presto.wait()
