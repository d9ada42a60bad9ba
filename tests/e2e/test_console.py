"""The web console, in a real Chromium."""

import json
import re

import browser
import pytest
import test_sso
from harness import eventually
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

provider = test_sso.provider

VIEWS = {
    "": "Overview",
    "jobs": "Jobs",
    "jobs/new": "Submit a job",
    "pipelines": "Pipelines",
    "services": "Services",
    "map": "Map",
    "queues": "Queues",
    "timeline": "Timeline",
    "nodes": "Nodes",
    "nodes/n1": "n1",
    "usage": "Usage",
    "whatif": "What if",
    "audit": "Audit",
}


class Console:
    """Finds things as a person does: by what they say."""

    def __init__(self, driver, site):
        self.driver, self.site = driver, site

    def open(self, view=""):
        self.driver.get(f"http://{self.site.json('status')['address']}/console/{view}")

    def sign_in(self):
        self.driver.get(self.site.run("console").stdout.strip())
        self.see("Sign out")
        return self

    def text(self):
        return " ".join(self.driver.execute_script("return document.body.innerText").split())

    def see(self, text):
        eventually(lambda: text in self.text(), f"the page to say {text!r}")

    def find(self, xpath):
        return eventually(lambda: self.driver.find_elements(By.XPATH, xpath), xpath)[0]

    def press(self, label, within=""):
        named = f"//*[self::button or self::a][normalize-space()='{label}' or @aria-label='{label}']"

        def pressed():
            try:
                self.find(f"{within}{named}[not(@disabled or @aria-disabled='true')]").click()
                return True
            except StaleElementReferenceException:
                return False

        eventually(pressed)

    def fill(self, **fields):
        for name, text in fields.items():
            field = self.find(f"//*[@name='{name}']")
            field.clear()
            field.send_keys(text)

    def is_settled(self):
        return not self.driver.find_elements(By.CSS_SELECTOR, ".loading, [aria-busy=true]")


@pytest.fixture(scope="module")
def driver():
    if not browser.is_installed():
        pytest.skip("needs chromium and chromedriver")
    with browser.chromium() as driver:
        yield driver


@pytest.fixture
def console(driver, site):
    browser.resize(driver, 1360, 900)
    driver.get_log("browser")
    console = Console(driver, site)
    yield console
    print("--- the page:", console.text())
    # The browser logs each refusal and each lost connection, but nothing else should go wrong.
    log = [entry for entry in driver.get_log("browser") if entry["level"] == "SEVERE"]
    is_ours = "/console/" in driver.current_url
    driver.execute_script("localStorage.clear()" if is_ours else "")
    driver.get("about:blank")
    assert [entry for entry in log if entry["source"] != "network"] == []


def test_a_user_signs_in_submits_a_job_watches_its_output_by_rank_and_cancels_it(cluster, console):
    console.open("jobs")
    console.fill(token="user-wrong")
    console.press("Sign in")
    console.find("//*[@role='alert']")
    console.fill(token=cluster.token())
    console.press("Sign in")
    console.see("No jobs yet")

    console.press("Submit a job")
    command = (
        f"echo rank $MUSTER_NODE_RANK of $MUSTER_NODE_COUNT; {cluster.gate()}; echo $((6 * 7))nd; sleep 600"
    )
    console.fill(command=command, name="gang", gpus="99")
    console.press("Submit")
    console.see("The job can never run")
    console.fill(gpus="16")
    console.press("When would it start?")
    console.see("It would start now")
    console.press("Submit")
    console.see("rank 0 of 2")
    assert "42nd" not in console.text()
    cluster.open_gate()
    console.see("rank 0 of 2 42nd")
    Select(console.find("//select[@aria-label='Rank']")).select_by_index(1)
    console.see("rank 1 of 2")
    console.driver.refresh()
    console.see("rank 1 of 2")

    console.press("Cancel")
    console.press("Cancel the job")
    console.see("Cancelled by")
    console.press("Sign out")
    console.see("Sign in")
    assert len(cluster.json("token", "list")) == 1


def test_pools_show_their_trouble_and_usage_its_emissions(site, console):
    shape = {"max_nodes": 2, "gpus": "h100:8", "cpus": 64, "memory": "512G", "price": 36, "wait": "0s"}
    pools = [{"name": "cloud", "provider": "/bin/false", **shape}]
    site.start_cluster(1, json.dumps({"pools": pools, "carbon": {"hourly": [400] * 9}, "currency": "EUR"}))
    site.submit(site.gate(), "--gpus=8")
    site.submit("true", "--gpus=8")
    console.sign_in().open("nodes")
    for text in ("cloud", "36.00 EUR", "its provider's list failed"):
        console.see(text)
    console.open("usage")
    console.see("CO₂")


