"""Updates a stack of the last release, with work in flight, to this code. `.ci/upgrade` builds that release first."""

from datetime import UTC, datetime, timedelta

import boto3

from deployment import Deployment, Emulator
from dev import Dev
from support import ROOT, eventually, read_template
from tenant import FORBIDDEN_APP, announce_drifted_team, apps_of, enforce_policy

RELEASED = ROOT / ".tools" / "released"
#: Whose push waits where, when the update comes.
SCHEDULED, QUEUED, SNOOZED, HELD = (f"/v1/users/{name}" for name in ("scheduled", "queued", "snoozed", "held"))


def phone_of(user: str) -> str:
    return user.rsplit("/", 1)[1]


def read_teams_queue(stack: Deployment, enabled: bool) -> None:
    functions = boto3.client("lambda")
    mappings = functions.list_event_source_mappings(FunctionName=stack.resources["TeamsReconcileFunction"])
    for mapping in mappings["EventSourceMappings"]:
        functions.update_event_source_mapping(UUID=mapping["UUID"], Enabled=enabled)


def leave_pushes_waiting(stack: Deployment, dev: Dev) -> None:
    for user in (SCHEDULED, QUEUED, SNOOZED, HELD):
        stack.register(user, phone_of(user))
    sent = stack.api("POST", f"{SNOOZED}/notifications", {"category": "medication", "title": "Now"})
    eventually("the push to snooze", lambda: stack.outcomes(SNOOZED) == [("success", None)])
    stack.api("POST", f"{SNOOZED}/deliveries/{sent['id']}/snooze", {"minutes": 3})
    stack.api("PUT", "/v1/sending", {"mode": "live", "categories": {"mood": "hold"}})
    stack.api("POST", f"{HELD}/notifications", {"category": "mood", "title": "Held"})
    eventually("the hold", lambda: stack.outcomes(HELD) == [("pending", "hold")])
    # A save queues by itself what is due within 150 s, and leaves the rest to a schedule.
    for user, seconds in ((QUEUED, 145), (SCHEDULED, 235)):
        stack.remind(user, (datetime.now(UTC) + timedelta(seconds=seconds)).replace(second=0, microsecond=0))


def test_an_update_replaces_no_table_or_queue() -> None:
    """The emulator replaces less than CloudFormation does, so this compares the templates."""
    before, after = (read_template(folder)["Resources"] for folder in (RELEASED, ROOT))
    del after["Table"]["Properties"]["WarmThroughput"]  # Changes in place.
    stores = {name: it for name, it in before.items() if it["Type"] in ("AWS::DynamoDB::Table", "AWS::SQS::Queue")}
    assert stores and stores == {name: after[name] for name in stores}


def test_an_update_loses_and_doubles_nothing(emulator: Emulator, dev: Dev) -> None:
    # Long enough for the first push's receipt check to be waiting too.
    old = emulator.deploy("tasan", source=RELEASED, binaries=RELEASED / "target" / "debug", ReceiptDelay="120")
    enforce_policy(old)
    read_teams_queue(old, False)
    team = announce_drifted_team(old, dev)
    leave_pushes_waiting(old, dev)

    new = emulator.deploy("tasan")
    eventually("the new code", lambda: "providers" in new.api("GET", "/v1/health"))
    kept = [name for name in old.resources if name.endswith(("Table", "Queue", "DeadLetters", "Schedules"))]
    assert [new.resources[name] for name in kept] == [old.resources[name] for name in kept]
    pushed = {user: len(dev.pushes(phone_of(user))) for user in (SCHEDULED, QUEUED, SNOOZED, HELD)}
    assert pushed == {SCHEDULED: 0, QUEUED: 0, SNOOZED: 1, HELD: 0}, "the update came too late to show anything"
    assert apps_of(team, dev) == [FORBIDDEN_APP]
    read_teams_queue(new, True)
    new.api("PUT", "/v1/sending", {"mode": "live"})

    expected = {user: count + 1 for user, count in pushed.items()}
    sent = {user: [("success", None)] * count for user, count in expected.items()}
    eventually("every push", lambda: {user: new.outcomes(user) for user in sent} == sent, 300)
    new.fire("sweep")
    queues = [name for name in new.resources if name.endswith(("Queue", "DeadLetters", "FailedSchedules"))]
    eventually("empty queues", lambda: all(map(new.is_empty, queues)), 180)
    assert {user: len(dev.pushes(phone_of(user))) for user in expected} == expected
    assert apps_of(team, dev) == []
    assert [change["team"] for change in new.api("GET", "/v1/teams/changes")["items"]] == [team]
