"""Sessions on chosen days, and a rule that was saved among them."""

from tests.holds.test_replay import Session
from toldonce.model import times


class PastSession(Session):
    def __init__(self, folder, session, days):
        """It takes place so many days from now, a second for each record."""
        self._began = times.shifted(times.now(), days=days)
        super().__init__(folder, session)

    def add(self, kind, **fields):
        return super().add(kind, **{"timestamp": times.shifted(self._began, seconds=len(self.records))} | fields)


def save_sessions(user_home, folder, days, *, sessions, breaches, others):
    """Save transcripts, a day apart, in each of which the agent runs `git stash` and harmless commands."""
    for number in range(sessions):
        session = PastSession(folder, f"s{days}-{number}", days + number)
        for command in [*["git stash"] * breaches, *["ls"] * others]:
            session.runs(command)
        session.agent("Done.").save(user_home)
