"""Writes the sample streams beside this file: `python replay_data/generate.py`. All of it is made up."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

SEED = 7
START = datetime(2025, 3, 3, tzinfo=UTC)  # a Monday
DAY = 86_400
PLACES = ["by the door of number", "with the neighbour at", "in the shed behind", "at the desk of floor"]
ELSEWHERE = ["today to locker", "urgently to the forwarder at unit", "to my new address, unit"]

Record = dict[str, Any]


def stamp(seconds: float) -> str:
    return (START + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def pick(draw: Random, **weights: float) -> str:
    return draw.choices(list(weights), list(weights.values()))[0]


def daylight(seconds: float) -> float:
    """1 in mid-afternoon, 0 in the small hours."""
    return 0.5 + 0.5 * math.cos(2 * math.pi * (seconds / DAY - 15 / 24))


def payments(draw: Random) -> Iterator[Record]:
    """Rare fraud that changes its ways half-way, and three bursts in which one stolen card is tested."""
    usual_amounts = {"grocery": 35, "fuel": 50, "restaurant": 28, "electronics": 160, "gift_cards": 30}
    bursts = {1800: "card-017", 3700: "card-142", 5200: "card-088"}
    seconds, burst_card, burst_left = 0.0, "", 0
    for number in range(6000):
        merchant = pick(draw, grocery=40, fuel=20, restaurant=28, electronics=8, gift_cards=4)
        country = pick(draw, GB=90, FR=4, DE=3, US=3)
        payment = {
            "card": f"card-{draw.randrange(200):03}",
            "merchant": merchant,
            "channel": pick(draw, chip=50, contactless=30, online=20),
            "country": country,
            "amount": usual_amounts[merchant] * draw.lognormvariate(0, 0.5),
            "km_from_home": draw.lognormvariate(2 if country == "GB" else 6.5, 0.8),
            "outcome": "genuine",
        }
        if number in bursts:
            burst_card, burst_left = bursts[number], 20
        if burst_left:
            burst_left -= 1
            payment |= {"card": burst_card, "channel": "online", "amount": draw.uniform(0.5, 2)}
            payment["outcome"] = "fraud"
        elif draw.random() < 0.025:
            payment |= _fraud(draw, early=number < 3000)
        seconds += draw.uniform(1, 8) if burst_left else draw.expovariate((0.3 + daylight(seconds)) / 160)
        payment |= {"amount": round(payment["amount"], 2), "km_from_home": round(payment["km_from_home"], 1)}
        yield {"payment_id": f"p{number:05}", "time": stamp(seconds)} | payment


def _fraud(draw: Random, early: bool) -> Record:
    """At first, electronics ordered from abroad. Later, gift cards bought near home."""
    if early:
        where = {"country": pick(draw, US=3, FR=1, GB=1), "km_from_home": draw.lognormvariate(6.5, 1)}
        what = {"merchant": "electronics", "channel": "online", "amount": draw.lognormvariate(6, 0.5)}
    else:
        where = {"country": "GB", "km_from_home": draw.lognormvariate(3, 0.8)}
        what = {"merchant": "gift_cards", "channel": "contactless", "amount": draw.uniform(55, 100)}
    return where | what | {"outcome": "fraud"}


def host_metrics(draw: Random) -> Iterator[Record]:
    """Three unlike hosts through a week. Each has one fault, at values that are normal for another.

    The database's slows the other two as well.
    """
    usual = {"web": (35, 40, 80), "database": (60, 82, 12), "batch": (12, 22, 300)}
    incidents = {"web": (900, "memory_percent", 82), "batch": (1300, "cpu_percent", 65)}
    incidents["database"] = (1700, "latency_ms", 85)
    for step in range(7 * 288):
        seconds = step * 300
        load = 0.8 + 0.4 * daylight(seconds)
        for host, (cpu, memory, latency) in usual.items():
            readings = {
                "cpu_percent": draw.gauss(cpu * load, 2),
                "memory_percent": draw.gauss(memory, 1.5),
                "latency_ms": latency * load * draw.lognormvariate(0, 0.08),
            }
            start, metric, level = incidents[host]
            if troubled := start <= step < start + 10:
                readings[metric] = draw.gauss(level, 2)
            if host != "database" and 1701 <= step < 1710:
                troubled, readings["latency_ms"] = True, 3 * readings["latency_ms"]
            rounded = {name: round(value, 1) for name, value in readings.items()}
            yield {"time": stamp(seconds), "host": host} | rounded | {"incident": int(troubled)}


def logins(draw: Random) -> Iterator[Record]:
    """A day of logins, with two password guessers and one address that tries many accounts."""
    events = []
    for _ in range(4000):
        user = draw.randrange(150)
        address = f"192.0.2.{user + 1}" if draw.random() < 0.9 else f"198.51.100.{draw.randrange(1, 200)}"
        result, client = pick(draw, ok=94, failed=6), pick(draw, browser=65, mobile=30, api=5)
        events.append((draw.uniform(0, DAY), user, address, client, result, 0))
    for hour, address, victim in (9, "203.0.113.5", 31), (14, "203.0.113.77", None), (20, "203.0.113.9", 112):
        for attempt in range(25):
            user = draw.randrange(150) if victim is None else victim
            events.append(
                (hour * 3600 + attempt * 6, user, address, pick(draw, browser=1, api=1), "failed", 1)
            )
    for seconds, user, address, client, result, attack in sorted(events):
        who = {"time": stamp(seconds), "user": f"user-{user:03}", "address": address}
        yield who | {"client": client, "result": result, "attack": attack}


def deliveries(draw: Random) -> Iterator[Record]:
    """Orders, and a label event when each arrives. Half-way, the best carrier becomes the worst."""
    events = []
    for number in range(2000):
        seconds, order = number * 900, f"o{number:04}"
        carrier, km = pick(draw, road=2, rail=2, air=1), round(draw.lognormvariate(5, 0.7))
        kilograms = round(draw.lognormvariate(0.7, 0.8), 1)
        trouble = {"road": 0.0, "rail": -3.0 if number < 1000 else 3.0, "air": -1.5}[carrier]
        late = trouble + 2 * math.log(km / 200) + 0.1 * kilograms + draw.gauss(0, 0.6) > 0
        record = {"kind": "record", "order": order, "time": stamp(seconds), "carrier": carrier}
        events.append((seconds, record | {"parcel": {"km": km, "kg": kilograms}}))
        if draw.random() < 0.95:  # the rest are never confirmed
            seconds += round(draw.uniform(4, 24) * 3600)
            label = {"kind": "label", "order": order, "time": stamp(seconds)}
            events.append((seconds, label | {"arrival": "late" if late else "on_time"}))
    for _, event in sorted(events, key=lambda timed: (timed[0], timed[1]["kind"] == "label")):
        yield event


def demand(draw: Random) -> Iterator[Record]:
    """Twelve weeks of a town's electricity. Half-way, solar panels begin to cut into it on sunny days."""
    weather = cloud = habit = 0.0
    for step in range(12 * 7 * 48):
        seconds, sun = step * 1800, max(2 * daylight(step * 1800 + 2 * 3600) - 1, 0)
        weather, cloud = 0.99 * weather + draw.gauss(0, 0.5), 0.9 * cloud + draw.gauss(0, 0.6)
        habit = 0.95 * habit + draw.gauss(0, 0.4)
        degrees, sunshine = 7 + 6 * daylight(seconds) + weather, sun / (1 + math.exp(cloud))
        is_weekend = seconds // DAY % 7 >= 5
        used = 40 + (18 if is_weekend else 30) * daylight(seconds) + 1.5 * max(14 - degrees, 0) + habit
        used += draw.gauss(0, 0.6) - (30 * sunshine if step >= 6 * 7 * 48 else 0)
        readings = {"degrees": round(degrees, 1), "sunshine": round(sunshine, 2), "megawatts": round(used, 1)}
        yield {"time": stamp(seconds)} | readings


