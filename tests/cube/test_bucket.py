"""What only a bucket can do to a cube: its faults, its keys, its requests and its lease."""

import pickle
import random
import signal
import socket
import threading
import time
import traceback
from dataclasses import replace

import pytest

import sweep
from sweep import cube
from sweep.cube import lease, s3
from sweep.cube.keys import LOCK
from sweep.cube.storage import files_under
from sweep.engine import backlog, driver, plan
from tests.s3 import ACCESS_KEY, BUCKET, SECRET_KEY, Proxy, Reply, variables
from tests.support import (
    assert_same_bits,
    eventually,
    finish,
    long_lasso,
    process,
    small,
    whole,
    write_spec,
)

pytestmark = pytest.mark.system

SPEC = small(32, regularizer="lasso", lam=[1, 3])
GROWN = small(32, regularizer="lasso", lam=[1, 3, 10])


def objects(address):
    storage = cube.storage_at(address)
    return {key: storage.read(key) for key in files_under(storage)}


@pytest.fixture
def many_tiles(monkeypatch):
    """A spec of 400 tiles, whose records and weights are more keys than one page lists."""
    monkeypatch.setattr(plan, "TILE_BYTES", 1)
    return small(16, regularizer="lasso", n=[8, 9], qf=list(range(1, 21)), sigma2=list(range(10)))


@pytest.fixture
def short_lease(monkeypatch):
    for name, seconds in {"RENEWAL": 0.1, "TRUSTED": 0.5, "EXPIRY": 4}.items():
        monkeypatch.setattr(lease, f"{name}_SECONDS", seconds)
    monkeypatch.setattr(s3, "WRITE_SECONDS", 3)


@pytest.fixture
def same_commits(monkeypatch, tiny_tasks):
    """Every run of a spec commits as much, since neither its tasks' order nor its pace can vary."""
    monkeypatch.setattr(driver, "TASKS_PER_THREAD", 1)
    monkeypatch.setattr(driver.Dispatcher, "threads", lambda self: 1)
    monkeypatch.setattr(backlog, "SHARE_FOR_SHOWING", 1)


