"""How near an application, as a Python function, comes to the rate that its concurrency allows."""

import asyncio
import json
import time

import howsure
from bench.measuring import Row, timed

DELAY, AT_ONCE, ROUNDS = 0.1, 32, 100


async def awaiting(question):
    await asyncio.sleep(DELAY)
    return json.dumps({"echo": question})


def sleeping(question):
    time.sleep(DELAY)
    return json.dumps({"echo": question})


def functions(folder):
    """The whole call is timed: reading the cases, storing the outputs, checking and analysis."""

    def run(application, size):
        checks = [{"json": True}, {"field": "echo", "equals": "{prompt}"}]
        cases = [{"prompt": f"question {at} of {size}", "checks": checks} for at in range(size)]
        result = howsure.run(cases, model=application, concurrency=AT_ONCE, out=folder)
        assert (result.extra["runs"][0]["computed"], result.estimates[0].value) == (size, 1)

    for name, application, least in (("An async", awaiting, 0.85), ("A plain", sleeping, 0)):
        run(application, 2)  # imports
        seconds = timed(lambda application=application: run(application, ROUNDS * AT_ONCE))[0]
        share = ROUNDS * DELAY / seconds
        yield Row(
            f"{name} function that takes 100 ms, {AT_ONCE} at once, {ROUNDS * AT_ONCE:,} cases",
            f"{ROUNDS * AT_ONCE / seconds:.0f} a second",
            f"at most {AT_ONCE / DELAY:.0f}",
            f"{share:.0%}",
            f"{least:.0%}" * bool(least),
            share >= least,
        )
