"""A Kubernetes control plane with the Dask operator. It has no nodes, so its pods stay pending."""

import json
import secrets
from contextlib import contextmanager
from importlib.metadata import distribution

from tests.services.processes import LOOPBACK, Processes, free_ports, require

DEFINITIONS = "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds"


@contextmanager
def control_plane(folder):
    """Give the `Processes` whose kubectl reaches it."""
    require("etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "kopf", "openssl")
    environment = {"KUBECONFIG": str(folder / "config"), "KUBECACHEDIR": str(folder / "cache")}
    with Processes(folder, **environment) as processes:
        _start_api_server(processes)
        definitions = distribution("dask-kubernetes").locate_file(DEFINITIONS)
        processes.call("kubectl", "create", f"--filename={definitions}")
        processes.call("kubectl", "wait", "--for=condition=Established", f"--filename={definitions}")
        processes.start(
            "kube-controller-manager",
            f"--kubeconfig={folder}/config",
            "--secure-port=0",
            "--leader-elect=false",
            "--controllers=deployment,replicaset,serviceaccount,garbagecollector",
        )
        processes.start(
            "kopf", "run", "-m", "dask_kubernetes.operator.controller", "--standalone", "--all-namespaces"
        )
        processes.wait_for(lambda: processes.call("kubectl", "get", "serviceaccounts"))
        yield processes


def _start_api_server(processes):
    folder, token = processes.folder, secrets.token_hex()
    port, *etcd_ports = free_ports(3)
    server, (clients, peers) = f"https://{LOOPBACK}:{port}", [f"http://{LOOPBACK}:{one}" for one in etcd_ports]
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    processes.call("openssl", "genrsa", "-out", folder / "accounts.key", 2048)
    cluster = {"server": server, "certificate-authority": f"{folder}/apiserver.crt"}
    configuration = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "config").write_text(json.dumps(configuration))

    etcd = processes.start(
        "etcd",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
    )
    api = processes.start(
        "kube-apiserver",
        f"--etcd-servers={clients}",
        f"--bind-address={LOOPBACK}",
        f"--advertise-address={LOOPBACK}",
        f"--secure-port={port}",
        f"--cert-dir={folder}",
        f"--token-auth-file={folder}/tokens.csv",
        "--authorization-mode=RBAC",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.0.0.0/24",
        f"--service-account-issuer={server}",
        f"--service-account-key-file={folder}/accounts.key",
        f"--service-account-signing-key-file={folder}/accounts.key",
    )
    processes.wait_for(lambda: processes.call("kubectl", "get", "--raw=/readyz", check=False) == "ok", etcd, api)