def spoiled(proxy, request, fault):
    if fault == "503":
        return Reply.error(503, "SlowDown")
    if fault == "dropped":
        return None
    if fault == "slow":
        time.sleep(0.2)
    reply = proxy.forward(request)
    if fault == "cut short":
        headers = {"Content-Length": str(len(reply.body))} | reply.headers
        return replace(reply, headers=headers, body=reply.body[: len(reply.body) // 2])
    return None if fault == "reply lost" else reply


@pytest.mark.parametrize("fault", ["slow", "503", "dropped", "cut short", "reply lost"])
def test_a_fault_costs_only_time(run, path, address, proxy, tiny_tasks, fault):
    """Every kind of request meets it, through a creation, a top-up, a growth and an overwrite."""
    rng, met = random.Random(0), set()

    def handle(request):
        is_spoilt = rng.random() < 0.15
        met.update([request.method] * is_spoilt)
        return spoiled(proxy, request, fault if is_spoilt else "")

    proxy.handle = handle
    for spec, options in (
        (SPEC, {}),
        (SPEC, {"trials": 48}),
        (GROWN, {}),
        (SPEC, {"overwrite": True}),
    ):
        assert_same_bits(run(spec, address, **options), run(spec, path, **options))
        assert whole(address)
    assert met == {"GET", "HEAD", "PUT", "DELETE"}


def test_the_first_reply_to_every_write_may_be_lost(run, address, proxy):
    seen = set()

    def handle(request):
        is_first = request.is_write and (request.key, request.body) not in seen
        is_first &= not request.key.endswith(LOCK) or len(seen) < 8
        seen.update([(request.key, request.body)] * is_first)
        return spoiled(proxy, request, "reply lost" if is_first else "")

    proxy.handle = handle
    assert_same_bits(run(SPEC, address), run(SPEC))
    assert objects(address)[LOCK] == b""


def test_an_outage_longer_than_the_lease_costs_only_time(run, address, proxy, short_lease):
    ends = []

    def handle(request):
        if not ends and request.is_write and "/eout/c." in request.key:
            ends.append(time.monotonic() + 1.5 * lease.EXPIRY_SECONDS)
        return None if ends and time.monotonic() < ends[0] else proxy.forward(request)

    proxy.handle = handle
    assert_same_bits(run(SPEC, address), run(SPEC))
    assert ends


def test_a_server_that_goes_away_is_not_taken_for_damage(run, address, proxy, monkeypatch, command):
    expected = run(SPEC, address)
    monkeypatch.setattr(s3, "PATIENCE_SECONDS", 0.0)
    monkeypatch.setattr(s3, "FIRST_PATIENCE_SECONDS", 0.0)
    proxy.requests.clear()
    assert command("status", address)[0] == 0
    for last in range(len(proxy.requests)):
        proxy.requests.clear()
        proxy.handle = lambda r, last=last: None if len(proxy.requests) > last else proxy.forward(r)
        status, out, err = command("status", address)
        assert (status > 0, out, "does not answer" in err) == (True, "", True)
    proxy.handle = proxy.forward
    assert_same_bits(sweep.open(address), expected)


def test_a_cube_of_many_tiles_is_paged_and_opens_in_five_requests(run, address, proxy, many_tiles):
    expected, curve = run(many_tiles, address), {"n": 9, "qf": 7, "sigma2": 3}
    storage = cube.storage_at(address)
    assert len(storage.listing("ledger/tiles").files) > 1000
    assert len(storage._client.tags_under(storage._root)) == len(files_under(storage)) > 3000
    assert whole(address)
    proxy.requests.clear()
    ds = sweep.open(address)
    assert len(proxy.requests) == 5, proxy.requests
    proxy.requests.clear()
    assert ds.sel(curve).sweep.optimal_lambda().equals(expected.sel(curve).sweep.optimal_lambda())
    assert proxy.requests
    assert all("0.0.1.6.3" in key for _, key in proxy.requests)


def without_conditions(proxy):
    def handle(request):
        headers = {name: each for name, each in request.headers.items() if name[:3] != "if-"}
        return proxy.forward(replace(request, headers=headers))

    return handle


def refusing_puts(status, code):
    return lambda proxy: lambda r: Reply.error(status, code) if r.is_write else proxy.forward(r)


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"http://127.0.0.1:{probe.getsockname()[1]}"


REFUSALS = {
    "no bucket": ({}, None, "no such bucket"),
    "access key": ({"AWS_ACCESS_KEY_ID": f"{ACCESS_KEY}-2"}, None, "refused the keys"),
    "secret key": ({"AWS_SECRET_ACCESS_KEY": f"{SECRET_KEY}-2"}, None, "refused the keys"),
    "no server": ({"AWS_ENDPOINT_URL": closed_port()}, None, "does not answer"),
    "read only": ({}, refusing_puts(403, "AccessDenied"), "refused the keys"),
    "conditions refused": ({}, refusing_puts(501, "NotImplemented"), "no conditional puts"),
    "conditions ignored": ({}, without_conditions, "no conditional puts"),
}


@pytest.mark.parametrize("case", list(REFUSALS))
def test_a_bucket_that_cannot_serve_is_refused_before_any_work(
    run, address, proxy, monkeypatch, computed, case
):
    changed, server, cause = REFUSALS[case]
    with monkeypatch.context() as patch:
        patch.setattr(s3, "FIRST_PATIENCE_SECONDS", 0.2)
        for name, value in changed.items():
            patch.setenv(name, value)
        patch.setattr(proxy, "handle", server(proxy) if server else proxy.forward)
        with pytest.raises(sweep.InputError, match=cause) as caught:
            run(SPEC, address.replace(BUCKET, "other") if case == "no bucket" else address)
    shown = "".join(traceback.format_exception(caught.value))
    assert ACCESS_KEY not in shown and SECRET_KEY not in shown
    assert not computed
    assert not objects(address)


def test_no_key_reaches_the_cube_a_page_or_a_pickle(address, proxy, tmp_path):
    spec = write_spec(tmp_path / "spec.toml", SPEC)
    commands = (
        ("run", spec, "-o", address),
        ("status", address),
        ("best", address),
        ("plot", address, "-o", tmp_path / "figure.svg"),
        ("report", address, "-o", tmp_path / "page.html"),
    )
    shown = []
    for command in commands:
        status, out, err = finish("sweep", *command, cwd=tmp_path)
        assert status == 0, err
        shown.append((out + err).encode())
    shown += [file.read_bytes() for file in tmp_path.iterdir()]
    shown += [*objects(address).values(), pickled := pickle.dumps(sweep.open(address))]
    assert not any(key.encode() in each for each in shown for key in (ACCESS_KEY, SECRET_KEY))
    assert_same_bits(pickle.loads(pickled).load(), sweep.open(address).load())


@pytest.mark.parametrize("change", [{"trials": 64}, {"overwrite": True}, {"spec": GROWN}])
def test_writes_that_a_stalled_run_has_on_their_way_undo_nothing(
    run, address, minio, proxy, short_lease, same_commits, monkeypatch, change
):
    """From some write on, all of its requests are held until a later run has finished."""
    first = {"spec": SPEC} | change
    run(SPEC, f"{address}-counted")
    proxy.requests.clear()
    run(path=f"{address}-counted", **first)
    writes = [(m, k) for m, k in proxy.requests if m in ("PUT", "DELETE") and not k.endswith(LOCK)]
    deletes = [i for i, (method, _) in enumerate(writes) if method == "DELETE"]
    for stall_at in sorted({0, 1, len(writes) // 3, len(writes) // 2, deletes[0], deletes[-1]}):
        place = f"{address}-{stall_at}"
        run(SPEC, place)
        with Proxy(minio) as slow:
            stalled, woken, errors, sent = threading.Event(), threading.Event(), [], []

            def hold(request, slow=slow, at=stall_at, sent=sent, stalled=stalled, woken=woken):
                if request.is_write and not request.key.endswith(LOCK):
                    sent.append(request)
                if len(sent) > at:
                    stalled.set()
                    woken.wait()
                return slow.forward(request)

            def stalling_run(storage, errors=errors):
                try:
                    run(path=storage, **first)
                except sweep.RunError as error:
                    errors.append(str(error))

            slow.handle = hold
            with monkeypatch.context() as patch:
                patch.setenv("AWS_ENDPOINT_URL", variables(slow.port)["AWS_ENDPOINT_URL"])
                thread = threading.Thread(target=stalling_run, args=(cube.storage_at(place),))
            thread.start()
            assert stalled.wait(60), errors
            newer = run(path=place, **first | {"trials": 80})
            files = objects(place)
            woken.set()
            thread.join()
        assert "took over" in errors[0]
        assert objects(place).items() >= files.items()
        assert_same_bits(sweep.open(place), newer)
        assert whole(place)


def test_a_stopped_process_loses_its_lease_within_a_minute_and_wakes_to_no_harm(
    run, address, proxy, tmp_path
):
    """With the real times. While it lives, a second run is refused."""
    written = long_lasso(2**21)
    command = "sweep", "run", write_spec(tmp_path / "spec.toml", written), "-o", address
    with process(*command) as first:
        eventually(lambda: ("PUT", f"{address}/zarr.json".split("/", 3)[3]) in proxy.requests)
        with pytest.raises(sweep.InputError, match="another run is writing"):
            run(written, address)
        first.send_signal(signal.SIGSTOP)
        assert not whole(address)
        status, _, err = finish(*command)
        assert (status, "for the lease" in err) == (0, True), err
        files = objects(address)
        first.send_signal(signal.SIGCONT)
        assert "took over" in first.communicate(timeout=60)[1]
        assert first.returncode == 1
    assert lease.TRUSTED_SECONDS + s3.WRITE_SECONDS < lease.EXPIRY_SECONDS < 60
    assert objects(address).items() >= files.items()
    assert whole(address)
    assert_same_bits(sweep.open(address), run(written))
