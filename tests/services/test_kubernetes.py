"""deploy/kubernetes, through a real API server and the real operator. The tests stand in for the kubelet."""

import json
import re

import pytest
from dask.utils import parse_bytes

from tests.services.job import OPTIONS, assert_same_descriptors
from tests.services.kubernetes import control_plane
from tests.services.processes import LOOPBACK, Processes, free_ports

COMPONENT = "dask.org/component"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("kubernetes")) as processes:
        yield processes


@pytest.fixture(scope="module")
def get(cluster):
    return lambda kind: json.loads(cluster.call("kubectl", "get", kind, "--namespace=dface", "-o=json"))["items"]


@pytest.fixture(scope="module")
def pods(cluster, get, pytestconfig):
    """The runner, the scheduler and the workers. The namespace admits only pods that are 'restricted'."""
    cluster.call("kubectl", "apply", "--kustomize", pytestconfig.rootpath / "deploy/kubernetes")
    cluster.wait_for(lambda: len(get("pods")) == 4)
    return sorted(get("pods"), key=lambda pod: pod["metadata"]["labels"][COMPONENT])


def selects(labels, pod):
    return labels.items() <= pod["metadata"]["labels"].items()


def start_pod(processes, pod, local, *options):
    """Run a pod's command with its variables, where ``local`` says what stands for each address and path."""
    (container,) = pod["spec"]["containers"]
    supplied = {
        "status.podIP": LOOPBACK,
        "requests.cpu": container["resources"]["requests"]["cpu"],
        "limits.memory": str(parse_bytes(container["resources"]["limits"]["memory"])),
    }

    def localise(text):
        return re.sub("|".join(map(re.escape, local)), lambda match: str(local[match[0]]), text)

    def value(variable):
        if "value" in variable:
            return localise(variable["value"])
        (source,) = variable["valueFrom"].values()
        return supplied[source.get("fieldPath") or source["resource"]]

    environment = {variable["name"]: value(variable) for variable in container["env"]}
    words = map(localise, container["command"] + container["args"])
    command = [re.sub(r"\$\((\w+)\)", lambda match: environment[match[1]], word) for word in words]
    return processes.start(*command, *options, **environment)


def test_the_operator_makes_confined_pods(pods, get):
    assert [pod["metadata"]["labels"][COMPONENT] for pod in pods] == ["job-runner", "scheduler", "worker", "worker"]
    (policy,), (service,), (claim,) = get("networkpolicies"), get("services"), get("persistentvolumeclaims")
    assert [pod for pod in pods if selects(service["spec"]["selector"], pod)] == [pods[1]]
    for pod in pods:
        (container,) = pod["spec"]["containers"]
        assert selects(policy["spec"]["podSelector"]["matchLabels"], pod)
        assert container["image"].startswith("registry.example.com/dface:")
        assert container["securityContext"]["readOnlyRootFilesystem"]
        data = {"name": "data", "persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}}
        assert (data in pod["spec"]["volumes"]) == (pod is not pods[1])


def test_the_pods_commands_do_the_job(pods, get, folder, out, tmp_path):
    runner, *others = pods
    (service,), (port,) = get("services"), free_ports(1)
    local = {
        f"{service['metadata']['name']}.dface.svc.cluster.local": LOOPBACK,
        str(service["spec"]["ports"][0]["port"]): port,
        ":8787": ":0",
        "/data/images": folder,
        "/data/out": tmp_path / "out",
    }
    with Processes(tmp_path) as processes:
        run = start_pod(processes, runner, local, *OPTIONS)  # first, since pods start in any order
        cluster = [start_pod(processes, pod, local) for pod in others]
        processes.wait_for(lambda: run.poll() is not None, *cluster)
        run.finish()
    assert_same_descriptors(tmp_path / "out", out)
