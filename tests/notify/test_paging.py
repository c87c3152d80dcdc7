"""Who is told what and when, on a clock that the test moves. Every step includes a restart."""

import pytest

from tests.notify.people import MINUTE, START, alert
from vitalmend.agent.notify.dispatcher import Dispatcher
from vitalmend.agent.notify.recipients import recipients_in
from vitalmend.agent.notify.wording import message_about
from vitalmend.agent.worker.settings import AgentSettings
from vitalmend.stream.readings import Arrival, InputError, Reading, position_of
from vitalmend.stream.time import moment

LOW = ("anna", "anna/low")


class Household:
    def __init__(self, urls="json://127.0.0.1/a"):
        self.recipients, self.now, self.rows = recipients_in(urls), START, {}
        self.dispatcher = Dispatcher(self.recipients, 10 * MINUTE, {})

    def step(self, *alerts, after=0, reachable=True):
        """The messages that go out, `after` so many minutes."""
        self.now += round(after * MINUTE)
        self.dispatcher.observe(alerts, self.now)
        self.dispatcher.tick(self.now)
        self.dispatcher.prune(self.now)
        self.messages, self.reached = [], []
        for recipient in self.recipients if reachable else ():
            for event in self.dispatcher.active.values():
                if reason := event.owed_to(recipient, self.now):
                    others = self.dispatcher.open_beside(event)
                    self.messages.append(
                        message_about(
                            event, reason, self.now, recipient.unit, "http://box/", others
                        )
                    )
                    self.reached.append(recipient.name)
                    self.dispatcher.delivered(event, recipient, event.as_told())
        self.rows = {k: v for k, v in (self.rows | self.dispatcher.take_changes()).items() if v}
        self.dispatcher = Dispatcher(self.recipients, 10 * MINUTE, self.rows)
        return [message.title.partition(" (last reading")[0] for message in self.messages]


@pytest.fixture
def home():
    return Household()


def test_a_low_is_one_message_another_each_time_it_worsens_and_an_all_clear(home):
    assert home.step(alert("low_soon")) == ["Warning: anna, low glucose expected"]
    assert "forecast, not a measurement" in home.messages[0].body
    assert home.step(alert("low_soon", "ended"), after=10) == []
    assert home.step(alert("hypo_l1"), after=0.01) == ["Worse, warning: anna, low glucose"]
    assert home.step(alert("urgent_low"), after=5) == ["Worse, URGENT: anna, very low glucose"]
    assert home.step(alert("hypo_l2"), alert("urgent_low", "updated"), after=5) == []
    assert home.step(alert("hypo_l2", "ended"), alert("urgent_low", "ended"), after=4) == []
    assert home.step(after=30) == []  # what is still open is only a warning
    assert home.step(alert("hypo_l1", "ended")) == []
    assert home.step(after=0.1) == ["All clear: anna, very low glucose"]
    assert home.step(after=60) == []
    home.step(after=24 * 60)
    assert home.rows == {}


def test_a_night_through_the_engine_with_the_shipped_models(home):
    engine, titles = AgentSettings().build_engine(), []
    evening = [130 + slot % 5 for slot in range(48)]
    night = [*range(126, 47, -6), 46, 50, *range(58, 130, 6)]
    for slot, value in enumerate(evening + night):
        now = START + 5 * slot * MINUTE
        reading = Reading("anna", "glucose", moment(now), value)
        output = engine.process([Arrival(reading, position_of(slot), "test", slot)], now)
        titles += home.step(*output.alerts, *engine.tick(now).alerts, after=5 * bool(slot))
        if home.messages and "URGENT" in titles[-1]:
            assert f"Glucose {value} mg/dL, falling by" in home.messages[0].body
            home.dispatcher.acknowledge(*home.dispatcher.active)
    assert titles == [
        "Warning: anna, low glucose expected",
        "Worse, warning: anna, low glucose",
        "Worse, URGENT: anna, very low glucose",
        "All clear: anna, very low glucose",
    ]


def test_a_message_gives_the_value_trend_age_and_link_in_the_readers_unit():
    home = Household("json://127.0.0.1/a, json://127.0.0.1/b unit=mmol/l")
    home.step(
        alert("urgent_low", subject="A & B\n", last_value=50, trend=-1.8, extreme=45), after=2
    )
    assert home.messages[0].title == "URGENT: A & B\\n, very low glucose"
    assert [message.body.splitlines() for message in home.messages] == [
        [
            f"Glucose {value}, falling by {change} in 5 min, 2 min ago.",
            f"Began at 09:00. It reached {lowest}.",
            "http://box/#subject=A+%26+B%0A",
        ]
        for value, change, lowest in (
            ("50 mg/dL", "9 mg/dL", "45 mg/dL"),
            ("2.8 mmol/L", "0.5 mmol/L", "2.5 mmol/L"),
        )
    ]


def test_a_stale_alert_says_how_old_it_is_and_a_guess_that_it_is_one(home):
    stale = alert(last_value=40, last_status="below_range", trend=0.02, probability=0.7)
    stale.as_of = moment(START + 185 * MINUTE)
    home.step(stale, after=185)
    [(title, body, _)] = home.messages
    assert title.endswith("(last reading 3 h 5 min ago)")
    assert "Glucose under 40 mg/dL, steady, 3 h 5 min ago." in body and "estimates" in body


def test_only_live_warnings_page_and_only_those_who_asked():
    home = Household(
        "json://127.0.0.1/a name=all  json://127.0.0.1/b name=doctor severity=urgent\n"
        'json://127.0.0.1/c subject="ben,ward 3/*" severity=info name="Ben\'s mum"'
    )
    home.step(alert(live=False), alert("hyper_l1", severity="info", event="high"))
    assert home.reached == []
    home.step(alert("hyper_l1", subject="ward 3/bed 1", severity="info"))
    assert home.reached == ["Ben's mum"]
    home.step(alert(state="updated"))
    assert home.reached == ["all"]
    assert home.step(alert(state="updated", severity="urgent")) == [
        "Worse, URGENT: anna, low glucose",
        "URGENT: anna, low glucose",
    ]


