"""One replica's counters, in Prometheus's text format. They name routes, never an organisation, project or member."""

from collections import Counter, defaultdict

_BUCKET_SECONDS = (0.005, 0.025, 0.1, 0.5, 2.5, float("inf"))


class Metrics:
    """Used from the event loop alone."""

    def __init__(self) -> None:
        self._requests: Counter[tuple[str, int]] = Counter()
        self._buckets: Counter[tuple[str, float]] = Counter()
        self._seconds: defaultdict[str, float] = defaultdict(float)

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests[route, status] += 1
        self._seconds[route] += seconds
        self._buckets.update((route, bound) for bound in _BUCKET_SECONDS if seconds <= bound)

    def text(self) -> str:
        requests, seconds = "toldonce_team_requests_total", "toldonce_team_request_seconds"
        lines = [f"# HELP {requests} Requests answered.", f"# TYPE {requests} counter"]
        for (route, status), count in sorted(self._requests.items()):
            lines.append(f'{requests}{{route="{route}",status="{status}"}} {count}')
        lines += [f"# HELP {seconds} Time to answer.", f"# TYPE {seconds} histogram"]
        for route, total in sorted(self._seconds.items()):
            for bound in _BUCKET_SECONDS:
                written = str(bound).replace("inf", "+Inf")
                lines.append(f'{seconds}_bucket{{route="{route}",le="{written}"}} {self._buckets[route, bound]}')
            lines.append(f'{seconds}_sum{{route="{route}"}} {total:.6f}')
            lines.append(f'{seconds}_count{{route="{route}"}} {self._buckets[route, _BUCKET_SECONDS[-1]]}')
        return "\n".join(lines) + "\n"
