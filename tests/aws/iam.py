"""Records the AWS calls that functions make, and judges them by the policies of their deployed roles."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import boto3

from support import exchange

ACCOUNT = "us-east-1:000000000000"


@dataclass(frozen=True, order=True)
class Need:
    function: str
    action: str
    resource: str


def needs_of(path: str, headers: Mapping[str, str], body: Any) -> Iterator[tuple[str, str]]:
    """The actions and resources that AWS would authorise a request against. An unknown call needs the impossible."""
    service, _, operation = headers.get("x-amz-target", "").partition(".")
    table = f"arn:aws:dynamodb:{ACCOUNT}:table/"
    if operation == "TransactWriteItems":
        for part in body["TransactItems"]:
            yield from ((f"dynamodb:{kind}Item", table + it["TableName"]) for kind, it in part.items())
    elif operation == "BatchExecuteStatement":
        for part in body["Statements"]:
            verb, name = part["Statement"].split()[0], part["Statement"].split('"')[1]
            yield f"dynamodb:PartiQL{verb.title()}", table + name
    elif service == "DynamoDB_20120810":
        index = f"/index/{body['IndexName']}" if "IndexName" in body else ""
        yield from (
            (f"dynamodb:{operation}", table + name + index) for name in body.get("RequestItems") or [body["TableName"]]
        )
    elif service == "AmazonSQS":
        yield f"sqs:{operation.removesuffix('Batch')}", f"arn:aws:sqs:{ACCOUNT}:{body['QueueUrl'].rsplit('/', 1)[1]}"
    elif service == "secretsmanager":
        yield f"secretsmanager:{operation}", body["SecretId"]
    elif path.endswith("/account-settings"):
        yield "lambda:GetAccountSettings", "*"
    elif path.startswith("/schedules/"):
        name = path.removeprefix("/schedules/")
        yield "scheduler:CreateSchedule", f"arn:aws:scheduler:{ACCOUNT}:schedule/{body['GroupName']}/{name}"
        yield "iam:PassRole", body["Target"]["RoleArn"]
    else:
        yield f"unknown:{service}.{operation}", path


class Recorder(ThreadingHTTPServer):
    """A proxy to the emulator. Each function is given `/<its logical id>` on it as its AWS endpoint."""

    request_queue_size = 128

    def __init__(self, emulator_port: int) -> None:
        self.needs: set[Need] = set()
        #: The statements of each function's role. A function that is listed is refused what they do not allow.
        self.enforced: dict[str, list[Any]] = {}
        recorder = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                function, _, rest = self.path[1:].partition("/")
                headers = {name.lower(): value for name, value in self.headers.items()}
                body = self.rfile.read(int(headers.get("content-length", 0)))
                needs = list(needs_of(f"/{rest}", headers, json.loads(body or b"null")))
                recorder.needs.update(Need(function, *need) for need in needs)
                role = recorder.enforced.get(function)
                if role is None or all(allows(role, *need) for need in needs):
                    self.answer(*exchange(emulator_port, self.command, f"/{rest}", body, headers))
                else:
                    self.answer(400, {}, json.dumps({"__type": "AccessDeniedException"}).encode())

            do_GET = do_POST

            def answer(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
                self.send_response_only(status)
                for name, value in headers.items():
                    if name.lower() not in ("connection", "transfer-encoding"):
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        super().__init__(("127.0.0.1", 0), Handler)


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def statements_of(role_arn: str) -> list[Any]:
    iam, role = boto3.client("iam"), role_arn.rsplit("/", 1)[1]
    names = iam.list_role_policies(RoleName=role)["PolicyNames"]
    documents: list[Any] = [iam.get_role_policy(RoleName=role, PolicyName=name)["PolicyDocument"] for name in names]
    for attached in iam.list_attached_role_policies(RoleName=role)["AttachedPolicies"]:
        version = iam.get_policy(PolicyArn=attached["PolicyArn"])["Policy"]["DefaultVersionId"]
        documents.append(
            iam.get_policy_version(PolicyArn=attached["PolicyArn"], VersionId=version)["PolicyVersion"]["Document"]
        )
    statements = [statement for document in documents for statement in listed(document["Statement"])]
    assert all(statement["Effect"] == "Allow" for statement in statements), "only statements that allow are judged"
    return statements


def allows(statements: list[Any], action: str, resource: str) -> bool:
    # The one condition that a function's call meets.
    conditions = (
        None,
        {"StringEquals": {"iam:PassedToService": "scheduler.amazonaws.com"}} if action == "iam:PassRole" else None,
    )
    return any(
        action in listed(statement["Action"])
        and any(fnmatchcase(resource, pattern) for pattern in listed(statement["Resource"]))
        and statement.get("Condition") in conditions
        for statement in statements
    )