def test_jobs_are_sent_to_peers_and_followed_there(federation, console):
    home = federation.home
    home.submit(home.gate(), "--gpus=8", "--name=resident")
    console.sign_in().open("jobs/new")
    console.fill(command="echo $((6 * 7))nd; sleep 600", name="traveller", gpus="8")
    Select(console.find("//select[@name='cluster']")).select_by_value("auto")
    console.press("When would it start?")
    console.see("In cluster east")
    console.press("Submit")
    console.see("42nd")
    assert console.driver.current_url.replace("%3A", ":").endswith("/jobs/east:1")

    federation.links["west"].is_down = True
    console.open("jobs?cluster=all")
    for text in ("resident", "traveller", "west can't be reached"):
        console.see(text)
    console.open("jobs/east:1")
    console.press("Cancel")
    console.press("Cancel the job")
    assert federation.peers["east"].ended(1)["state"] == "cancelled"
    assert home.job(1)["state"] == "running"


def test_one_click_applies_advice_to_a_waiting_job(cluster, console):
    cluster.submit(cluster.gate(), "--gpus=8", "--time=1h")
    job = cluster.submit(cluster.gate(), "--gpus=16")
    console.sign_in().open("jobs")
    console.press(f"Hold job {job}")
    console.press(f"Release job {job}")
    eventually(lambda: cluster.job(job)["reason"]["code"] == "resources")
    console.open(f"jobs/{job}")
    console.see("It should start in")
    console.press("Apply", within="//div[contains(@class, 'advice')][contains(., '8 GPUs')]")
    console.see("It has written nothing yet")
    assert (cluster.job(job)["state"], cluster.job(job)["gpus"]) == ("running", 8)


