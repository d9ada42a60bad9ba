"""Gangs, queues and preemption on a real API server. No kubelet takes part."""

from datetime import datetime, timedelta, timezone

import pytest
from harness import eventually
from kube import COSCHEDULING, KAI, VOLCANO, path_of

TEAMS = {"queues": [{"name": "red", "guarantee": {"gpus": 8}}, {"name": "blue", "guarantee": {"gpus": 8}}]}


def budget(kube, app, allows):
    """With the status that its controller would give it."""
    path = "/apis/policy/v1/namespaces/red/poddisruptionbudgets"
    spec = {"maxUnavailable": 0, "selector": {"matchLabels": {"app": app}}}
    kube.api.ask("POST", path, {"metadata": {"name": app}, "spec": spec})
    status = {"observedGeneration": 1, "disruptionsAllowed": allows, "currentHealthy": 9, "desiredHealthy": 1}
    kube.api.call("PATCH", f"{path}/{app}/status", {"status": status})


def test_a_pod_is_a_job_from_its_binding_to_its_bill(kube):
    kube.nodes(1, labels={"nvidia.com/gpu.memory": "81559"})
    site = kube.serve()
    assert kube.bound(kube.pod("train", gpus=2, notes={"project": "vision"})) == ["n1"]
    job = site.job(kube.job_of("train"))
    assert (job["name"], job["user"], job["namespace"], job["gpus"]) == ("train", "ns:default", "default", 2)
    assert job["attempts"][0]["tasks"][0]["pod"] == "train"
    node = site.json("nodes", "n1")
    assert (node["kubernetes"], node["gpu_type"], node["gpus_allocated"], node["warnings"]) == (
        True,
        "h100",
        2,
        [],
    )
    assert (
        "kubectl logs -n default train" in site.refusal("logs", job["id"])
        and "Command" not in site.run("show", 1).stdout
    )
    assert "use kubectl" in site.refusal("requeue", job["id"])
    eventually(lambda: f"Scheduled: bound to n1, in job {job['id']}" in kube.events("train"))
    assert "muster_kubernetes_bindings_total 1" in site.request("GET", "/metrics").read().decode()

    kube.finish("train", code=3)
    ended = site.ended(job["id"])
    assert (ended["state"], ended["exit_code"]) == ("failed", 3) and kube.gpus_used() == 0
    assert "vision" in site.run("usage", "--by", "project").stdout


def test_two_gangs_that_would_deadlock_run_one_after_the_other(kube):
    kube.nodes(4)
    kube.serve()
    # One pod at a time, each would get two of the four nodes.
    for rank in range(3):
        for name in "ab":
            kube.pod(f"{name}-{rank}", gpus=8, notes={"gang": name, "gang-size": 3})
    first, second = ([f"{name}-{rank}" for rank in range(3)] for name in "ab")
    assert len(set(kube.bound(*first))) == 3
    for pod in second:
        assert kube.waits(pod, "needs 3 pods with 8 GPUs")["reason"] == "Unschedulable"
    eventually(lambda: "FailedScheduling" in kube.api.run("kubectl", "describe", "pod", "b-0"))
    kube.finish(*first)
    assert len(set(kube.bound(*second))) == 3


def test_a_short_job_backfills_a_long_one_does_not_and_the_gang_is_told_when_it_starts(kube):
    kube.nodes(2)
    kube.serve()
    kube.bound(kube.pod("running", gpus=8, notes={"time": "1h"}))
    gang = kube.gang("wide", 2, gpus=8)
    told = kube.waits(gang[0], "estimated start")["message"]
    start = datetime.fromisoformat(told.rpartition(" ")[2])
    assert abs(start - datetime.now(timezone.utc) - timedelta(hours=1)) < timedelta(minutes=3)

    kube.waits(kube.pod("long", gpus=4, notes={"time": "2h"}), "the room is held for job 2")
    kube.bound(kube.pod("short", gpus=4, activeDeadlineSeconds=600))
    kube.finish("short", "running")
    kube.bound(*gang)
    kube.waits("long", "no such GPU is free")


