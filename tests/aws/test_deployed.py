"""The real template and binaries on an AWS emulator. The tests share their stacks and run in order."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from subprocess import Popen
from typing import Any

import boto3
import pytest

from deployment import Deployment, Emulator
from dev import Dev
from iam import allows, listed, statements_of
from support import eventually, functions, read_template
from tenant import announce_drifted_team, apps_of, enforce_policy

USER = "/v1/users/auth0%7C123"


@pytest.fixture(scope="module")
def stack(emulator: Emulator) -> Deployment:
    return emulator.deploy("tasan-both")


@pytest.fixture(scope="module")
def due(stack: Deployment) -> datetime:
    """Saves a reminder too far ahead for the save to queue it. The other tests run while it waits for its schedule."""
    due = (datetime.now(UTC) + timedelta(seconds=235)).replace(second=0, microsecond=0)
    stack.register(USER, "deployed")
    stack.remind(USER, due)
    return due


@pytest.fixture(scope="module", autouse=True)
def verifying(emulator: Emulator, stack: Deployment, due: datetime) -> dict[str, "Popen[str]"]:
    """`tasan verify` takes minutes too, so it starts now: on the whole stack, and on one with parts taken away."""

    def take_away(template: Any) -> None:
        resources = template["Resources"]
        del resources["DispatchFunction"]["Properties"]["Events"]["Low"]
        resources["DispatchRole"]["Properties"]["Policies"][0]["PolicyDocument"]["Statement"][0]["Action"].remove(
            "dynamodb:PartiQLUpdate"
        )

    whole = stack.tasan("verify", "--json")
    broken = emulator.deploy("tasan-broken", take_away, Halves="reminders")
    broken.recorder.enforced = broken.roles()
    return {"whole": whole, "broken": broken.tasan("verify", "--json")}


def checks_of(command: "Popen[str]") -> dict[str, Any]:
    output, _ = command.communicate(timeout=300)
    print(output)
    return {check["name"]: check for check in json.loads(output)}


def in_state(checks: dict[str, Any], *states: str) -> set[str]:
    return {name for name, check in checks.items() if check["state"] in states}


def test_saving_a_reminder_makes_a_one_off_schedule_that_its_role_can_fire(stack: Deployment, due: datetime) -> None:
    schedule = boto3.client("scheduler").get_schedule(
        GroupName=stack.resources["Schedules"], Name=f"minute-{due:%Y%m%dT%H%M}Z"
    )
    target = stack.configuration("ScheduleFunction")["FunctionArn"]
    assert (schedule["Target"]["Arn"], schedule["ActionAfterCompletion"]) == (target, "DELETE")
    assert allows(statements_of(schedule["Target"]["RoleArn"]), "lambda:InvokeFunction", target)


def test_the_api_refuses_a_wrong_key(stack: Deployment) -> None:
    stranger = replace(stack.api, headers={**stack.api.headers, "Authorization": "Bearer not-the-generated-key"})
    routes = [("GET", USER), ("DELETE", f"{USER}/devices/installation-of-deployed"), ("GET", "/v1/teams/status")]
    assert [stranger.send(*route)[0] for route in routes] == [401, 401, 401]


def test_what_the_console_and_the_command_line_read_is_served(stack: Deployment) -> None:
    paths = ["/console", "/console/words/teams.js", "/v1/health", "/v1/queues", "/v1/teams/queues", "/v1/deliveries"]
    assert {path: stack.api.send("GET", path)[0] for path in paths} == dict.fromkeys(paths, 200)


def test_a_webhook_goes_through_the_fifo_queue_to_graph(stack: Deployment, dev: Dev) -> None:
    enforce_policy(stack)
    team = announce_drifted_team(stack, dev)
    eventually("the app's removal", lambda: apps_of(team, dev) == [])
    eventually("the team's status", lambda: b'"compliant"' in stack.api.send("GET", f"/v1/teams/{team}")[1])
    assert f"teams('{team}')" in str(stack.api("GET", f"/v1/teams/{team}/events"))
    assert [change["team"] for change in stack.api("GET", "/v1/teams/changes")["items"]] == [team]


def test_teams_deploy_alone_beside_another_stack(emulator: Emulator) -> None:
    alone = emulator.deploy("tasan-teams", Halves="teams")
    assert "DispatchFunction" not in alone.resources
    assert alone.api.send("GET", "/console")[0] == 200
    assert alone.api("GET", "/v1/teams/status")["policy_version"] is None
    assert alone.api.send("GET", USER)[0] == 404
    checks = checks_of(alone.tasan("verify", "--json"))
    assert set(checks) - in_state(checks, "ok") == {"Reminders"}
    assert alone.refused() == []


@pytest.fixture(scope="module")
def alone(emulator: Emulator) -> Deployment:
    return emulator.deploy("tasan-reminders", Halves="reminders")


def test_reminders_deploy_alone_beside_another_stack(alone: Deployment, dev: Dev) -> None:
    assert not [name for name in alone.resources if name.startswith("Teams")]
    assert alone.api.send("GET", USER)[0] == 404
    alone.register(USER, "alone")
    alone.api("POST", f"{USER}/notifications", {"category": "safety", "title": "Alone", "body": "Now"})
    eventually("the urgent push", lambda: dev.pushes("alone"))
    assert alone.refused() == []


def test_a_restored_table_asks_for_no_dose_again_and_loses_none_that_was_held(
    emulator: Emulator, alone: Deployment, dev: Dev
) -> None:
    """The steps of docs/restore.md. The emulator has no history, so its backup is the table as it is at that moment."""
    dynamodb, early, late = boto3.client("dynamodb"), "/v1/users/early", "/v1/users/late"
    due = (datetime.now(UTC) + timedelta(seconds=70)).replace(second=0, microsecond=0)
    for user in (early, late):
        alone.register(user, user.rsplit("/", 1)[1])
    alone.remind(early, due)
    alone.remind(late, due + timedelta(minutes=1))
    table = dynamodb.restore_table_to_point_in_time(
        SourceTableName=alone.outputs["TableName"], TargetTableName="restored", UseLatestRestorableTime=True
    )["TableDescription"]
    dynamodb.update_time_to_live(
        TableName="restored", TimeToLiveSpecification={"Enabled": True, "AttributeName": "expires"}
    )
    dynamodb.update_continuous_backups(
        TableName="restored", PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": True}
    )
    eventually("the dose after the backup", lambda: dev.pushes("early"), 90)

    assert alone.tasan("sending", "hold").wait() == 0
    held_at = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    eventually("the next dose's hold", lambda: alone.outcomes(late) == [("pending", "hold")], 90)
    restored = emulator.deploy(alone.name, Halves="reminders", RestoredTable=table["TableArn"], SentUntil=held_at)
    assert restored.outputs["TableName"] == "restored"
    restored.fire("sweep")

    eventually("the first dose's record", lambda: restored.outcomes(early) == [("unknown", "restored")])
    eventually("the held dose", lambda: restored.outcomes(late) == [("success", None)])
    assert [len(dev.pushes(phone)) for phone in ("early", "late")] == [1, 1]
    assert all("table/restored" not in need.resource for need in restored.refused())


def test_verify_passes_on_the_whole_stack_and_leaves_nothing(
    verifying: dict[str, "Popen[str]"], stack: Deployment
) -> None:
    checks = checks_of(verifying["whole"])
    resources = read_template()["Resources"].values()
    read = [it["Properties"]["QueueName"]["Fn::Sub"] for it in resources if "RedrivePolicy" in it.get("Properties", {})]
    queues = {name.replace("${AWS::StackName}-", "Queue ").removesuffix(".fifo") for name in read}
    # Lateness only warns, and on a shared machine it is no fault of the stack's.
    assert in_state(checks, "ok", "warn") == set(checks) >= queues
    assert in_state(checks, "ok") >= {"Schedule", "Second claim", "Expired receipt", "Gateway", "Concurrency"}
    assert verifying["whole"].returncode == 0
    items = boto3.client("dynamodb").scan(TableName=stack.outputs["TableName"])["Items"]
    assert not [item for item in items if item["pk"]["S"].startswith("probe")]
    assert not boto3.client("scheduler").list_schedules(GroupName=stack.name, NamePrefix="probe")["Schedules"]
    assert stack.is_empty("ProbeQueue")


def test_verify_names_the_mapping_and_the_permission_that_were_taken_away(verifying: dict[str, "Popen[str]"]) -> None:
    checks = checks_of(verifying["broken"])
    assert in_state(checks, "fail") == {"Queue low", "Second claim"}
    assert "event source mapping" in checks["Queue low"]["mend"]
    assert "AccessDenied" in checks["Second claim"]["detail"]
    assert verifying["broken"].returncode == 1


def test_doctor_sees_the_heartbeats_and_an_account_that_runs_ten_functions(stack: Deployment) -> None:
    stack.fire("sweep")
    eventually("the heartbeats", lambda: len(stack.api("GET", "/v1/health")["heartbeats"]) == 4)
    boto3.client("lambda").put_function_concurrency(
        FunctionName=stack.resources["TeamsSyncFunction"], ReservedConcurrentExecutions=990
    )
    checks = checks_of(stack.tasan("doctor", "--json"))
    assert (checks["Heartbeats"]["state"], checks["Concurrency"]["state"]) == ("ok", "warn")
    assert "only 10 functions" in checks["Concurrency"]["detail"]


def test_the_reminder_goes_through_its_schedule_to_expo_and_its_receipt_is_fetched(
    stack: Deployment, due: datetime, dev: Dev
) -> None:
    [push] = eventually("the reminder", lambda: dev.pushes("deployed"), 300)
    # The sweep would rescue it only later, so being on time shows that the schedule did the work.
    assert timedelta(0) <= datetime.fromisoformat(push["at"]) - due < timedelta(seconds=10)
    assert stack.api("GET", USER)["id"] == "auth0|123"
    eventually("its record", lambda: stack.outcomes(USER) == [("success", None)])

    def asked_for_receipts() -> bool:
        needs = stack.recorder.needs.copy()
        return any(
            (need.function, need.action) == ("ReceiptsFunction", "secretsmanager:GetSecretValue") for need in needs
        )

    eventually("the receipts function", asked_for_receipts)
    # A check is queued again until its receipt has come.
    eventually("the receipt", lambda: stack.is_empty("ReceiptsQueue"))
    assert all(map(stack.is_empty, ["DeadLetters", "TeamsDeadLetters", "FailedSchedules"]))


def test_every_call_of_every_function_is_allowed_by_its_role(stack: Deployment) -> None:
    for schedule in ("upkeep", "plan", "sweep"):
        stack.fire(schedule)
    stack.api("DELETE", USER)

    needs = stack.recorder.needs.copy()
    assert {need.function for need in needs} == set(functions(read_template()))
    services = {"dynamodb", "iam", "lambda", "scheduler", "secretsmanager", "sqs"}
    assert {need.action.split(":")[0] for need in needs} == services
    assert stack.refused() == []


def test_the_check_refuses_each_call_once_its_permission_is_taken_away(stack: Deployment) -> None:
    roles = stack.roles()
    assert stack.recorder.needs
    for need in stack.recorder.needs.copy():
        statements = roles[need.function]
        without = [
            {**it, "Action": [action for action in listed(it["Action"]) if action != need.action]} for it in statements
        ]
        assert not allows(without, need.action, need.resource), need
        assert need.resource == "*" or not allows(statements, need.action, f"other-{need.resource}"), need


def test_the_table_outlives_its_stack(stack: Deployment) -> None:
    cloudformation = boto3.client("cloudformation")
    cloudformation.delete_stack(StackName="tasan-both")
    eventually(
        "the stack's end",
        lambda: not any("tasan-both" in url for url in boto3.client("sqs").list_queues().get("QueueUrls", [])),
    )
    assert boto3.client("dynamodb").scan(TableName=stack.outputs["TableName"], Limit=1)["Items"]
