"""Jobs in images that the tests build, from a registry on loopback."""

import json
import shutil
import subprocess

import pytest
from harness import eventually, free_port, is_listening
from test_confinement import TRY_DEVICES, make_devices

pytestmark = [pytest.mark.root, pytest.mark.namespaces]


class Registry:
    def __init__(self, folder):
        self.folder, port = folder, free_port()
        self.host = f"127.0.0.1:{port}"
        config = {
            "version": "0.1",
            "log": {"accesslog": {"disabled": False}, "level": "error"},
            "storage": {"filesystem": {"rootdirectory": str(folder / "blobs")}},
            "http": {"addr": self.host},
        }
        (folder / "registry.yaml").write_text(json.dumps(config))
        with (folder / "requests").open("w") as log:
            self.process = subprocess.Popen(
                ["docker-registry", "serve", folder / "registry.yaml"], stdout=log, stderr=log
            )
        eventually(lambda: is_listening(port), "the registry")

    def push(self, name, motto):
        """BusyBox, with that in /work/motto."""
        root, image = self.folder / f"root-{motto}", f"{self.folder}/layout-{motto}:image"
        for folder in ("bin", "etc", "work"):
            (root / folder).mkdir(parents=True)
        shutil.copy("/bin/busybox", root / "bin")
        for program in "sh cat ls id grep basename sleep touch df kill".split():
            (root / "bin" / program).symlink_to("busybox")
        (root / "work/motto").write_text(motto + "\n")
        settings = ["--config.env=PATH=/bin", "--config.env=FLAVOUR=image", "--config.workingdir=/work"]
        for command in (
            ["umoci", "init", "--layout", image.split(":")[0]],
            ["umoci", "new", "--image", image],
            ["umoci", "insert", "--image", image, root, "/"],
            ["umoci", "config", "--image", image, *settings],
            [
                "skopeo",
                "copy",
                "--quiet",
                "--dest-tls-verify=false",
                f"oci:{image}",
                f"docker://{self.host}/{name}",
            ],
        ):
            subprocess.run(command, check=True)
        return f"{self.host}/{name}"

    def downloads(self):
        return (self.folder / "requests").read_text().count('"GET /v2/team/app/blobs/')

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def registry(tmp_path):
    registry = Registry(tmp_path)
    registry.image = registry.push("team/app:v1", "first")
    yield registry
    registry.stop()


def inside(site, image, line, *flags, **options):
    return site.run(
        "run", f"--image={image}", *flags, "--", "sh", "-c", line, **{"user": "nobody", **options}
    )


def test_a_job_runs_in_its_image_as_its_user_with_its_gpus_driver_and_mounts(site, registry, stand_in_nvml):
    driver = shutil.copytree(stand_in_nvml["LD_LIBRARY_PATH"], site.folder / "driver", symlinks=True)
    site.start_cluster(0)
    site.start_agent("n1", "--cpus=8", env={"LD_LIBRARY_PATH": str(driver)})
    make_devices(site)
    (site.folder / "data").mkdir(mode=0o777)
    (site.folder / "data/set").write_text("rows\n")
    site.run("secret", "set", "key", input="hunter2", user="nobody")

    script = f"""
        cat /work/motto /data/set $MUSTER_SECRETS_DIR/key; echo; id -un; echo $FLAVOUR $CHOSEN $PWD
        {TRY_DEVICES}
        ls ${{LD_LIBRARY_PATH%%:*}} | grep so.1
        df /dev/shm | grep -o "^tmpfs *[0-9]*"
        for path in /data/new /work/new new; do touch $path 2>/dev/null && echo wrote $path; done
        [ -e /etc/debian_version ] || grep CapEff /proc/self/status
        muster checkpointed
    """
    flags = ["--gpus=1", f"--mounts={site.folder}/data:/data:ro", "--env=CHOSEN=yes", "--secret-files=key"]
    lines = inside(site, registry.image, script, *flags, env={"FLAVOUR": "submitter"}).stdout.splitlines()
    assert int(lines.pop(9).split()[1]) * 1024 == shutil.disk_usage("/dev/shm").total
    assert lines == [
        *["first", "rows", "hunter2", "nobody", f"image yes {site.folder}"],
        *["nvidia3", "nvidiactl", "uverbs0", "libnvidia-ml.so.1", "wrote new", "CapEff:\t" + "0" * 16],
    ]
    assert site.job(1)["attempts"][0]["saved"] and (site.folder / "new").owner() == "nobody"
    assert inside(site, registry.image, "echo $FLAVOUR", "--env=FLAVOUR=mine", user=None).stdout == "mine\n"