def orders(draw: Random) -> Iterator[Record]:
    """A marketplace's fraud, of three kinds: a shop that turns bad, a stolen account, and a new one."""
    usual_amounts = [draw.lognormvariate(3.5, 0.9) for _ in range(400)]
    turns_bad = {shop: draw.uniform(0, 55 * DAY) for shop in draw.sample(range(300), 14)}
    seconds = 0.0
    for number in range(12_000):
        seconds += draw.expovariate(200 / DAY)
        customer, shop = draw.randrange(400), draw.randrange(300)
        amount, joined = usual_amounts[customer] * draw.lognormvariate(0, 0.25), -(30 + customer) * DAY
        note = f"{pick(draw, leave=3, put=1)} it {draw.choice(PLACES)}" if draw.random() < 0.3 else ""
        is_fraud = 0 < seconds - turns_bad.get(shop, math.inf) < 14 * DAY
        if draw.random() < 0.006:
            amount, is_fraud = amount * draw.uniform(3, 8), True
        elif draw.random() < 0.03:
            customer, joined = 400 + number, int(seconds - draw.uniform(0, 3 * DAY))
            if draw.random() < 0.2:
                note, is_fraud = f"{pick(draw, send=1, ship=1)} it {draw.choice(ELSEWHERE)}", True
        order = {"order_id": f"o{number:05}", "time": stamp(seconds), "customer": customer, "shop": shop}
        order |= {"joined": stamp(joined)[:10], "amount": round(amount, 2)}
        yield order | {
            "note": note and f"{note} {draw.randrange(1, 90)}",
            "outcome": "fraud" if is_fraud else "genuine",
        }


def chargebacks(draw: Random, sold: list[Record]) -> Iterator[Record]:
    """What the bank reports of those orders: only the frauds, days later, and with its own names."""
    end = datetime.fromisoformat(str(sold[-1]["time"]))
    for order in sold:
        if order["outcome"] == "fraud":
            delay = timedelta(days=draw.lognormvariate(0.3, 0.7))
            if (reported := datetime.fromisoformat(str(order["time"])) + delay) <= end:
                yield {
                    "disputed_order": order["order_id"],
                    "reported_at": reported.strftime("%Y-%m-%dT%H:%M:%SZ"),
                    "reason": pick(draw, unauthorised=3, undelivered=2),
                }


def as_csv(records: Iterable[Record]) -> str:
    rows, text = list(records), io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_json_lines(records: Iterable[Record]) -> str:
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def streams() -> dict[str, str]:
    """The text of each file, by name."""
    sold = list(orders(Random(SEED)))
    return {
        "payments.csv": as_csv(payments(Random(SEED))),
        "orders.csv": as_csv(sold),
        "shop/orders.csv": as_csv({k: v for k, v in order.items() if k != "outcome"} for order in sold),
        "shop/chargebacks.csv": as_csv(chargebacks(Random(SEED), sold)),
        "host_metrics.csv": as_csv(host_metrics(Random(SEED))),
        "logins.csv": as_csv(logins(Random(SEED))),
        "demand.csv": as_csv(demand(Random(SEED))),
        "deliveries.jsonl": as_json_lines(deliveries(Random(SEED))),
    }


if __name__ == "__main__":
    for name, text in streams().items():
        (Path(__file__).parent / name).write_text(text, encoding="utf-8", newline="\n")
