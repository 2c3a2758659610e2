"""`sam deploy` to the emulator, and the way in to what it made."""

import json
import os
import platform
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from threading import Thread
from typing import Any
from unittest import mock
from zipfile import ZipFile

import boto3

from dev import Dev, token
from iam import Need, Recorder, allows, statements_of
from support import BINARIES, ROOT, TASAN, Client, binary_name, free_port, functions, read_template, serving

BUCKET = "artifacts"


@dataclass(frozen=True)
class Deployment:
    name: str
    api: Client
    #: For the command line.
    environment: dict[str, str]
    outputs: dict[str, str]
    #: Physical ids by logical id.
    resources: dict[str, str]
    recorder: Recorder

    def configuration(self, function: str) -> Any:
        return boto3.client("lambda").get_function_configuration(FunctionName=self.resources[function])

    def tasan(self, *arguments: str) -> "subprocess.Popen[str]":
        """Starts the command."""
        env = {**os.environ, **self.environment}
        return subprocess.Popen([TASAN, *arguments], env=env, stdout=subprocess.PIPE, text=True)

    def register(self, user: str, phone: str) -> None:
        self.api("PUT", f"{user}/devices/installation-of-{phone}", {"token": token(phone), "time_zone": "UTC"})

    def remind(self, user: str, due: datetime) -> None:
        reminder = {"category": "medication", "title": "Pill", "schedule": {"times": [f"{due:%H:%M}"]}}
        self.api("PUT", f"{user}/reminders/pill", reminder)

    def outcomes(self, user: str) -> list[tuple[str, str | None]]:
        return [(it["status"], it["reason"]) for it in self.api("GET", f"{user}/deliveries")["items"]]

    def fire(self, schedule: str) -> None:
        """Runs a recurring schedule's function now."""
        target = boto3.client("scheduler").get_schedule(GroupName=self.name, Name=f"{self.name}-{schedule}")["Target"]
        assert "FunctionError" not in boto3.client("lambda").invoke(FunctionName=target["Arn"], Payload=target["Input"])

    def is_empty(self, queue: str) -> bool:
        reply = boto3.client("sqs").get_queue_attributes(QueueUrl=self.resources[queue], AttributeNames=["All"])
        return all(count == "0" for name, count in reply["Attributes"].items() if name.startswith("ApproximateNumber"))

    def roles(self) -> dict[str, list[Any]]:
        """The statements of each function's role."""
        deployed = [name for name in self.resources if name.endswith("Function")]
        return {function: statements_of(self.configuration(function)["Role"]) for function in deployed}

    def refused(self) -> list[Need]:
        """The calls so far that AWS would have refused."""
        roles, needs = self.roles(), self.recorder.needs.copy()
        return sorted(need for need in needs if not allows(roles[need.function], need.action, need.resource))


def secret(arn: str) -> str:
    return boto3.client("secretsmanager").get_secret_value(SecretId=arn)["SecretString"]