def test_an_urgent_alert_repeats_until_it_is_acknowledged(home):
    reminder = ["Reminder, URGENT: anna, very low glucose"]
    home.step(alert("hypo_l1"), alert("urgent_low"))
    assert home.step(after=9) == []
    assert home.step(alert("urgent_low", "updated", last_value=44), after=1) == reminder
    assert "44 mg/dL" in home.messages[0].body
    assert home.step(after=-120) == reminder  # the clock was set back
    home.dispatcher.acknowledge(LOW)
    assert home.step(after=60) == []
    home.step(alert("urgent_low", "ended"))
    assert home.step(alert("urgent_low", id="a second dip"), after=20) == reminder


def test_a_snooze_outlasts_a_brief_recovery_but_holds_back_nothing_urgent(home):
    home.step(alert("hyper_l2", event="high"))
    home.dispatcher.snooze(("anna", "high"), home.now + 120 * MINUTE)
    home.step(alert("hyper_l2", "ended", event="high"), after=20)
    home.step(after=1)
    assert home.step(alert("hyper_l2", id="again", event="high again"), after=20) == []
    assert home.step(after=79) == ["Warning: anna, very high glucose"]

    assert len(home.step(alert("hypo_l1"))) == 1
    home.dispatcher.snooze(LOW, home.now + 120 * MINUTE)
    assert len(home.step(alert("urgent_low"), after=1)) == 1
    home.dispatcher.snooze(LOW, home.now + 30 * MINUTE)
    assert home.step(after=29) == []
    assert home.step(after=1) == ["Reminder, URGENT: anna, very low glucose"]
    home.dispatcher.snooze(LOW, home.now + 120 * MINUTE)
    assert home.step(alert("urgent_low", id="new", event="new"), after=1) == [
        "URGENT: anna, very low glucose"
    ]


def test_what_could_not_be_sent_is_sent_once_as_it_stands_now(home):
    home.step(alert("urgent_low"), alert("urgent_low", subject="ben"), reachable=False)
    for _ in range(6):
        home.step(after=10, reachable=False)
    home.step(alert("urgent_low", "ended", subject="ben"), reachable=False)
    assert sorted(home.step(after=5)) == [
        "Missed: ben, very low glucose",
        "URGENT: anna, very low glucose",
    ]
    assert home.step(after=1) == []


def test_repeated_alerts_are_not_news(home):
    started, ended = alert("urgent_low"), alert("urgent_low", "ended")
    assert len(home.step(started)) == 1
    assert home.step(started, ended) == [] and len(home.step(after=1)) == 1
    assert home.step(started, after=300) == [] and home.step(ended, after=1) == []


@pytest.mark.parametrize(
    ("ending", "lead"),
    [
        ({"state": "ended", "end_reason": "signal_lost"}, "Outcome unknown"),
        ({"state": "ended", "end_reason": "discharged"}, "No longer watched"),
        ({"state": "retracted"}, "Withdrawn"),
    ],
)
def test_only_a_recovery_is_an_all_clear(home, ending, lead):
    home.step(alert())
    home.step(alert(**ending))
    assert home.step(after=1) == [f"{lead}: anna, low glucose"]


def test_there_is_no_all_clear_while_something_else_is_open(home):
    home.step(alert(), alert("no_data", event=None, threshold=None))
    home.step(alert("no_data", "ended", event=None, threshold=None))
    assert home.step(after=1) == ["Ended: anna, no glucose readings"]
    assert "Still open: low glucose." in home.messages[0].body


def test_an_icu_relapse_is_the_same_page_and_a_later_one_says_that_it_is_back(home):
    def pressure(state):
        return alert("hypotension", state, signal="map", unit="mmHg")

    assert home.step(pressure("started")) == ["Warning: anna, low blood pressure"]
    assert home.step(pressure("ended"), after=10) == []
    assert home.step(pressure("updated"), after=12) == []
    assert home.step(pressure("ended"), after=10) == []
    assert home.step(after=15) == ["All clear: anna, low blood pressure"]
    assert home.step(pressure("updated"), after=1) == [
        "Back again, warning: anna, low blood pressure"
    ]


def test_a_mended_url_gets_what_is_open_and_forget_leaves_nothing(home):
    home.step(alert("urgent_low"))
    home.recipients = recipients_in("json://127.0.0.1/mended")
    assert home.step() == ["URGENT: anna, very low glucose"]
    assert b"127.0.0.1" not in home.rows[LOW]
    home.dispatcher.forget("anna")
    assert home.step(after=60) == [] and home.rows == {}


def test_state_from_a_newer_version_is_refused(home):
    home.step(alert())
    with pytest.raises(InputError, match="newer version"):
        Dispatcher([], 1, {LOW: home.rows[LOW].replace(b'"format":1', b'"format":2')})


@pytest.mark.parametrize(
    "text",
    [
        "hunter2",
        "json://a json://me:hunter2 x@host",
        "json://hunter2 severity=loud",
        "json://hunter2 unit=stone",
        "json://hunter2 subject='anna",
        "json://hunter2 subject=anna subject=ben",
        "json://hunter2 subject=anna, ben",
    ],
)
def test_a_mistake_in_the_urls_is_named_without_quoting_them(text):
    with pytest.raises(InputError, match=r"URL \d of VITALMEND_NOTIFY") as refusal:
        recipients_in(text)
    assert "hunter2" not in str(refusal.value)
