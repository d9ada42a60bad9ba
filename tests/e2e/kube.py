"""A real etcd and kube-apiserver on loopback, with muster's chart applied. The tests play the kubelets."""

import http.client
import json
import os
import secrets
import shutil
import ssl
import subprocess
import tempfile
import threading
from collections import Counter
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import PATIENCE, ROOT, Daemon, eventually, free_port

PROGRAMS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "muster/kubernetes/bin"
CHART = ROOT / "packaging/helm/muster"
GPU = "nvidia.com/gpu"
SPACES = ["default", "red", "blue"]
VOLCANO = "scheduling.volcano.sh/v1beta1"
COSCHEDULING = "scheduling.x-k8s.io/v1alpha1"
KAI = "scheduling.run.ai/v2alpha2"


class ApiServer:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="muster-kube-"))
        self.env = {"PATH": f"{PROGRAMS}:/usr/bin:/bin", "HOME": str(self.folder)}
        self.daemons = []
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.authority = self.folder / "certs/apiserver.crt"
        self.admin_token = secrets.token_hex(16)
        self.kubeconfig = self.write_kubeconfig(self.folder / "admin.conf", {"token": self.admin_token})
        self.env["KUBECONFIG"] = str(self.kubeconfig)

    def start(self):
        (self.folder / "tokens.csv").write_text(f"{self.admin_token},admin,admin,system:masters\n")
        self.run("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", "accounts.key")
        self.make_certificate("clients", "/CN=clients")
        etcd = f"http://127.0.0.1:{free_port()}"
        flags = {
            "data-dir": self.folder / "etcd",
            "listen-peer-urls": f"http://127.0.0.1:{free_port()}",
            "listen-client-urls": etcd,
            "advertise-client-urls": etcd,
        }
        self.daemon("etcd", flags)
        flags = {
            "etcd-servers": etcd,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self.port,
            "endpoint-reconciler-type": "none",
            "cert-dir": self.folder / "certs",
            "token-auth-file": self.folder / "tokens.csv",
            "client-ca-file": self.folder / "clients.crt",
            "authorization-mode": "RBAC",
            "service-account-issuer": self.url,
            "service-account-key-file": self.folder / "accounts.key",
            "service-account-signing-key-file": self.folder / "accounts.key",
            "service-cluster-ip-range": "10.96.0.0/24",
            # These wait for controllers that don't run.
            "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
        }
        self.server = self.daemon("kube-apiserver", flags)
        self.await_ready()
        for space in ["muster", *SPACES[1:]]:
            self.call(
                "POST", "/api/v1/namespaces", {"metadata": {"name": space, "labels": {"colour": space}}}
            )
        self.install()
        self.token = self.run("kubectl", "create", "token", "muster", "-n", "muster", "--duration=6h").strip()

    def stop(self):
        for daemon in reversed(self.daemons):
            daemon.kill()
        shutil.rmtree(self.folder)

    def daemon(self, program, flags):
        return Daemon(self, program, [program, *(f"--{name}={value}" for name, value in flags.items())])

    def start_controllers(self, *names):
        flags = {"kubeconfig": self.kubeconfig, "leader-elect": "false", "secure-port": 0}
        return self.daemon("kube-controller-manager", flags | {"controllers": ",".join(names)})

    def await_ready(self):
        def is_ready():
            with suppress(OSError):
                return all(
                    self.ask("GET", path)[0] == 200 for path in ("/readyz", "/api/v1/namespaces/default")
                )

        eventually(is_ready, "the API server")

    def run(self, *command, input=None):
        done = subprocess.run(
            command, env=self.env, cwd=self.folder, input=input, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, **values):
        command = ["helm", "template", "muster", CHART, "-n", "muster", "-f", "-"]
        return self.run("kubectl", "apply", "-f", "-", input=self.run(*command, input=json.dumps(values)))

    def make_certificate(self, name, subject, *signed):
        key = [
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:prime256v1",
            "-nodes",
            "-keyout",
            f"{name}.key",
        ]
        self.run("openssl", "req", "-x509", *key, "-subj", subject, "-out", f"{name}.crt", *signed)
        return self.folder / f"{name}.crt", self.folder / f"{name}.key"

    def write_kubeconfig(self, path, user, **cluster):
        cluster = {"server": self.url, "certificate-authority": str(self.authority)} | cluster
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        path.write_text(json.dumps(config))
        return path

    def connect(self):
        context = ssl.create_default_context(cafile=self.authority)
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=2 * PATIENCE, context=context)

    def ask(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.admin_token}", "Content-Type": kind}
        with closing(self.connect()) as connection:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read()

    def call(self, method, path, body=None):
        status, answer = self.ask(method, path, body)
        assert status < 300, answer
        return json.loads(answer)

    def define_pod_groups(self, version):
        group, name = version.split("/")
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": "podgroups", "kind": "PodGroup"},
            "versions": [{"name": name, "served": True, "storage": True, "schema": schema}],
        }
        metadata = {"name": f"podgroups.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}}
        self.ask(
            "POST",
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            {"metadata": metadata, "spec": spec},
        )
        eventually(lambda: self.ask("GET", f"/apis/{version}/podgroups")[0] == 200)

    def clear(self):
        kinds = [("api/v1", kind) for kind in ("pods", "events", "persistentvolumeclaims")]
        kinds += [("apis/policy/v1", "poddisruptionbudgets"), ("apis/batch/v1", "jobs")]
        kinds += [(f"apis/{version}", "podgroups") for version in (VOLCANO, COSCHEDULING, KAI)]
        paths = [f"/{group}/namespaces/{space}/{kind}" for space in SPACES for group, kind in kinds]
        for path in [
            *paths,
            "/api/v1/nodes",
            "/api/v1/persistentvolumes",
            "/apis/storage.k8s.io/v1/storageclasses",
        ]:
            self.ask("DELETE", path, {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})
        for pod in self.call("GET", "/api/v1/pods")["items"]:
            where = pod["metadata"]
            self.ask(
                "PATCH", path_of(f"{where['namespace']}/{where['name']}"), {"metadata": {"finalizers": None}}
            )


def path_of(pod, kind="pods"):
    """For NAME in the default namespace, or NAMESPACE/NAME."""
    space, _, name = pod.rpartition("/")
    return f"/api/v1/namespaces/{space or 'default'}/{kind}/{name}"


def amount(text):
    for suffix, size in {"m": 0.001, "Mi": 1 << 20, "Gi": 1 << 30}.items():
        if text.endswith(suffix):
            return int(text.removesuffix(suffix)) * size
    return int(text)


class Cluster:
    """One test's nodes and pods, and the muster that schedules them as the chart's service account."""

    def __init__(self, api, site):
        self.api = api
        self.site = site
        self.proxy = None

    def start(self, config=None, user=None, flags=(), name="server", **cluster):
        site = self.site
        kubeconfig = self.api.write_kubeconfig(
            site.folder / "kubeconfig", user or {"token": self.api.token}, **cluster
        )
        site.config.write_text(json.dumps(config or {}))
        command = [site.binary, "server", "--state", site.folder / name, "--listen", "127.0.0.1:0"]
        return Daemon(
            site, name, [*command, "--kubeconfig", kubeconfig, *(flags or ["--config", site.config])]
        )

    def serve(self, config=None, **options):
        self.site.server = self.start(config, **options)
        self.await_following()
        return self.site

    def serve_through_proxy(self, config=None):
        self.proxy = Proxy(self.api)
        return self.serve(config, server=self.proxy.url)

    def status(self):
        answer = self.site.run("status", "--json", check=False)
        return (
            json.loads(answer.stdout)["kubernetes"] if answer.returncode == 0 else {"trouble": answer.stderr}
        )

    def await_following(self):
        eventually(lambda: self.status()["trouble"] == "", "muster to follow Kubernetes")

    def node(self, name, gpus=8, labels=None, has=None, **spec):
        size = {"cpu": "64", "memory": "512Gi", "pods": "110", GPU: str(gpus)} | (has or {})
        own = {"kubernetes.io/hostname": name, "nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}
        status = {"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]}
        metadata = {"name": name, "labels": own | (labels or {})}
        self.api.call("POST", "/api/v1/nodes", {"metadata": metadata, "spec": spec, "status": status})

    def nodes(self, count, **options):
        for number in range(1, count + 1):
            self.node(f"n{number}", **options)

    def set_ready(self, name, status):
        conditions = [{"type": "Ready", "status": status}]
        self.api.call("PATCH", f"/api/v1/nodes/{name}/status", {"status": {"conditions": conditions}})

    def pod(self, pod, gpus=1, labels=None, notes=None, needs=None, ports=(), **spec):
        """`notes` are its annotations. One without a slash is muster's."""
        size = {"cpu": "1", "memory": "1Gi"} | ({GPU: str(gpus)} if gpus else {}) | (needs or {})
        container = {"name": "main", "image": "none", "resources": {"limits": size}, "ports": list(ports)}
        is_foreign = ("pod-group-name", "gpu-fraction")
        annotations = {
            key if "/" in key or key in is_foreign else f"muster/{key}": str(value)
            for key, value in (notes or {}).items()
        }
        where, name = path_of(pod).rsplit("/", 1)
        metadata = {"name": name, "labels": labels or {}, "annotations": annotations}
        spec = {"schedulerName": "muster", "containers": [container]} | spec
        self.api.call("POST", where, {"metadata": metadata, "spec": spec})
        return pod

    def gang(self, name, size, notes=None, make=None, **options):
        """Makes that many of its pods, or all."""
        notes = {"gang": name.rpartition("/")[2], "gang-size": size} | (notes or {})
        return [self.pod(f"{name}-{rank}", notes=notes, **options) for rank in range(make or size)]

    def pod_group(self, version, name, **spec):
        group = {"apiVersion": version, "kind": "PodGroup", "metadata": {"name": name}, "spec": spec}
        self.api.call("POST", f"/apis/{version}/namespaces/default/podgroups", group)

    def get(self, pod):
        status, answer = self.api.ask("GET", path_of(pod))
        return json.loads(answer) if status == 200 else None

    def node_of(self, pod):
        return self.get(pod)["spec"].get("nodeName")

    def bound(self, *pods):
        """Waits for them, and returns their nodes."""
        return [eventually(lambda pod=pod: self.node_of(pod), f"{pod} to be bound") for pod in pods]

    def condition(self, pod):
        conditions = self.get(pod)["status"].get("conditions", [])
        return next((each for each in conditions if each["type"] == "PodScheduled"), {})

    def waits(self, pod, words):
        def condition():
            found = self.condition(pod)
            assert found.get("status") != "True", f"{pod} was bound to {self.node_of(pod)}"
            return found if words in found.get("message", "") else None

        return eventually(condition, f"{pod} to say '{words}'")

    def events(self, pod):
        where, name = path_of(pod, "events").rsplit("/", 1)
        found = self.api.call("GET", f"{where}?fieldSelector=involvedObject.name%3D{name}")["items"]
        return "\n".join(f"{event['reason']}: {event['message']}" for event in found)

    def job_of(self, pod):
        return int(self.get(pod)["metadata"]["annotations"]["muster/job"])

    def is_evicted(self, pod):
        return "deletionTimestamp" in self.get(pod)["metadata"]

    def evicted(self, *pods):
        eventually(lambda: all(map(self.is_evicted, pods)), f"{pods} to be evicted")

    def set_status(self, pod, status):
        self.check_capacity()
        self.api.call("PATCH", f"{path_of(pod)}/status", {"status": status})

    def run(self, *pods):
        self.bound(*pods)
        for pod in pods:
            self.set_status(pod, {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})

    def finish(self, *pods, code=0):
        ended = {"name": "main", "image": "none", "ready": False, "state": {"terminated": {"exitCode": code}}}
        for pod in pods:
            self.set_status(pod, {"phase": "Failed" if code else "Succeeded", "containerStatuses": [ended]})

    def remove(self, *pods):
        self.check_capacity()
        for pod in pods:
            self.api.call("DELETE", path_of(pod), {"gracePeriodSeconds": 0})

    def check_capacity(self):
        """Room comes free only by a test's own hand, so looking before each such step misses nothing."""
        used = Counter()
        for pod in self.api.call("GET", "/api/v1/pods")["items"]:
            node = pod["spec"].get("nodeName")
            if node and pod["status"]["phase"] not in ("Succeeded", "Failed"):
                used[node, "pods"] += 1
                for container in pod["spec"]["containers"]:
                    for name, text in container["resources"].get("requests", {}).items():
                        used[node, name] += amount(text)
        for node in self.api.call("GET", "/api/v1/nodes")["items"]:
            for name, has in node["status"].get("allocatable", {}).items():
                assert used[node["metadata"]["name"], name] <= amount(has), (name, node["metadata"]["name"])

    def gpus_used(self, queue="default"):
        return next(each for each in self.site.json("queues") if each["name"] == queue)["used"]["gpus"]


class Proxy(ThreadingHTTPServer):
    """Passes requests on, unless `meddle(method, path)` gives a status and a body, or False to hang up."""

    def __init__(self, api):
        super().__init__(("127.0.0.1", 0), Relay)
        self.api = api
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.meddle = lambda method, path: None
        self.loses_answer = lambda path: False
        self.seen = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        """Either side may be killed at any time."""

    def bindings(self):
        """The pods for which the API server has accepted one."""
        return [
            path.split("/")[-2] for path, status in self.seen if path.endswith("/binding") and status == 201
        ]


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        meddled = self.server.meddle(self.command, self.path)
        if meddled is not None:
            if meddled:
                self.answer(meddled[0], {"Retry-After": "1"})
                self.wfile.write(json.dumps(meddled[1]).encode() + b"\n")
            return
        with closing(self.server.api.connect()) as connection:
            connection.request(self.command, self.path, body, dict(self.headers))
            response = connection.getresponse()
            self.server.seen.append((self.path, response.status))
            if self.server.loses_answer(self.path):
                return
            self.answer(response.status, {})
            while data := response.read1():
                self.wfile.write(data)

    do_GET = do_POST = do_PATCH = relay

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
