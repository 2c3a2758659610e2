"""A policy, and a team that drifts from it."""

import boto3

from deployment import Deployment, secret
from dev import Dev
from support import eventually

FORBIDDEN_APP = "a1b2c3d4-0000-4000-8000-0000000000ff"


def enforce_policy(stack: Deployment) -> None:
    boto3.client("secretsmanager").put_secret_value(SecretId=stack.outputs["GraphSecret"], SecretString="dummy")
    policy = {"mode": "enforce", "rules": [{"name": "baseline", "apps": {"forbidden": [FORBIDDEN_APP]}}]}
    stack.api("PUT", "/v1/teams/policy", policy)

    def synced() -> bool:
        sync = stack.api("GET", "/v1/teams/status")["sync"]
        return bool(sync and sync["policy_version"] == 1 and sync["finished_at"])

    # A function may go on for a minute with the placeholder that the secret was deployed with.
    eventually("the policy's sync", synced, 180)


def announce_drifted_team(stack: Deployment, dev: Dev) -> str:
    team: str = dev.client("POST", "/dev/graph/teams", {"name": "Made after the sync", "apps": [FORBIDDEN_APP]})["id"]
    item = {
        "changeType": "created",
        "resource": f"teams('{team}')",
        "clientState": secret(stack.resources["ClientState"]),
    }
    assert stack.api.send("POST", "/webhooks/teams", {"value": [item]})[0] == 202
    return team


def apps_of(team: str, dev: Dev) -> list[str]:
    return list(dev.client("GET", "/dev/graph/teams")[team]["apps"])
