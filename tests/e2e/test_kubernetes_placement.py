"""What Kubernetes' nodes have, and what its pods insist on."""

from collections import Counter

from harness import eventually
from kube import GPU, path_of

HOST = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def about(app, key, **more):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key} | more


def near(*arguments, **more):
    return {"podAffinity": {REQUIRED: [about(*arguments, **more)]}}


def apart(*arguments, **more):
    return {"podAntiAffinity": {REQUIRED: [about(*arguments, **more)]}}


def on(*terms):
    def term(key, operator, *values):
        kind = "matchFields" if key == "metadata.name" else "matchExpressions"
        return {kind: [{"key": key, "operator": operator, "values": list(values)}]}

    return {"nodeSelectorTerms": [term(*each) for each in terms]}


def zones(kube, *names):
    for name in names:
        kube.node(name, labels={"zone": name[0]})


def test_the_effective_request_has_init_containers_sidecars_and_overhead(kube):
    kind = {"metadata": {"name": "vm"}, "handler": "vm", "overhead": {"podFixed": {"cpu": "250m"}}}
    kube.api.ask("POST", "/apis/node.k8s.io/v1/runtimeclasses", kind)
    kube.nodes(1)
    site = kube.serve()

    def container(name, cpu, memory, **more):
        return {
            "name": name,
            "image": "none",
            "resources": {"requests": {"cpu": cpu, "memory": memory}},
        } | more

    first = [container("sidecar", "2", "1Gi", restartPolicy="Always"), container("fetch", "5", "512Mi")]
    kube.bound(kube.pod("layered", initContainers=first, runtimeClassName="vm"))
    kube.bound(kube.pod("frugal", containers=[{"name": "main", "image": "none"}]))
    node = site.json("nodes", "n1")
    assert (node["cpus_allocated"], node["memory_allocated_bytes"]) == (7.25, 2 << 30)


def test_extended_resources_mig_and_places_for_pods_are_counted_and_can_be_limited(kube):
    mig = "nvidia.com/mig-1g.10gb"
    kube.node("sliced", gpus=0, has={mig: "7", "pods": "3", "ephemeral-storage": "10Gi"})
    kube.serve({"queues": [{"name": "default", "limit": {mig: 4}}]})
    kube.bound(kube.pod("three", gpus=0, needs={mig: "3", "ephemeral-storage": "6Gi"}))
    kube.waits(kube.pod("two", gpus=0, needs={mig: "2"}), "is limited to 4")
    kube.waits(kube.pod("disk", gpus=0, needs={"ephemeral-storage": "6Gi"}), "4G")
    kube.remove("two", "disk")
    kube.bound(kube.pod("second", gpus=0), kube.pod("third", gpus=0))
    kube.waits(kube.pod("fourth", gpus=0), "0 pods free")