def test_a_queue_reclaims_its_guarantee_only_as_far_as_disruption_budgets_allow(kube):
    kube.nodes(2)
    site = kube.serve(TEAMS)
    budget(kube, "web", 0)
    budget(kube, "batch", 1)  # Of its two pods, so not the whole gang.
    web = kube.pod("red/web", gpus=8, labels={"app": "web"})
    kube.run(web)
    batch = kube.gang("red/batch", 2, gpus=4, labels={"app": "batch"})
    kube.run(*batch)
    kube.waits(kube.pod("blue/owed", gpus=8), "a disruption budget protects job")
    assert not any(map(kube.is_evicted, [web, *batch]))

    budget(kube, "batch", 2)
    kube.evicted(*batch)
    eventually(lambda: "Preempted: job 2 is stopped: queue 'red' had borrowed" in kube.events(batch[0]))
    assert kube.waits("blue/owed", "it starts when 1 job has stopped")["reason"] == "Waiting"
    room = kube.node_of(batch[0])
    kube.remove(batch[0])
    kube.waits(kube.pod("red/sneak", gpus=4), "job 4")
    kube.remove(batch[1])
    assert kube.bound("blue/owed") == [room] and not kube.is_evicted(web)
    assert site.ended(2)["attempts"][0]["outcome"] == "preempted"


@pytest.mark.parametrize(
    "refusal",
    [(429, {"details": {"causes": [{"reason": "DisruptionBudget"}]}}), (403, {"message": "by policy"})],
)
def test_a_victim_whose_eviction_is_refused_goes_on_and_another_is_taken(kube, refusal):
    kube.nodes(2)
    site = kube.serve_through_proxy(TEAMS)
    kube.proxy.meddle = lambda method, path: refusal if path.endswith("/young/eviction") else None
    for pod in ("red/old", "red/young"):
        kube.run(kube.pod(pod, gpus=8))
    kube.pod("blue/owed", gpus=8)
    kube.evicted("red/old")
    kube.remove("red/old")
    kube.bound("blue/owed")
    assert site.job(2)["attempts"][0]["stopping"] is False and not kube.is_evicted("red/young")
    eventually(lambda: "EvictionRefused" in kube.events("red/young"))


def test_two_victims_do_not_spend_one_budget_and_a_time_limit_leaves_no_half_gang(kube):
    kube.nodes(2)
    site = kube.serve({"queues": [{"name": "red"}, {"name": "blue", "guarantee": {"gpus": 16}}]})
    budget(kube, "app", 2)
    gangs = [kube.gang(f"red/{name}", 2, gpus=4, labels={"app": "app"}) for name in "ab"]
    kube.run(*gangs[0], *gangs[1])
    owed = kube.gang("blue/owed", 2, gpus=8)
    kube.evicted(*gangs[0])
    kube.remove(*gangs[0])
    kube.waits(owed[0], "a disruption budget protects job 2")
    assert not any(map(kube.is_evicted, gangs[1]))

    budget(kube, "app", 1)
    site.run("update", 2, "--time", "1s")
    eventually(lambda: "is to stop, as soon as all its pods may be evicted" in kube.events(gangs[1][0]))
    assert not any(map(kube.is_evicted, gangs[1]))
    kube.api.call("DELETE", "/apis/policy/v1/namespaces/red/poddisruptionbudgets/app")
    kube.evicted(*gangs[1])
    kube.remove(*gangs[1])
    kube.bound(*owed)
    assert site.ended(2)["state"] == "timeout"


def test_priority_classes_order_pods_and_preempt_unless_they_say_not_to(kube):
    for name, policy in (("polite", "Never"), ("urgent", "PreemptLowerPriority")):
        kind = {"metadata": {"name": name}, "value": 900_000_000, "preemptionPolicy": policy}
        kube.api.ask("POST", "/apis/scheduling.k8s.io/v1/priorityclasses", kind)
    kube.nodes(1)
    kube.serve({"queues": [{"name": "default", "priority_preemption": True}]})
    kube.run(kube.pod("low", gpus=8, terminationGracePeriodSeconds=77))
    kube.waits(kube.pod("polite", gpus=8, priorityClassName="polite"), "no such GPU is free")
    assert not kube.is_evicted("low")
    kube.remove("polite")
    kube.pod("urgent", gpus=8, priorityClassName="urgent")
    kube.evicted("low")
    assert kube.get("low")["metadata"]["deletionGracePeriodSeconds"] == 77
    kube.remove("low")
    kube.bound("urgent")