def test_a_node_is_found_on_the_map_and_drained_by_keyboard(cluster, console):
    console.sign_in().press("Map")
    canvas = console.find("//canvas")
    canvas.send_keys(Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    console.see("n2, GPU 1")
    canvas.send_keys(Keys.ENTER)
    console.find("//button[.='Drain']").send_keys(Keys.ENTER)
    console.find("//dialog[@open]")
    console.driver.switch_to.active_element.send_keys("a loud fan", Keys.ENTER)
    console.see("a loud fan")
    assert cluster.json("nodes", "n2")["state"] == "drained"
    console.press("Resume")
    cluster.await_node("n2", "idle")
    console.press("Audit")
    console.see("drainNode n2")


def test_a_what_if_shows_who_gains(site, console):
    site.start_cluster(1)
    # The second waits for longer than the second within which a replay takes two waits for the same.
    jobs = [site.submit(line, "--gpus=8") for line in (f"{site.gate()}; sleep 1.5", "true")]
    site.open_gate()
    site.run("wait", *jobs)
    console.sign_in().press("What if")
    console.see("By Little's law")
    console.fill(yaml="queus: []")
    console.press("Replay the period")
    console.see("id you mean 'queues'")
    console.fill(yaml="queues: [{name: default}]", count="1", like="n1")
    console.press("Replay the period")
    console.see("GPUs 8 8 16")
    console.see("Gains")
    console.find("//summary[contains(., 'peers')]").click()
    console.fill(count="1", without="n1", peer="nodes: [{names: e1, cpus: 64, memory: 512G, gpus: 'h100:8'}]")
    console.press("Replay the period")
    console.see("Sent to the peer 0 0 1")


def test_a_pipeline_is_drawn_rerun_and_cancelled(cluster, console):
    attack = "<img src=x>"
    first = {"name": "first", "matrix": {"v": attack}, "command": "[ -e again ] && sleep 99"}
    jobs = [first, {"name": "second", "after": ["first"], "command": "true"}]
    cluster.api(
        "POST",
        "/v1/pipelines",
        {"name": "tune", "jobs": [{**job, "directory": str(cluster.folder)} for job in jobs]},
    )
    console.sign_in().press("Pipelines")
    console.press("tune")
    console.find(f"//*[@class='graph']/a[@class='failed']/strong[.='first[v={attack}]']")
    assert len(console.driver.find_elements(By.CSS_SELECTOR, ".graph path.after")) == 1
    cluster.open_gate("again")
    console.press("Rerun what failed")
    console.find("//*[@class='graph']/a[@class='running']")
    console.press("Cancel")
    console.press("Cancel the pipeline")
    eventually(lambda: cluster.json("pipeline", "show", "1")["state"] == "cancelled")


def test_users_text_stays_text_in_every_view_and_each_fits_a_phone(cluster, console):
    attack = "<img src=x onerror=document.title='hit'>"
    job = cluster.submit(
        f'echo "{attack}"; {cluster.gate()}',
        "--gpus=16",
        "--time=1h",
        f"--name={attack}",
        f"--project={attack}",
    )
    cluster.submit("true", "--gpus=8", f"--name={attack}")
    cluster.run("node", "drain", "n1", f"--reason={attack}")
    console.sign_in()
    with_the_text = {"", "jobs", "timeline", "nodes", "nodes/n1", "audit", f"jobs/{job}", "usage?by=project"}
    for view, title in {**VIEWS, f"jobs/{job}": attack, "usage?by=project": "Usage"}.items():
        browser.resize(console.driver, 1360, 900)
        console.open(view)
        console.see(attack if view in with_the_text else title)
        eventually(lambda: console.is_settled() and console.driver.title == f"{title} · muster", view)
        assert not console.driver.find_elements(By.CSS_SELECTOR, "img, [role=alert]"), view
        browser.resize(console.driver, 375, 700)
        eventually(
            lambda: console.driver.execute_script("return document.documentElement.scrollWidth") <= 375, view
        )
    console.open(f"jobs/{job}")
    assert console.find("//pre[@aria-label='Output']").text == attack


def test_jobs_are_searched_and_paged_from_the_newest(cluster, console):
    cluster.run("wait", cluster.submit("true", "--name=needle-ended"))
    for number in range(55):
        cluster.api("POST", "/v1/jobs", {"command": "true", "hold": True, "name": f"hay-{number}."})
    cluster.submit("true", "--name=needle-held", "--hold")
    console.sign_in().open("jobs")
    console.see("needle-held")
    assert "hay-0." not in console.text()
    console.press("Older")
    console.see("hay-0.")
    console.find("//main").send_keys("/")
    console.driver.switch_to.active_element.send_keys("needle")
    eventually(lambda: re.findall(r"needle-\w+|hay", console.text()) == ["needle-held", "needle-ended"])


def test_a_lost_connection_is_shown_and_heals(cluster, console):
    job = cluster.submit(f"echo one$((0)); {cluster.gate()}; echo two$((0)); sleep 600")
    console.sign_in().open(f"jobs/{job}")
    console.see("one0")
    cluster.server.kill()
    console.see("The connection to the server is lost")
    assert "one0" in console.text()
    cluster.open_gate()
    cluster.server.start()
    console.see("Output one0 two0 Placement")
    eventually(lambda: "is lost" not in console.text())
    (session,) = cluster.json("token", "list")
    cluster.run("token", "revoke", session["id"])
    console.see("Your session has ended")


def test_many_windows_share_one_stream_and_a_link_replaces_no_session(cluster, console):
    job = cluster.submit(r"printf '\e[1mbold\e(B\e]0;title\a 1%%\r99%% \n'; sleep 600")
    first = console.sign_in().driver.current_window_handle
    for _ in range(6):
        console.driver.switch_to.new_window("window")
        console.open(f"jobs/{job}?attempt=-1&rank=9")
        assert console.find("//pre[@aria-label='Output']").text.strip() == "99%"
    console.press("Cancel")
    console.press("Cancel the job")
    console.see("Cancelled by")
    for window in set(console.driver.window_handles) - {first}:
        console.driver.switch_to.window(window)
        console.driver.close()
    console.driver.switch_to.window(first)
    console.driver.get(cluster.run("console").stdout.strip())
    console.see("already, so the link was not used")


def test_a_viewer_is_offered_nothing_that_would_be_refused(cluster, console):
    job = cluster.submit("true", "--hold")
    console.open(f"jobs/{job}")
    console.fill(token=cluster.token("--role=viewer"))
    console.press("Sign in")
    console.see("Held by")
    assert "Cancel" not in console.text() and "Audit" not in console.text()
    console.open("nodes/n1")
    console.see("Health evidence")
    assert "Drain" not in console.text()
    console.open("audit")
    console.see("This takes an administrator")


def test_the_link_that_up_prints_signs_in_once(site, console):
    with site.popen("up", "--state", site.socket.parent, "--listen=127.0.0.1:0") as up:
        try:
            link = next(line for line in up.stdout if "#ticket=" in line).strip()
            console.driver.get(link)
            console.see("GPUs allocated")
            assert "ticket" not in console.driver.current_url
            console.press("Sign out")
            console.see("Sign in")
            console.driver.get(link)
            console.see("This link has been used")
        finally:
            up.terminate()


@pytest.mark.root
def test_single_sign_on_comes_back_to_the_same_view_with_the_groups_role(site, console, provider):
    site.start_cluster(1, json.dumps(provider.config))
    console.open("nodes/n1")
    console.press("Use single sign-on")
    console.fill(login="ada+lab+ops", password="any")
    console.press("Sign-in")
    console.press("Continue")
    console.see("games operator")
    console.see("Drain")
    assert console.driver.current_url.endswith("/console/nodes/n1")
    console.open("?code=stolen&state=guessed")
    console.see("That sign-in was not begun here")