def test_selectors_affinity_and_the_gpu_operators_labels_choose_nodes(kube):
    kube.node("old", labels={"generation": "3", "nvidia.com/gpu.product": "NVIDIA-A100-SXM4-40GB"})
    kube.node("new", labels={"generation": "10", "ib": "yes"})
    kube.serve({"kubernetes": {"labels": {"age": "generation"}}})
    liked = [{"weight": 1, "preference": on((HOST, "In", "old"))["nodeSelectorTerms"][0]}]
    for number, (options, node) in enumerate(
        [
            ({"nodeSelector": {"ib": "yes"}}, "new"),
            ({"nodeSelector": {"age": "3"}}, "old"),
            (
                {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": liked}}},
                "old",
            ),
            ({"affinity": {"nodeAffinity": {REQUIRED: on(("generation", "Gt", "4"))}}}, "new"),
            ({"affinity": {"nodeAffinity": {REQUIRED: on(("ib", "DoesNotExist"))}}}, "old"),
            (
                {
                    "affinity": {
                        "nodeAffinity": {REQUIRED: on(("x", "Exists"), ("metadata.name", "NotIn", "old"))}
                    }
                },
                "new",
            ),
            ({"notes": {"gpu-type": "A100"}}, "old"),
        ]
    ):
        assert kube.bound(kube.pod(f"p{number}", **options)) == [node], options
    assert (
        kube.waits(kube.pod("picky", nodeSelector={"fast": "yes"}), "fast=yes")["reason"] == "Unschedulable"
    )
    kube.api.call("PATCH", "/api/v1/nodes/old", {"metadata": {"labels": {"fast": "yes"}}})
    assert kube.bound("picky") == ["old"]


def test_a_pod_that_came_before_any_node_is_bound_when_one_joins(kube):
    kube.serve()
    assert kube.waits(kube.pod("early"), "no nodes")["reason"] == "Unschedulable"
    kube.nodes(1)
    kube.bound("early")


def test_a_node_that_loses_a_gpu_is_full_sooner(kube):
    kube.nodes(1, gpus=3)
    site = kube.serve()
    kube.bound(*(kube.pod(f"p{number}") for number in range(3)))
    kube.finish("p0")
    kube.api.call("PATCH", "/api/v1/nodes/n1/status", {"status": {"allocatable": {GPU: "2"}}})
    eventually(lambda: site.json("nodes", "n1")["gpus"] == 2)
    kube.waits(kube.pod("late"), "no such GPU is free")


def test_taints_cordons_and_readiness_keep_pods_off(kube):
    kube.node("tainted", taints=[{"key": GPU, "value": "present", "effect": "NoSchedule"}])
    kube.node("cordoned", unschedulable=True)
    kube.node("sick", taints=[{"key": "shy", "effect": "PreferNoSchedule"}])
    kube.set_ready("sick", "Unknown")
    site = kube.serve()
    assert [node["state"] for node in site.json("nodes")] == ["drained", "down", "idle"]
    assert "kubectl uncordon" in site.refusal("node", "resume", "cordoned")
    kube.waits(kube.pod("plain", gpus=8), "can't take work")
    kube.waits(kube.pod("wrong", gpus=8, tolerations=[{"key": GPU, "value": "absent"}]), "can't take work")
    assert kube.bound(kube.pod("tolerant", tolerations=[{"key": GPU, "operator": "Exists"}])) == ["tainted"]
    kube.set_ready("sick", "True")
    assert kube.bound("plain") == ["sick"]
    kube.api.run("kubectl", "uncordon", "cordoned")
    assert kube.bound("wrong") == ["cordoned"]


def test_a_gang_ends_when_its_node_is_deleted_or_its_pod_is_deleted_from_a_dead_one(kube):
    kube.nodes(4)
    site = kube.serve({"kubernetes": {"replace_within": "0s"}})
    first, second = kube.gang("a", 2, gpus=8), kube.gang("b", 2, gpus=8)
    kube.run(*first, *second)
    gone = kube.node_of(first[0])
    kube.api.call("DELETE", f"/api/v1/nodes/{gone}")
    kube.set_ready(kube.node_of(second[0]), "False")
    kube.api.call("DELETE", path_of(second[0]))
    kube.evicted(first[1], second[1])
    kube.remove(first[1], second[1])
    assert [site.ended(job)["attempts"][0]["outcome"] for job in (1, 2)] == ["node_failed"] * 2
    eventually(lambda: gone not in [node["name"] for node in site.json("nodes")])
    assert kube.gpus_used() == 0


def test_anti_affinity_holds_in_both_directions_and_against_other_schedulers_pods(kube):
    zones(kube, "a1", "a2", "b1", "c1")
    kube.pod("loner", schedulerName="other", nodeName="a1", affinity=apart("web", "zone"))
    replicas = [kube.pod(f"web-{n}", labels={"app": "web"}, affinity=apart("web", HOST)) for n in range(3)]
    kube.serve()
    assert sorted(kube.bound(*replicas[:2])) == ["b1", "c1"]
    kube.waits(replicas[2], f"apart from pods with app=web, by {HOST}")
    kube.waits(kube.pod("web-plain", labels={"app": "web"}), "away from pods that are to be apart")
    kube.bound(kube.pod("red/web", labels={"app": "web"}))
    reds = {"namespaceSelector": {"matchLabels": {"colour": "red"}}}
    kube.pod("blue/shy", affinity=apart("web", "zone", **reds), nodeSelector={HOST: kube.node_of("red/web")})
    kube.waits("blue/shy", "the other pods leave too few such nodes")
    kube.remove("loner", "red/web")
    kube.bound("blue/shy")
    assert sorted(kube.bound(replicas[2], "web-plain")) == ["a1", "a2"]


def test_affinity_waits_for_the_other_pod_unless_it_is_the_first_of_its_kind(kube):
    zones(kube, "a1", "b1", "b2")
    kube.serve()
    kube.waits(kube.pod("client", gpus=8, affinity=near("cache", "zone")), "near pods with app=cache")
    kube.pod("cache", labels={"app": "cache"}, nodeSelector={HOST: "b1"}, affinity=near("cache", HOST))
    assert kube.bound("cache", "client") == ["b1", "b2"]


def test_spread_constraints_keep_zones_even(kube):
    zones(kube, "a1", "a2", "b1", "c1")
    kube.node("nowhere")
    spread = [about("web", "zone", maxSkew=1, whenUnsatisfiable="DoNotSchedule")]
    options = {"gpus": 4, "labels": {"app": "web"}, "topologySpreadConstraints": spread}
    replicas = [kube.pod(f"web-{number}", **options) for number in range(8)]
    kube.serve()
    assert Counter(node[0] for node in kube.bound(*replicas[:7])) == {"a": 3, "b": 2, "c": 2}
    kube.waits(replicas[7], "spread evenly with pods with app=web")


def test_rules_among_a_gangs_own_pods_shape_the_gang_or_hold_it(kube):
    zones(kube, "a1", "a2", "b1")
    kube.serve({"topology": ["zone"]})

    def gang(name, affinity):
        return kube.gang(name, 2, labels={"app": name}, affinity=affinity)

    assert len(set(kube.bound(*gang("hosts", apart("hosts", HOST))))) == 2
    assert {node[0] for node in kube.bound(*gang("zones", apart("zones", "zone")))} == {"a", "b"}
    assert kube.bound(*gang("close", near("close", "zone") | apart("close", HOST))) == ["a1", "a2"]
    kube.waits(gang("rooms", apart("rooms", "room"))[0], "'room', which is no level of the topology")


def test_a_host_port_is_given_once_on_a_node(kube):
    kube.nodes(3)
    port = {"containerPort": 80, "hostPort": 8080}
    kube.pod("theirs", schedulerName="other", nodeName="n1", ports=[port | {"hostIP": "10.0.0.1"}])
    kube.serve()
    assert kube.bound(*kube.gang("pair", 2, ports=[port])) == ["n2", "n3"]
    kube.waits(kube.pod("third", ports=[port]), "host port 8080/TCP")
    assert kube.bound(kube.pod("other-address", ports=[port | {"hostIP": "10.0.0.2"}])) == ["n1"]
    kube.bound(kube.pod("udp", ports=[port | {"protocol": "UDP"}]))


def storage_class(kube, name, provisioner, **more):
    kind = {
        "metadata": {"name": name},
        "provisioner": provisioner,
        "volumeBindingMode": "WaitForFirstConsumer",
    }
    kube.api.call("POST", "/apis/storage.k8s.io/v1/storageclasses", kind | more)


def volume(kube, name, node, kind, size="10Gi", mode="ReadWriteOnce", **more):
    spec = {"capacity": {"storage": size}, "accessModes": [mode], "storageClassName": kind}
    spec |= {"local": {"path": "/data"}, "nodeAffinity": {"required": on((HOST, "In", node))}}
    kube.api.call("POST", "/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": spec | more})


