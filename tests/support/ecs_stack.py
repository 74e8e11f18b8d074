"""Reads the CloudFormation template, so that tests use its real variables, task definition and roles."""

import json
import re
from fnmatch import fnmatchcase
from pathlib import Path

from cfnlint.decode import cfn_yaml

CHECKOUT = Path(__file__).parents[2]
AWS_FOLDER = CHECKOUT / "platform" / "aws"
TEMPLATE = json.loads(json.dumps(cfn_yaml.load(str(AWS_FOLDER / "stack.yaml"))))
ACCOUNT, REGION = "123456789012", "us-east-1"
_BUILT_IN = {"AWS::AccountId": ACCOUNT, "AWS::Region": REGION, "AWS::Partition": "aws", "AWS::NoValue": None}


def listed(value):
    return value if isinstance(value, list) else [value]


class Stack:
    """The template with values for its references. One that has no value stands for itself."""

    def __init__(self, values=None):
        self.values = _BUILT_IN | (values or {})

    def _value(self, name):
        return self.values.get(name, name)

    def resolved(self, node):
        match node:
            case {"Ref": name}:
                return self._value(name)
            case {"Fn::GetAtt": parts}:
                return self._value(".".join(parts))
            case {"Fn::Sub": text}:
                return re.sub(r"\$\{([^}]+)\}", lambda found: self._value(found[1]), text)
            case {"Fn::Join": [joint, parts]}:
                return joint.join(listed(self.resolved(parts)))
            case {"Fn::If": [condition, then, otherwise]}:  # Each is an option, off unless it has a value.
                return self.resolved(then if condition in self.values else otherwise)
            case dict():
                return {key: self.resolved(value) for key, value in node.items()}
            case list():
                return [value for value in map(self.resolved, node) if value is not None]
        return node

    def properties(self, resource):
        return self.resolved(TEMPLATE["Resources"][resource].get("Properties", {}))

    def container(self, task):
        return self.properties(task)["ContainerDefinitions"][0]

    def variables(self, task):
        return {variable["Name"]: variable["Value"] for variable in self.container(task)["Environment"]}

    def statements(self, role):
        return self.properties(role)["Policies"][0]["PolicyDocument"]["Statement"]

    def allows(self, role, action, resource, context=None):
        """IAM as far as the template uses it: Allow statements, and conditions of equality."""

        def holds(condition):
            tests = [test for group in condition.values() for test in group.items()]
            return all((context or {}).get(key) in listed(wanted) for key, wanted in tests)

        return any(
            statement["Effect"] == "Allow"
            and action in listed(statement["Action"])
            and any(fnmatchcase(resource, pattern) for pattern in listed(statement["Resource"]))
            and holds(statement.get("Condition", {}))
            for statement in self.statements(role)
        )