@pytest.mark.parametrize(
    "note", [{"within": "rack"}, {"kueue.x-k8s.io/podset-required-topology": "example.org/rack"}]
)
def test_a_gang_that_needs_one_rack_waits_for_one(kube, note):
    for number in range(4):
        kube.node(f"n{number}", labels={"example.org/rack": "ab"[number // 2]})
    site = kube.serve({"topology": ["rack"], "kubernetes": {"labels": {"rack": "example.org/rack"}}})
    for node in ("n0", "n2"):
        kube.bound(kube.pod(f"on-{node}", nodeSelector={"kubernetes.io/hostname": node}))
    gang = kube.gang("tight", 2, notes=note, gpus=8)
    kube.waits(gang[1], "but at most 1 in one rack")
    assert site.job(3)["reason"]["code"] == "topology"
    kube.finish("on-n2")
    assert kube.bound(*gang) == ["n2", "n3"]


def test_a_head_and_small_workers_share_nodes_within_one_rack(kube):
    kube.node("a1", labels={"rack": "a"}, has={"cpu": "12"})
    kube.node("a2", labels={"rack": "a"}, has={"cpu": "12"})
    kube.node("b1", labels={"rack": "b"})
    kube.node("b2", labels={"rack": "b"})
    site = kube.serve({"topology": ["rack"]})
    notes = {"gang": "ray", "gang-size": 12, "within": "rack"}
    pods = [kube.pod(f"worker-{rank}", notes=notes, labels={"ray.io/group": "gpu"}) for rank in range(11)]
    pods.append(kube.pod("head", 0, notes=notes, labels={"ray.io/group": "head"}, needs={"cpu": "12"}))
    assert set(kube.bound(*pods)) == {"b1", "b2"}
    tasks = site.job(1)["attempts"][0]["tasks"]
    assert [task["group"] for task in tasks] == ["gpu"] * 11 + ["head"]
    assert [task["pod"] for task in tasks] == pods
    assert len({(task["node"], gpu) for task in tasks for gpu in task["gpus"]}) == 11


def test_pods_of_other_schedulers_count_as_used(kube):
    kube.nodes(2)
    kube.pod("theirs", gpus=6, schedulerName="default-scheduler", nodeName="n1")
    kube.pod("pending-elsewhere", gpus=8, schedulerName="default-scheduler")
    site = kube.serve()
    assert kube.bound(kube.pod("first", gpus=4)) == ["n2"]
    kube.pod("late", gpus=4, schedulerName="default-scheduler", nodeName="n2")
    kube.waits(kube.pod("second", gpus=4), "no node has more than 2 free")
    assert site.json("nodes", "n1")["gpus_allocated"] == 6 and kube.gpus_used() == 4
    kube.finish("theirs")
    assert kube.bound("second") == ["n1"]
    assert kube.node_of("pending-elsewhere") is None and kube.condition("pending-elsewhere") == {}


def test_no_room_is_kept_for_a_pod_that_a_daemon_leaves_too_little(kube):
    kube.nodes(1)
    kube.pod("daemon", gpus=0, schedulerName="default-scheduler", nodeName="n1")
    kube.serve()
    kube.waits(kube.pod("all", gpus=8, needs={"cpu": "64"}), "63 CPUs free")
    kube.bound(kube.pod("modest", gpus=8))


@pytest.mark.parametrize(
    "version, names",
    [
        (VOLCANO, {"notes": {"scheduling.k8s.io/group-name": "train"}}),
        (COSCHEDULING, {"labels": {"scheduling.x-k8s.io/pod-group": "train"}}),
        (KAI, {"notes": {"pod-group-name": "train"}}),
    ],
)
def test_a_pod_group_makes_a_gang_even_if_its_kind_is_installed_later(kube, version, names):
    kube.nodes(1)
    kube.serve()
    first = kube.pod("train-0", **names)
    assert kube.waits(first, "PodGroup train, which does not exist")["reason"] == "Waiting"
    kube.bound(kube.pod("bystander"))
    kube.api.define_pod_groups(version)
    kube.pod_group(version, "train", minMember=2)
    kube.waits(first, "needs 2 pods, and has 1")
    assert kube.status()["pods_held"] == 1
    pods = [first, kube.pod("train-1", **names), kube.pod("train-2", **names)]
    kube.bound(*pods)
    assert list(map(kube.job_of, pods)) == [2, 2, 3]


def test_in_volcanos_place_it_lets_groups_in_and_keeps_to_their_roles_and_queues(kube):
    config = TEAMS | {"kubernetes": {"scheduler_names": ["volcano"], "namespaces": {"*": ["red", "blue"]}}}
    kube.api.install(config=config)
    kube.api.define_pod_groups(VOLCANO)
    kube.nodes(1)
    site = kube.serve(config)
    kube.pod_group(VOLCANO, "job", minMember=2, minTaskMember={"master": 1, "worker": 1}, queue="blue")
    group = f"/apis/{VOLCANO}/namespaces/default/podgroups/job"
    eventually(lambda: kube.api.call("GET", group).get("status") == {"phase": "Inqueue"})

    def member(name):
        notes = {"scheduling.k8s.io/group-name": "job", "volcano.sh/task-spec": name[:6]}
        return kube.pod(name, notes=notes, schedulerName="volcano")

    workers = [member("worker-0"), member("worker-1")]
    kube.waits(workers[1], "too few pods of the role 'master'")
    kube.bound(member("master-0"), *workers)
    assert kube.job_of("master-0") == kube.job_of("worker-0") != kube.job_of("worker-1")
    assert site.job(kube.job_of("master-0"))["queue"] == "blue"
    kube.api.install()


def test_kueues_labels_name_a_gang_and_its_queue_and_its_gates_hold(kube):
    kube.nodes(1)
    site = kube.serve(TEAMS | {"kubernetes": {"namespaces": {"default": ["red", "blue"]}}})
    labels = {"kueue.x-k8s.io/pod-group-name": "g", "kueue.x-k8s.io/queue-name": "blue"}
    options = {"labels": labels, "notes": {"kueue.x-k8s.io/pod-group-total-count": 2}}
    kube.pod("gated", schedulingGates=[{"name": "kueue.x-k8s.io/admission"}], **options)
    kube.waits(kube.pod("free", **options), "needs 2 pods, and has 1")
    assert kube.condition("gated")["reason"] == "SchedulingGated"
    kube.api.call("PATCH", path_of("gated"), {"spec": {"schedulingGates": None}})
    kube.bound("gated", "free")
    assert (site.job(1)["queue"], site.job(1)["nodes"]) == ("blue", 2)


def test_an_indexed_job_of_the_real_controller_is_a_gang_and_a_replacement_gets_the_room(kube):
    kube.nodes(2)
    site = kube.serve()
    controllers = kube.api.start_controllers("job")
    container = {"name": "main", "image": "none", "resources": {"limits": {"nvidia.com/gpu": "8"}}}
    template = {"spec": {"schedulerName": "muster", "restartPolicy": "Never", "containers": [container]}}
    spec = {"completionMode": "Indexed", "completions": 2, "parallelism": 2, "template": template}
    job = {"metadata": {"name": "train", "annotations": {"muster/time": "2h"}}, "spec": spec}
    kube.api.call("POST", "/apis/batch/v1/namespaces/default/jobs", job)

    def members():
        return [task["pod"] for task in site.job(1).get("attempts", [{}])[0].get("tasks", [])]

    try:
        eventually(lambda: site.job(1).get("attempts"))
        first, second = members()
        kube.run(first, second)
        assert (site.job(1)["name"], site.job(1)["time"]) == ("train", "2h")
        kube.waits(kube.pod("rival", gpus=8), "no such GPU is free")
        kube.finish(second, code=1)
        heir = eventually(lambda: members()[1] != second and members()[1])
        assert kube.bound(heir) == [kube.node_of(second)]

        kube.finish(first)
        assert kube.bound("rival") == [kube.node_of(first)] and kube.gpus_used() == 16
        kube.finish(heir)
        assert site.ended(1)["state"] == "completed"
    finally:
        controllers.kill()


def test_a_gang_ends_as_one_if_a_failed_pod_is_not_replaced(kube):
    kube.nodes(1)
    site = kube.serve({"kubernetes": {"replace_within": "1s"}})
    # Those of an earlier run under that name are no stand-ins.
    earlier = [kube.pod(f"earlier-{rank}", notes={"gang": "train", "gang-size": 3}) for rank in range(3)]
    kube.run(*earlier)
    kube.finish(*earlier)
    site.ended(1)
    gang = kube.gang("train", 3)
    kube.run(*gang)
    kube.finish(gang[1], code=9)
    kube.evicted(gang[0], gang[2])
    eventually(
        lambda: "its gang has lost pod train-1: container main exited with code 9" in kube.events(gang[0])
    )
    kube.remove(gang[0], gang[2])
    assert (site.ended(2)["state"], site.ended(2)["exit_code"], kube.gpus_used()) == ("failed", 9, 0)


@pytest.mark.parametrize("rule", ["always", "on_failure"])
def test_a_gang_completes_with_its_launcher_whoever_stops_the_workers(kube, rule):
    kube.nodes(1)
    site = kube.serve()
    workers = kube.gang("mpi", 3, make=2)
    kube.run(kube.pod("launcher", gpus=0, notes={"gang": "mpi", "gang-size": 3, "ends-job": rule}), *workers)
    kube.finish("launcher")
    if rule == "always":
        kube.evicted(*workers)
    kube.remove(*workers)
    assert (site.ended(1)["state"], site.ended(1)["exit_code"]) == ("completed", 0)


def test_a_spare_worker_replaces_a_worker_but_not_the_head_and_stops_with_its_gang(kube):
    kube.nodes(2)
    site = kube.serve()

    def member(name):
        return kube.pod(name, 4, {"ray.io/group": name[:4]}, {"gang": "ray", "gang-size": 3})

    kube.run(*map(member, ["head", "work-0", "work-1", "work-2"]))
    kube.waits(kube.pod("rival", gpus=4), "no such GPU is free")
    kube.finish("head", code=1)
    assert kube.bound(member("head-again")) == [kube.node_of("head")] and kube.job_of("head-again") == 1
    kube.remove("work-0")
    kube.bound("rival")
    assert site.job(1)["gpus"] == 8 and "head-again" in site.run("show", 1).stdout
    site.run("cancel", 1)
    kube.evicted("head-again", "work-1", "work-2")


def test_the_last_pod_of_a_gang_runs_after_the_others_have_succeeded(kube):
    kube.nodes(1)
    site = kube.serve()
    *first, last = kube.gang("map", 2, make=3, gpus=4)
    kube.run(*first)
    kube.waits(last, "job 2")
    site.run("hold", 2)
    kube.finish(*first)
    site.ended(1)
    site.run("release", 2)
    kube.bound(last)


def test_a_namespace_has_only_its_own_queues(kube):
    kube.nodes(2)
    lab = {"name": "lab", "limit": {"gpus": 2}, "queues": [{"name": "vision"}, {"name": "speech"}]}
    site = kube.serve({"queues": [lab, {"name": "blue"}], "kubernetes": {"namespaces": {"red": ["lab"]}}})
    kube.waits(kube.pod("homeless"), "the namespace default has no queue")
    kube.waits(kube.pod("blue/thief", notes={"queue": "vision"}), "has no queue 'vision'; it may use blue")
    for pod, labels, queue in [
        ("blue/own", {}, "blue"),
        ("red/first", {}, "vision"),
        ("red/named", {"kai.scheduler/queue": "speech"}, "speech"),
    ]:
        kube.bound(kube.pod(pod, labels=labels))
        assert site.job(kube.job_of(pod))["queue"] == queue
    assert kube.waits(kube.pod("red/over"), "queue 'lab' is limited to 2 GPUs")["reason"] == "Waiting"
    assert kube.waits(kube.pod("red/huge", gpus=3), "can never run")["reason"] == "Waiting"


def test_a_pod_is_deferred_for_clean_power(kube):
    kube.nodes(1)
    kube.serve({"carbon": {"hourly": [400, 400, 100]}})
    flexible = {"time": "1h", "deadline": "4h", "optimize": "carbon"}
    kube.waits(kube.pod("flexible", notes=flexible), "until power is cleanest: 100 g/kWh")
    kube.bound(kube.pod("hurried", notes={**flexible, "deadline": "1h"}))
    assert not kube.node_of("flexible")


def test_bad_pods_say_what_is_wrong_hold_up_nobody_and_can_be_mended(kube):
    kube.nodes(1)
    kube.serve()
    claim = [{"name": "gpu", "resourceClaimName": "gpu"}]
    for name, options, words in [
        ("time", {"notes": {"time": "soon"}}, "annotation muster/time: 'soon'"),
        ("typo", {"notes": {"tiem": "1h"}}, "did you mean 'time'"),
        ("size", {"notes": {"gang": "x", "gang-size": "many"}}, "annotation muster/gang-size"),
        ("sizeless", {"notes": {"gang": "y"}}, "lacks the annotation muster/gang-size"),
        ("pushy", {"notes": {"priority": 5}}, "above the 0 of its priority class"),
        ("later", {"notes": {"begin": "2099-01-01T00:00:00Z"}}, "not to begin for another"),
        ("level", {"notes": {"within": 'ra"ck'}}, "no level of the topology"),
        ("device", {"resourceClaims": claim}, "does not implement device claims"),
        ("share", {"gpus": 0, "notes": {"gpu-fraction": "0.5"}}, "does not implement shares"),
        ("exotic", {"needs": {"example.org/fpga": "1"}}, "no node has example.org/fpga"),
    ]:
        kube.waits(kube.pod(name, **options), words)
    kube.gang("pair", 2, make=1)
    kube.pod("pair-1", notes={"gang": "pair", "gang-size": 2, "checkpoint": "often"})
    kube.waits("pair-0", "pod pair-1 can't be one: annotation muster/checkpoint")
    kube.bound(kube.pod("good"))

    kube.api.call("PATCH", path_of("pair-1"), {"metadata": {"annotations": {"muster/checkpoint": "10m"}}})
    kube.bound("pair-0", "pair-1")


def test_a_waiting_job_follows_its_pods(kube):
    kube.nodes(1)
    site = kube.serve()
    kube.bound(kube.pod("full", gpus=8))
    gang = kube.gang("next", 2)
    kube.waits(gang[0], "job 2")
    for pod in gang:
        kube.api.call("PATCH", path_of(pod), {"metadata": {"annotations": {"muster/time": "3h"}}})
    eventually(lambda: site.job(2)["time"] == "3h")
    kube.remove(gang[1])
    assert site.ended(2)["message"] == "cancelled by Kubernetes: pod next-1 was deleted"
    kube.waits(gang[0], "needs 2 pods, and has 1")
    kube.remove("full")
    assert site.ended(1)["message"] == "cancelled by Kubernetes: its pod was deleted"


def test_cancelling_and_time_limits_evict(kube):
    kube.nodes(1)
    site = kube.serve()
    kube.bound(kube.pod("brief", gpus=4, notes={"time": "1s"}), kube.pod("unwanted", gpus=4))
    kube.waits(kube.pod("waiting", gpus=8), "job 3")
    site.run("cancel", 2, 3)
    kube.evicted("brief", "unwanted")
    eventually(lambda: kube.get("waiting") is None)
    assert kube.gpus_used() == 8
    kube.remove("brief", "unwanted")
    assert [site.ended(job)["state"] for job in (1, 2, 3)] == ["timeout", "cancelled", "cancelled"]


def test_agents_and_kubernetes_share_one_quota_and_each_job_runs_on_its_own_kind(kube):
    kube.nodes(1)
    site = kube.serve({"queues": [{"name": "default", "limit": {"gpus": 12}}]})
    site.start_agent("own", "--gpus=h100:8", "--cpus=64", "--memory=512G")
    assert "only for pods" in site.refusal("submit", "--gpus=8", "--nodes=2", "--", "true")
    job = site.submit(f"echo $MUSTER_NODE >> where; {site.gate()}", "--gpus=8")
    assert site.await_lines("where") == ["own"]
    kube.waits(kube.pod("over", gpus=8), "limited to 12 GPUs, with 8 GPUs in use")
    site.open_gate()
    assert site.ended(job)["state"] == "completed" and kube.bound("over") == ["n1"]
    join = site.json("node", "join-command")
    impostor = [
        "--name=n1",
        f"--state={site.folder}/x",
        f"--server={join['server']}",
        f"--token={join['token']}",
    ]
    assert "belongs to Kubernetes" in site.refusal("agent", *impostor)


def test_whatif_replays_pods(kube):
    kube.nodes(1)
    site = kube.serve()
    gang = kube.gang("train", 4, gpus=2, notes={"time": "2s"})
    kube.evicted(*gang)
    kube.remove(*gang)
    site.ended(1)
    report = site.json("whatif", "--add", "n1=1")
    assert "rejected" not in " ".join(report["notes"])
    assert report["other"]["started"] == 1 and report["other"]["gpus"] == 16