@dataclass(frozen=True)
class Emulator:
    port: int
    folder: Path
    parameters: Mapping[str, str]
    recorders: dict[str, Recorder] = field(default_factory=dict)
    uploaded: dict[Path, str] = field(default_factory=dict)

    def deploy(
        self,
        name: str,
        edit: Callable[[Any], None] = lambda _: None,
        source: Path = ROOT,
        binaries: Path = BINARIES,
        **parameters: str,
    ) -> Deployment:
        """Creates or updates a stack, with each function's AWS calls passing the stack's recorder."""
        if is_new := name not in self.recorders:
            self.recorders[name] = Recorder(self.port)
            Thread(target=self.recorders[name].serve_forever, daemon=True).start()
        template = read_template(source)
        edit(template)
        # The emulator refuses an alarm with metric math.
        resources = template["Resources"].items()
        template["Resources"] = {name: it for name, it in resources if "Metrics" not in it.get("Properties", {})}
        for logical_id, function in functions(template).items():
            properties = function["Properties"]
            properties["CodeUri"] = self.upload(binaries / binary_name(function))
            variables = properties.setdefault("Environment", {}).setdefault("Variables", {})
            variables["TASAN_AWS_ENDPOINT"] = f"http://127.0.0.1:{self.recorders[name].server_port}/{logical_id}"
            # CloudFormation turns a Number parameter into a number where one is due. The emulator leaves it as text.
            for event in properties["Events"].values():
                scaling = event["Properties"].get("ScalingConfig", {})
                if isinstance(limit := scaling.get("MaximumConcurrency"), dict):
                    scaling["MaximumConcurrency"] = template["Parameters"][limit["Ref"]]["Default"]
        (self.folder / "template.json").write_text(json.dumps(template))
        command = ["sam", "deploy", "--template-file", "template.json", "--stack-name", name, "--s3-bucket", BUCKET]
        command += ["--capabilities", "CAPABILITY_IAM", "--no-confirm-changeset", "--no-progressbar"]
        overrides = [f"{key}={value}" for key, value in {**self.parameters, **parameters}.items()]
        # Away from the root, where the samconfig.toml of a real deployment may lie.
        subprocess.run([*command, "--parameter-overrides", *overrides], check=True, cwd=self.folder)

        deployment = self.look_up(name)
        if is_new:
            add_routes(deployment, template)
        return deployment

    def upload(self, binary: Path) -> str:
        """The emulator runs binaries on this machine, so it gets cargo's in place of those for arm64."""
        if binary not in self.uploaded:
            bootstrap, package, key = self.folder / "bootstrap", self.folder / "code.zip", f"{len(self.uploaded)}.zip"
            subprocess.run(["strip", binary, "-o", bootstrap], check=True)
            with ZipFile(package, "w") as archive:
                archive.write(bootstrap, bootstrap.name)
            boto3.client("s3").put_object(Bucket=BUCKET, Key=key, Body=package.read_bytes())
            self.uploaded[binary] = f"s3://{BUCKET}/{key}"
        return self.uploaded[binary]

    def look_up(self, name: str) -> Deployment:
        cloudformation = boto3.client("cloudformation")
        [stack] = cloudformation.describe_stacks(StackName=name)["Stacks"]
        outputs = {it["OutputKey"]: it["OutputValue"] for it in stack["Outputs"]}
        pages = cloudformation.get_paginator("list_stack_resources").paginate(StackName=name)
        summaries = [it for page in pages for it in page["StackResourceSummaries"]]
        resources = {it["LogicalResourceId"]: it["PhysicalResourceId"] for it in summaries}
        api, key = resources["Api"], json.loads(secret(outputs["ApiKeysSecret"]))["admin"]
        headers = {"Host": f"{api}.execute-api.localhost:{self.port}", "Authorization": f"Bearer {key}"}
        environment = {
            "TASAN_URL": f"http://127.0.0.1:{self.port}/_aws/execute-api/{api}/$default",
            "TASAN_API_KEY": key,
        }
        return Deployment(name, Client(self.port, headers), environment, outputs, resources, self.recorders[name])


@contextmanager
def running_emulator(folder: Path, dev: Dev) -> Iterator[Emulator]:
    """Its stacks push to the fakes of `dev`."""
    port = free_port()
    env = {
        "BIND_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        "LAMBDA_ACCOUNT_CONCURRENCY": "1000",
        "TMPDIR": str(folder),
    }
    parameters = {
        "Architecture": platform.machine().replace("aarch64", "arm64"),
        "ExpoUrl": dev.variables["TASAN_EXPO_URL"],
        "GraphUrl": dev.variables["TASAN_GRAPH_URL"],
        "LoginUrl": dev.variables["TASAN_LOGIN_URL"],
        "GraphTenantId": dev.variables["TASAN_GRAPH_TENANT_ID"],
        "GraphClientId": dev.variables["TASAN_GRAPH_CLIENT_ID"],
        "ReceiptDelay": "2",
    }
    with (
        mock.patch.dict(os.environ, AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}"),
        serving([sys.executable, "-m", "ministack"], port, folder / "log", env),
    ):
        boto3.client("s3").create_bucket(Bucket=BUCKET)
        yield Emulator(port, folder, parameters)


def add_routes(deployment: Deployment, template: Any) -> None:
    """The emulator ignores the OpenAPI body that SAM writes, so the template's own routes are added by hand."""
    gateway, api = boto3.client("apigatewayv2"), deployment.resources["Api"]
    for logical_id, function in functions(template).items():
        events = function["Properties"]["Events"].values()
        routes = [event["Properties"] for event in events if event["Type"] == "HttpApi"]
        if not routes or logical_id not in deployment.resources:
            continue
        arn = deployment.configuration(logical_id)["FunctionArn"]
        integration = gateway.create_integration(
            ApiId=api, IntegrationType="AWS_PROXY", IntegrationUri=arn, PayloadFormatVersion="2.0"
        )
        for route in routes:
            key = f"{route['Method']} {route['Path']}" if "Path" in route else "$default"
            gateway.create_route(ApiId=api, RouteKey=key, Target=f"integrations/{integration['IntegrationId']}")