def test_signals_and_the_exit_status_pass_as_they_do_on_the_node(cluster, registry):
    line = f"trap 'echo usr1 >> got' USR1; trap 'exit 7' TERM; echo > up; {cluster.gate()}"
    job = int(cluster.run("submit", f"--image={registry.image}", "sh", "-c", line, user="nobody").stdout)
    cluster.await_lines("up")
    cluster.run("signal", job, "--signal=USR1")
    assert cluster.await_lines("got") == ["usr1"]
    assert cluster.run("exec", job, "--", "cat", "/work/motto", user="nobody").stdout == "first\n"
    cluster.run("cancel", job)
    assert cluster.ended(job)["exit_code"] == 7


def test_an_image_is_cached_follows_its_tag_and_outlasts_its_registry(site, registry):
    site.start_cluster(1, "containers: {keep_images: 0s}")
    running = int(
        site.run(
            "submit",
            f"--image={registry.image}",
            "sh",
            "-c",
            f"echo > up; {site.gate()}; cat /work/motto",
            user="nobody",
        ).stdout
    )
    site.await_lines("up")
    downloads = registry.downloads()
    assert inside(site, registry.image, "cat /work/motto").stdout == "first\n"
    assert registry.downloads() == downloads > 0

    registry.push("team/app:v1", "second")
    assert inside(site, registry.image, "cat /work/motto").stdout == "second\n"
    site.open_gate()
    assert site.run("logs", "-f", running).stdout == "first\n", "an image in use is kept"
    registry.push("team/app:v1", "third")
    inside(site, registry.image, "true")
    cache = site.folder / "n1/images/65534"
    assert len(list(cache.glob("sha256:*"))) == 1 and cache.stat().st_mode & 0o077 == 0

    registry.stop()
    offline = inside(site, registry.image, "cat /work/motto")
    assert offline.stdout == "third\n" and "using this node's copy" in offline.stderr


def test_what_keeps_a_container_from_starting_is_said(cluster, registry):
    (cluster.folder / "private").mkdir(mode=0o700)
    (cluster.folder / "private/data").mkdir()
    for flags, cause in [
        ([f"--image={registry.host}/team/app:v9"], "manifest unknown"),
        (["--image=--privileged"], "not the name of an image"),
        (["--image=/images/app.sqsh"], "containers.runtime"),
        (["--mounts=/data"], "has no image"),
        ([f"--image={registry.image}", "--mounts=data"], "absolute paths"),
        ([f"--image={registry.image}", f"--mounts={cluster.folder}/private/data:/data"], "Permission denied"),
        ([f"--image={registry.image}"], "'python3' was not found"),
    ]:
        assert cause in cluster.refusal("run", *flags, "--", "python3", user="nobody")
    assert [node["state"] for node in cluster.json("nodes")] == ["idle", "idle"]


def test_srun_takes_the_options_of_pyxis(site, registry):
    rule = {"name": "ours", "images": [f"{registry.host}/team/*"]}
    site.start_cluster(2, json.dumps({"admission": {"rules": [rule]}}))
    (site.folder / "note").write_text("mounted\n")
    options = [
        f"--container-image={registry.image.replace('/', '#', 1)}",
        "--container-mounts=./note:/note:ro+rprivate",
    ]
    assert site.run("srun", *options, "cat", "motto", "/note", user="nobody").stdout == "first\nmounted\n"

    script = f"srun -n4 {' '.join(options)} --container-workdir=/bin sh -c 'echo $PWD $SLURM_PROCID' | sort"
    script += f"; srun -n1 -N1 --container-image={registry.host}/other:v1 sh -c true"
    site.ended(site.sbatch(script, "-N2", "-n4", "--output=out", user="nobody"))
    *ran, refused = site.await_lines("out", 5)
    assert ran == [f"/bin {rank}" for rank in range(4)] and "does not allow the image" in refused


def test_a_site_can_name_another_runtime(site):
    runtime = [
        "sh",
        "-c",
        'echo $MUSTER_IMAGE $MUSTER_WORKDIR ${MUSTER_MOUNTS##*,}; id -un; exec "$@"',
        "runtime",
    ]
    site.start_cluster(1, json.dumps({"containers": {"runtime": runtime}}))
    output = inside(site, "ubuntu", "echo ran", "--mounts=/usr:/host:ro").stdout
    assert output == f"docker.io/library/ubuntu:latest {site.folder} /usr:/host:ro\nnobody\nran\n"
