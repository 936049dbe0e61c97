"""No cluster runs here: the manifests are validated, and their commands run as local processes."""

import base64
import logging
import os
import shutil
import socket
from contextlib import ExitStack
from pathlib import Path
from subprocess import DEVNULL

import pytest
import yaml
from dask.utils import parse_bytes
from distributed.system import MEMORY_LIMIT
from distributed.worker_memory import parse_memory_limit

import sweep
from tests import s3
from tests.support import ROOT, assert_same_bits, finish, process

pytestmark = pytest.mark.system


@pytest.fixture(scope="module", params=["volume", "bucket"])
def variant(request):
    return request.param


@pytest.fixture(scope="module")
def rendered(tmp_path_factory, variant, minio):
    """The manifests, after the steps that the manual gives."""
    folder = shutil.copytree(
        ROOT / "deploy/kubernetes", tmp_path_factory.mktemp("deploy") / "kubernetes"
    )
    assert finish(folder / "make-keys.sh")[0] == 0
    if variant == "bucket":
        listed = folder / "kustomization.yaml"
        listed.write_text(listed.read_text().replace("# components:", "components:"))
        lines = (f"{name}={value}\n" for name, value in s3.variables(minio).items())
        (folder / "bucket/keys.env").write_text("".join(lines))
    status, text, err = finish("kubectl", "kustomize", folder)
    assert status == 0, err
    (folder / "rendered.yaml").write_text(text)
    return folder / "rendered.yaml"


def test_keys_are_made_by_an_old_openssl_and_a_failure_leaves_none(tmp_path):
    script = shutil.copy(ROOT / "deploy/kubernetes/make-keys.sh", tmp_path)
    (scratch := tmp_path / "scratch").mkdir()
    (broken := tmp_path / "openssl").write_text(
        f'#!/bin/sh\n[ "$1" = x509 ] && echo no room >&2 && exit 1\n{shutil.which("openssl")} "$@"'
    )
    broken.chmod(0o755)

    def make_keys(openssl):
        path = f"{Path(openssl).parent}:{os.environ['PATH']}"
        return finish(script, env={"PATH": path, "TMPDIR": str(scratch)})

    status, _, err = make_keys(broken)
    assert (status, "no room" in err, list(tmp_path.rglob("*.key"))) == (1, True, [])
    assert make_keys(os.environ["OLD_OPENSSL"])[0] == 0
    assert [key.name for key in tmp_path.rglob("*.key")] == ["tls.key"]
    check = "verify", "-x509_strict", "-CAfile", "ca.crt", "tls.crt"
    assert finish("openssl", *check, cwd=tmp_path / "tls")[0] == 0


def pods(rendered):
    templates = (
        item.get("spec", {}).get("template") for item in yaml.safe_load_all(rendered.read_text())
    )
    return {pod["metadata"]["labels"]["role"]: pod for pod in templates if pod}


def test_the_manifests_are_strictly_valid_and_locked_down(rendered):
    status, out, err = finish("kubernetes-validate", "--strict", rendered)
    listed = yaml.safe_load_all(rendered.read_text())
    items = {item["kind"]: item for item in listed if item["metadata"]["name"] != "sweep-bucket"}
    assert status == 0, out + err
    assert out.count("passed for resource") == rendered.read_text().count("\nkind:")
    assert "\nUSER 10001" in (ROOT / "deploy/Dockerfile").read_text()
    assert set(pods(rendered)) == {"scheduler", "worker", "driver"}
    assert items["Service"]["spec"]["selector"] == pods(rendered)["scheduler"]["metadata"]["labels"]
    for pod in pods(rendered).values():
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        assert (
            items["NetworkPolicy"]["spec"]["podSelector"]["matchLabels"].items()
            <= pod["metadata"]["labels"].items()
        )


def test_with_a_bucket_there_is_no_volume_and_only_the_driver_has_its_keys(rendered, variant):
    assert ("ersistentVolumeClaim" in rendered.read_text()) == (variant == "volume")
    have_keys = {role for role, pod in pods(rendered).items() if "sweep-bucket" in str(pod)}
    assert have_keys == ({"driver"} if variant == "bucket" else set())


def test_a_worker_may_use_its_pods_memory_on_a_node_with_many_cores(rendered):
    (container,) = pods(rendered)["worker"]["spec"]["containers"]
    options = dict(word.split("=") for word in container["command"] if "=" in word)
    of_the_pod = parse_bytes(container["resources"]["limits"]["memory"])
    given = options.get("--memory-limit", "auto"), int(options["--nthreads"])
    allowed = parse_memory_limit(*given, total_cores=96, logger=logging.getLogger())
    assert allowed == min(of_the_pod, MEMORY_LIMIT)


def test_the_manifests_own_commands_finish_a_sweep_over_tls(
    rendered, variant, minio, tmp_path, run, monkeypatch
):
    stored = {
        item["metadata"]["name"]: item
        for item in yaml.safe_load_all(rendered.read_text())
        if "data" in item
    }
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])

    def start(role, **options):
        """Lay out the pod's volumes in a folder, and move its paths and addresses there."""
        pod, home = pods(rendered)[role]["spec"], tmp_path / role
        (container,) = pod["containers"]
        moves = {"sweep-scheduler": "127.0.0.1", "0.0.0.0": "127.0.0.1", "8786": port}
        moves |= {"/etc/sweep": f"{home}/etc/sweep", "=/cubes": f"={home}/cubes"}

        def local(text):
            for old, new in moves.items():
                text = text.replace(old, new)
            return text

        for mount in container["volumeMounts"]:
            (folder := home / mount["mountPath"][1:]).mkdir(parents=True)
            volume = next(volume for volume in pod["volumes"] if volume["name"] == mount["name"])
            if "configMap" in volume:
                for name, text in stored[volume["configMap"]["name"]]["data"].items():
                    (folder / name).write_text(local(text))
            if "secret" in volume:
                for name, text in stored[volume["secret"]["secretName"]]["data"].items():
                    (folder / name).write_bytes(base64.b64decode(text))
        env = {variable["name"]: local(variable["value"]) for variable in container["env"]}
        for source in container.get("envFrom", []):
            secret = stored[source["secretRef"]["name"]]["data"]
            env |= {name: base64.b64decode(text).decode() for name, text in secret.items()}
        return process(*map(local, container["command"]), env=env, cwd=home, **options)

    with ExitStack() as stack:
        for role in "scheduler", "worker":
            stack.enter_context(start(role, stdout=DEVNULL, stderr=DEVNULL))
        driver = stack.enter_context(start("driver"))
        _, err = driver.communicate(timeout=240)
        assert driver.returncode == 0, err
        keyless = finish(
            "sweep",
            "run",
            "overfit",
            "-o",
            tmp_path / "x",
            "--scheduler",
            f"127.0.0.1:{port}",
            "--wait",
            2,
        )
        assert keyless[0] == 2
    for name, value in s3.variables(minio).items():
        monkeypatch.setenv(name, value)
    places = {"volume": tmp_path / "driver/cubes/cube.zarr", "bucket": "s3://cubes/cube.zarr"}
    assert_same_bits(sweep.open(places[variant]), run(rendered.with_name("spec.toml")))
