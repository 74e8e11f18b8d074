"""Records which permissions each role's requests need. A process's access key id is its role's name."""

import re
from urllib.parse import parse_qs

from support.aws import operation
from support.ecs_stack import ACCOUNT, REGION


def arn(service, name):
    return f"arn:aws:{service}:{REGION}:{ACCOUNT}:{name}"


def caller(request):
    """The role, the service, and the session token, which a worker sets to its task's number."""
    found = re.search(r"Credential=(\w+)/\d+/[\w-]+/(\w+)/", request.headers.get("Authorization", ""))
    return *(found.groups() if found else ("", "")), request.headers.get("X-Amz-Security-Token")


def _s3(request):
    bucket, _, key = request.path.lstrip("/").partition("/")
    if "delete" in request.args:
        return [("s3:DeleteObject", f"arn:aws:s3:::{bucket}/any", {})]
    if not key:
        action = {"list-type": "ListBucket", "notification": "GetBucketNotification"}
        action |= {"uploads": "ListBucketMultipartUploads", "prefix": "ListBucket"}
        known = next((action[name] for name in action if name in request.args), f"Unknown{request.method}")
        return [(f"s3:{known}", f"arn:aws:s3:::{bucket}", {})]
    deleting = "AbortMultipartUpload" if "uploadId" in request.args else "DeleteObject"
    action = {"GET": "GetObject", "HEAD": "GetObject", "DELETE": deleting}.get(request.method, "PutObject")
    return [(f"s3:{action}", f"arn:aws:s3:::{bucket}/any", {})]


def _ecs(name, body, stack):
    def full(kind, given):
        return given if given.startswith("arn:") else arn("ecs", f"{kind}/{given}")

    if name == "RunTask":
        task = stack.properties("WorkerTask")
        passing = {"iam:PassedToService": "ecs-tasks.amazonaws.com"}
        return [
            (
                "ecs:RunTask",
                full("task-definition", body["taskDefinition"]),
                {"ecs:cluster": full("cluster", body["cluster"])},
            ),
            ("ecs:TagResource", arn("ecs", f"task/{body['cluster']}/new"), {}),
            *(("iam:PassRole", task[role], passing) for role in ("TaskRoleArn", "ExecutionRoleArn")),
        ]
    if name == "DescribeClusters":
        return [(f"ecs:{name}", full("cluster", cluster), {}) for cluster in body["clusters"]]
    return [(f"ecs:{name}", task, {}) for task in body.get("tasks") or [body.get("task", "*")]]


def _needs(service, request, stack):
    if service == "s3":
        return _s3(request)
    if service == "ec2":
        return [(f"ec2:{parse_qs(request.get_data(as_text=True))['Action'][0]}", "*", {})]
    name, body = operation(request), request.get_json(force=True, silent=True) or {}
    if service == "ecs":
        return _ecs(name, body, stack)
    if service == "sqs":
        return [(f"sqs:{name.removesuffix('Batch')}", arn("sqs", body["QueueUrl"].rpartition("/")[2]), {})]
    if service == "dynamodb":
        table = "/index/".join(filter(None, [body["TableName"], body.get("IndexName")]))
        shard = body.get("Item", body.get("Key", {})).get("shard", {}).get("S")
        return [(f"dynamodb:{name}", arn("dynamodb", f"table/{table}"), {"dynamodb:LeadingKeys": shard})]
    return [(f"{service}:{name}", "*", {})]


class Calls:
    """A hook for Cloud."""

    def __init__(self, stack):
        self._stack = stack
        self.seen = set()
        self.denied = set()

    def __call__(self, request):
        role, service, _ = caller(request)
        if role.endswith("Role"):
            for action, resource, context in _needs(service, request, self._stack):
                self.seen.add((role, action))
                if not self._stack.allows(role, action, resource, context):
                    self.denied.add((role, action, resource))
