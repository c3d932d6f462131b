"""The pages among real programs: Firefox, an HTTPS proxy, and a model's server."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import howsure
from tests.annotation.firefox import firefox
from tests.annotation.pages import answered, first_link, press, send, started
from tests.annotation.raters import Rater, careful, exported, fetch, outputs, running, serve
from tests.kit import codes, write
from tests.programs import free_port, listening, transformers_serve

pytestmark = pytest.mark.slow
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off; client_body_temp_path body; proxy_temp_path proxy;
    server {{
        listen 127.0.0.1:{outer} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        location / {{ proxy_pass http://127.0.0.1:{inner}; }}
    }}
}}
"""
ENTER, ESCAPE = "\ue007", "\ue00c"


def installed(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


def test_a_pairwise_job_in_firefox_behind_an_https_proxy():
    browser, nginx = installed("firefox", "firefox-esr"), installed("nginx")
    certificate = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    subprocess.run([installed("openssl"), *certificate.split()], check=True, capture_output=True)
    inner, outer, sources = free_port(), free_port(), outputs(4)
    write("nginx.conf", NGINX.format(inner=inner, outer=outer))
    for own in sources.values():
        own["prediction"] = [f"{text}\n\n**Bold**, and `code`." for text in own["prediction"]]
    url = f"https://127.0.0.1:{outer}"
    with (
        serve(sources, port=inner, url=url, open_link=True, items_per_rater=4) as serving,
        listening([nginx, "-p", Path.cwd(), "-c", "nginx.conf", "-e", "stderr"], outer),
        firefox(browser) as tab,
    ):
        links = serving.extra["links"]
        assert (links["open"].startswith(url), codes(serving)) == (True, set())
        tab.ask("Navigate", url=f"{links['open']}?name=W1")
        tab.wait_for("Before you start")
        tab.type(ENTER)
        assert "Bold, and code." in tab.wait_for("Item 1 of")
        tab.type(f"scdraft{ESCAPE}")
        assert "**Bold**" in tab.wait_for("Not saved")
        tab.ask("Navigate", url=f"{links['open']}?name=W1")
        for at in range(4):
            tab.wait_for(f"Item {at + 1} of")
            tab.type(ESCAPE)  # which ends the kept comment
            side = careful(
                tab.value("[...document.querySelectorAll('.text')].map(t => t.textContent)")
            )
            tab.click(f"[value={side}]") if at % 2 else tab.type(side * 2, gap=200)
        tab.wait_for("Thank you")
        code = tab.value("document.querySelector('.code').textContent")
        tab.ask("Navigate", url=links["owner"])
        assert code in tab.wait_for("Raters")
        tab.click("form[action$=invite] button")
        tab.wait_for("rater-1")
        assert tab.value("document.querySelector('.link').value").startswith(f"{url}/r/")
    rows = exported(everything=True)
    assert [row["a" if row["winner"] == "left" else "b"] for row in rows] == ["sys-north"] * 4
    assert [(row["rater"], row["comment"]) for row in rows[:2]] == [("W1", "draft"), ("W1", "")]


def test_an_arena_on_transformers_serve_which_then_stalls(page, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with (
        transformers_serve(name) as (spec, process),
        serve(model=[f"served={spec}", f"here=hf:{name}"], max_tokens=24, timeout=40) as serving,
    ):
        tab = started(page, first_link(serving))
        send(tab, "What is the capital of France?")
        first, second = answered(tab)
        assert ("Paris" in first, second) == (True, first)
        press(tab, "t")
        press(tab, "Enter")
        process.send_signal(signal.SIGSTOP)
        send(tab, "What is your name?")
        assert "could not answer" in tab.get_by_role("alert").inner_text(timeout=50_000)
        assert "served is resting" in page(serving.extra["links"]["owner"]).inner_text("#models")
        process.send_signal(signal.SIGCONT)
        press(tab, "Control+Enter")
        answered(tab)
        press(tab, "t")
    assert howsure.annotate_export().extra["annotation"]["votes"] == 2


def test_ctrl_c_in_the_middle_of_a_local_models_answer():
    name = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
    models = "--model", f"one={name}", "--model", f"two={name}"
    with running("--port=0", "--max-tokens=3000", *models) as (process, links):
        rater = Rater(links["raters"]["rater-1"])
        fetch(f"{rater.link}/ask", {"prompt": "Write a very long story about a lighthouse."})
        assert "are answering" in rater.look().text
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
