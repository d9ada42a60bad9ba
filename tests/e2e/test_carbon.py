"""Deferring jobs by forecasts from files and from mocks of the services, and reporting emissions."""

import base64
import json
import time
from urllib.parse import parse_qs, urlparse

import pytest
from harness import eventually
from mock_service import serving

FLEXIBLE = ["--gpus=8", "--time=1h", "--deadline=8h", "--optimize=carbon"]
GRAMS = [400, 400, 400, 400, 100, 400]


def hour(number, form="%FT%TZ"):
    return time.strftime(form, time.gmtime((time.time() // 3600 + number) * 3600))


def forecast_of(site):
    return site.api("GET", "/v1/grid")[1]["carbon"]


def test_a_job_is_deferred_by_a_file_and_follows_its_changes(site):
    file = site.folder / "grid.csv"

    def write(grams):
        draft = file.with_suffix(".new")
        draft.write_text("time,g/kWh\n" + "".join(f"{hour(at)},{value}\n" for at, value in enumerate(grams)))
        draft.replace(file)

    write(GRAMS)
    site.start_cluster(1, json.dumps({"carbon": {"file": str(file), "every": "1s"}, "gpu_watts": 1000}))
    job = site.submit("sleep 0.5", *FLEXIBLE)
    why = " ".join(site.run("why", job).stdout.split())
    assert "until power is cleanest: 100 g/kWh instead of 400, which saves 75%, about 2.4 kg" in why
    assert any(line.endswith(":00 100") for line in site.words("grid"))

    file.write_text("time,g/kWh\nnoon,1\n")
    eventually(lambda: "line 2" in forecast_of(site)["trouble"])
    site.server.kill()
    site.server.start()
    site.await_server()
    assert site.job(job)["reason"]["code"] == "deferred"

    write([360] * 4)
    assert site.ended(job)["state"] == "completed"
    total = site.json("usage")["total"]
    assert total["carbon_kg"] == pytest.approx(total["gpu_hours"] * 0.36, rel=0.05, abs=1e-4)
    assert "KG CO2" in site.run("usage").stdout


def electricity_maps(request):
    if (request.path, request.headers["auth-token"]) != ("/v3/carbon-intensity/forecast?zone=DE", "t0ken"):
        return 401, {"error": "no"}
    points = [
        {"datetime": hour(at), "carbonIntensity": None if at == 2 else value}
        for at, value in enumerate(GRAMS)
    ]
    return 200, {"zone": "DE", "updatedAt": hour(0), "forecast": points}


def watttime(request):
    if request.path == "/login":
        is_known = request.headers["Authorization"] == "Basic " + base64.b64encode(b"site:pa:ss").decode()
        return (200, {"token": "t0ken"}) if is_known else (403, "")
    if request.headers["Authorization"] != "Bearer t0ken" or parse_qs(urlparse(request.path).query)[
        "region"
    ] != ["DE"]:
        return 401, ""
    points = [{"point_time": hour(at), "value": value / 0.45359237} for at, value in enumerate(GRAMS)]
    return 200, {"data": points, "meta": {"units": "lbs_co2_per_mwh", "generated_at": hour(0)}}


def british_grid(request):
    time.strptime(request.path, "/intensity/%Y-%m-%dT%H:%MZ/fw48h")
    points = [
        {"from": hour(at, "%FT%H:%MZ"), "intensity": {"forecast": value, "actual": None}}
        for at, value in enumerate(GRAMS)
    ]
    return 200, {"data": points}


@pytest.mark.parametrize(
    "service, settings",
    [
        (electricity_maps, {"zone": "DE", "token": "t0ken"}),
        (watttime, {"zone": "DE", "user": "site", "password": "pa:ss"}),
        (british_grid, {}),
    ],
)
def test_a_service_defers_a_job_until_it_falls_silent(site, service, settings):
    is_down = site.folder / "down"
    with serving(lambda request: (503, "away") if is_down.exists() else service(request)) as url:
        source = {"service": service.__name__, "url": url, "every": "1s", **settings}
        site.start_cluster(1, json.dumps({"carbon": source}))
        eventually(lambda: forecast_of(site)["points"])
        job = site.submit("true", *FLEXIBLE)
        assert "100 g/kWh instead of 400" in site.job(job)["reason"]["text"]

        site.reconfigure({"carbon": {**source, "stale_after": "1s"}})
        eventually(lambda: (forecast_of(site)["good_until"] or 0) < time.time() + 5)
        is_down.touch()
        assert site.ended(job)["state"] == "completed"
        eventually(lambda: "HTTP 503" in forecast_of(site)["trouble"])
    assert "missing or stale" in site.run("grid").stdout


def test_a_missing_forecast_holds_no_job(site):
    site.start_cluster(1, json.dumps({"carbon": {"file": str(site.folder / "absent.csv")}}))
    assert site.output_of("echo ran", *FLEXIBLE) == "ran\n"
    assert "absent.csv" in forecast_of(site)["trouble"]
    assert "needs a deadline" in site.refusal("submit", "--optimize=carbon", "--", "true")
