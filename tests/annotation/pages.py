"""A rater in a browser, and a slow line."""

import asyncio
import time

from howsure.annotation import server

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


def settled(tab):
    """Without the moment for which a new page's buttons are shut."""
    tab.wait_for_load_state()
    tab.evaluate("document.getAnimations().forEach((each) => each.finish())")
    return tab


def press(tab, key):
    """A key that leads to another page."""
    with settled(tab).expect_navigation():
        tab.keyboard.press(key)
    settled(tab)


def click(tab, name, within=None):
    with settled(tab).expect_navigation():
        (within or tab).get_by_role("button", name=name).click()
    settled(tab)


def first_link(serving):
    return next(iter(serving.extra["links"]["raters"].values()))


def started(page, link, **options):
    tab = page(link, **options)
    click(tab, "Start")
    return tab


def send(tab, prompt):
    tab.get_by_role("textbox").fill(prompt)
    click(tab, "Send")


def answered(tab):
    tab.get_by_role("button", name="A is better").wait_for(timeout=60_000)
    return settled(tab).locator(".answer .text").all_text_contents()


def in_view(tab, element):
    box, size = element.bounding_box(), tab.viewport_size
    return (
        min(box["x"], box["y"]) >= 0
        and box["x"] + box["width"] <= size["width"]
        and box["y"] + box["height"] <= size["height"]
    )


def delay_replies(monkeypatch, seconds):
    """A server that is started next acts on a form at once, and answers it so much later."""
    make = server.application

    def delayed(*arguments):
        application = make(*arguments)

        async def answer(scope, receive, send):
            async def send_late(message):
                if scope["method"] == "POST" and message["type"] == "http.response.start":
                    await asyncio.sleep(seconds)
                await send(message)

            await application(scope, receive, send_late)

        return answer

    monkeypatch.setattr(server, "application", delayed)


def twice(tab, button, gap, how="tap"):
    """Two taps, clicks or presses of its key. The browser is not asked to wait for the first."""
    box, key = button.bounding_box(), button.get_attribute("data-key")
    place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    events = {
        "tap": [
            ("Touch", {"type": "touchStart", "touchPoints": [place]}),
            ("Touch", {"type": "touchEnd", "touchPoints": []}),
        ],
        "click": [
            ("Mouse", {"type": kind, "button": "left", "clickCount": 1, **place})
            for kind in ("mousePressed", "mouseReleased")
        ],
        "key": [("Key", {"type": kind, "key": key}) for kind in ("keyDown", "keyUp")],
    }[how]
    session = tab.context.new_cdp_session(tab)
    for due in (0, time.monotonic() + gap):
        time.sleep(max(0, due - time.monotonic()))
        for device, event in events:
            session.send(f"Input.dispatch{device}Event", event)