def claim(kube, name, kind, mode="ReadWriteOnce"):
    """Returns a pod's volumes."""
    spec = {"accessModes": [mode], "storageClassName": kind, "resources": {"requests": {"storage": "5Gi"}}}
    kube.api.call("POST", path_of("", "persistentvolumeclaims"), {"metadata": {"name": name}, "spec": spec})
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}}]


def test_volumes_decide_the_node_and_claims_that_wait_get_theirs_from_the_real_controller(kube):
    kube.nodes(3)
    kube.serve()
    storage_class(kube, "local", "kubernetes.io/no-provisioner")
    missing = [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]
    kube.waits(kube.pod("reader", volumes=missing), "the claim data does not exist")
    claim(kube, "data", "", "ReadWriteOncePod")
    kube.waits("reader", "the claim data has yet to be bound")
    controllers = kube.api.start_controllers("persistentvolume-binder")
    try:
        volume(kube, "dataset", "n3", "", mode="ReadWriteOncePod")
        # Or the controller would look at the claim again only after 15 seconds.
        eventually(lambda: b"Available" in kube.api.ask("GET", "/api/v1/persistentvolumes/dataset")[1])
        kube.api.call(
            "PATCH", path_of("data", "persistentvolumeclaims"), {"metadata": {"labels": {"look": "now"}}}
        )
        assert kube.bound("reader") == ["n3"]
        kube.waits(kube.pod("second-reader", volumes=missing), "claim default/data")

        for name, node, size in [
            ("tiny", "n3", "1Gi"),
            ("vast", "n1", "1Ti"),
            ("snug", "n1", "6Gi"),
            ("far", "n2", "9Gi"),
        ]:
            volume(kube, name, node, "local", size)
        eventually(lambda: b"Pending" not in kube.api.ask("GET", "/api/v1/persistentvolumes")[1])
        notes = {"gang": "g", "gang-size": 2}
        gang = [kube.pod(name, notes=notes, volumes=claim(kube, name, "local")) for name in ("g-0", "g-1")]
        assert kube.bound(*gang) == ["n1", "n2"]
        claims = [kube.api.call("GET", path_of(name, "persistentvolumeclaims")) for name in gang]
        assert [each["spec"]["volumeName"] for each in claims] == ["snug", "far"]
    finally:
        controllers.kill()


def test_a_provisioner_is_told_the_node_and_the_pod_waits_for_its_volume(kube):
    zones(kube, "a1", "b1")
    site = kube.serve()
    zone = [{"matchLabelExpressions": [{"key": "zone", "values": ["b"]}]}]
    storage_class(kube, "disk", "example.org/disk", allowedTopologies=zone)
    kube.waits(kube.pod("writer", volumes=claim(kube, "scratch", "disk")), "waits for the claim scratch")
    path = path_of("scratch", "persistentvolumeclaims")

    def selected():
        return (
            kube.api.call("GET", path)["metadata"]
            .get("annotations", {})
            .get("volume.kubernetes.io/selected-node")
        )

    assert eventually(selected) == "b1"
    kube.api.call("PATCH", path, {"metadata": {"annotations": None}})  # It gives up.
    eventually(lambda: len(site.job(1)["attempts"]) == 2 and selected())
    assert "could not be provisioned for b1" in site.job(1)["attempts"][0]["tasks"][0]["message"]
    volume(kube, "made", "b1", "disk")
    kube.api.call("PATCH", path, {"spec": {"volumeName": "made"}})
    kube.api.call("PATCH", f"{path}/status", {"status": {"phase": "Bound"}})
    assert kube.bound("writer") == ["b1"]
