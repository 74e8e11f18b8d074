"""ECS tasks as real local processes.

moto keeps clusters and task definitions. Its tasks have no stop codes, exit codes or times, so this hook
answers RunTask, DescribeTasks and StopTask instead.
"""

import json
import os
import signal
import subprocess
import threading
import time
from contextlib import suppress

import psutil
from werkzeug.wrappers import Response

from support.aws import operation
from support.ecs_calls import arn, caller

RECLAIMED = {"stopCode": "SpotInterruption", "stoppedReason": "Your Spot Task was interrupted."}
NO_CAPACITY = (
    "Capacity is unavailable at this time. Please try again later or in a different availability zone"
)
OVER_QUOTA = "You\u2019ve reached the limit on the number of vCPUs you can run concurrently"


class Task:
    def __init__(self, number, request):
        self.number, self.request = number, request
        self.arn = arn("ecs", f"task/{request['cluster']}/{number:032}")
        self.run_id = request["startedBy"]
        self.provider = request["capacityProviderStrategy"][0]["capacityProvider"]
        self.memory_gib = int(request["overrides"]["memory"]) // 1024
        self.process = None
        self.started_at, self.stopped_at = time.time(), None
        self._stop = {}

    def start(self, command, variables, log):
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [*command, *self.request["overrides"]["containerOverrides"][0]["command"]],
                env=variables | {"AWS_SESSION_TOKEN": str(self.number)},
                cwd=log.parent,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        threading.Thread(target=self._end_with_main_process, daemon=True).start()

    def _end_with_main_process(self):
        # Left unreaped for now, so that its id cannot pass to another process group.
        os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOWAIT)
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.stopped_at = time.time()

    def stop(self, how=signal.SIGTERM, **why):
        """As in a container, SIGTERM goes to the main process alone and SIGKILL to all."""
        if self.stopped_at:
            return
        self._stop = self._stop or why
        if not self.process:
            self.stopped_at = time.time()
        elif self.process.returncode is None:
            with suppress(ProcessLookupError):
                (os.killpg if how == signal.SIGKILL else os.kill)(self.process.pid, how)

    def run_out_of_memory(self):
        """As the kernel would: the process that does the work dies, and its parent lives on."""
        children = psutil.Process(self.process.pid).children(recursive=True)
        max(children, key=lambda child: child.memory_info().rss).kill()

    def described(self):
        found = {
            "taskArn": self.arn,
            "clusterArn": arn("ecs", f"cluster/{self.request['cluster']}"),
            "lastStatus": "STOPPED" if self.stopped_at else "RUNNING" if self.process else "PROVISIONING",
            "desiredStatus": "STOPPED" if self.stopped_at or self._stop else "RUNNING",
            "containers": [{"name": "worker"}],
        }
        if self.process:
            found["pullStartedAt"] = self.started_at
        if self.stopped_at:
            found |= {"stoppedAt": self.stopped_at, "stopCode": "EssentialContainerExited"}
            if self.process:
                status = self.process.returncode
                found["containers"][0]["exitCode"] = 128 - status if status < 0 else status
        return found | self._stop


class Fleet:
    """A hook for Cloud. `on_launch` is given each new task, which stays PROVISIONING unless started."""

    def __init__(self, on_launch=lambda task: None):
        self.on_launch = on_launch
        self.tasks = []
        self.refusals = {}
        self.refused = []
        self.vcpu_quota = 4000
        self.most_at_once = 0
        self._guard = threading.Lock()

    @property
    def running(self):
        return [task for task in self.tasks if not task.stopped_at]

    def __call__(self, request):
        answers = {"RunTask": self._run, "DescribeTasks": self._describe, "StopTask": self._stop}
        if caller(request)[1] == "ecs" and (answer := answers.get(operation(request))):
            with self._guard:
                return Response(json.dumps(answer(request.get_json(force=True))))
        return None

    def _run(self, request):
        task = Task(len(self.tasks), request)
        vcpus = sum(int(found.request["overrides"]["cpu"]) for found in [task, *self.running]) / 1024
        if reason := self.refusals.get(task.provider) or (vcpus > self.vcpu_quota and OVER_QUOTA):
            self.refused.append(task)
            return {"tasks": [], "failures": [{"reason": reason}]}
        self.on_launch(task)
        self.tasks.append(task)
        self.most_at_once = max(self.most_at_once, len(self.running))
        return {"tasks": [task.described()], "failures": []}

    def _describe(self, request):
        return {"tasks": [task.described() for task in self.tasks if task.arn in request["tasks"]]}

    def _stop(self, request):
        task = next(task for task in self.tasks if task.arn == request["task"])
        task.stop(stopCode="UserInitiated", stoppedReason=request.get("reason", "Task stopped by user"))
        return {"task": task.described()}

    def close(self):
        for task in self.running:
            task.stop(signal.SIGKILL)
