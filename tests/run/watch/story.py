"""What happens to the fleet that these tests watch. Each fault is a start and an end."""

from tests.run.prometheus.servers import PODS, Fleet, hours_ago

START = hours_ago(26)
CHECKOUT = [pod for pod in PODS if pod.startswith("checkout")]
QUERIES = ["up", "queue_latency_seconds", "http_requests_total"]
MARKUP = "<img src=x onerror=alert(1)>\"'&"


def minute(number):
    """Counted from the end of twelve hours of history."""
    return START + 12 * 3600 + 60 * number


OLD = minute(-130), minute(-120)  # on one pod of search
FAULT = minute(10), minute(45)  # on the three of checkout
WORSE = minute(200), minute(220)  # on them too, and far larger
END = minute(300)


def fleet():
    made = Fleet(START, END + 1)
    made.slow_down(["search-1"], *OLD)
    for span, factor in ((FAULT, 5), (WORSE, 100)):
        made.slow_down(CHECKOUT, *span, factor)
    old = made.name("queue_latency_seconds", "search-1")
    made.values[made.name("queue_latency_seconds", "search-1", path=MARKUP)] = made.values.pop(old)
    return made
