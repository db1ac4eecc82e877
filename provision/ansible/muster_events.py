"""Tell muster what happened to each host, as one JSON object a line.

This file must load on Ansible 2.5 with Python 2.7, hence the type comments.
"""

# mypy: disallow-untyped-defs

from __future__ import absolute_import, division, print_function

import json
import os
import time

from ansible.plugins.callback import CallbackBase  # type: ignore

MYPY = False
if MYPY:
    from typing import Any, Dict, Iterator, List, Optional, TextIO, Tuple  # noqa: F401

DOCUMENTATION = """
    name: muster_events
    callback: muster_events
    type: notification
    short_description: writes events for muster
    description:
      - Appends plays, results and totals to the file named by MUSTER_EVENTS.
      - Appends what check mode finds to the file named by MUSTER_FORECAST.
"""

# muster shortens a message once it has masked the secrets in it, so none is cut here.
LONGEST_TEXT = 1 << 20

# These pass whether or not their host can be reached.
LOCAL_ACTIONS = (
    "add_host", "assert", "debug", "fail", "group_by", "include", "include_role", "include_tasks",
    "include_vars", "meta", "pause", "set_fact", "set_stats",
)


def as_text(value):
    # type: (Any) -> str
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    return u"{0}".format(value).strip()


def whole(text):
    # type: (str) -> str
    return text if len(text) <= LONGEST_TEXT else "(too long to repeat; see the log)"


def describe(result):
    # type: (Dict[str, Any]) -> Tuple[str, str]
    """Pick from a failed result the words that say why: a reason, and what was printed."""
    if result.get("censored") or result.get("_ansible_no_log"):
        return "the output is hidden by no_log", ""
    items = result.get("results")
    for item in items if isinstance(items, list) else []:
        if isinstance(item, dict) and (item.get("failed") or item.get("unreachable")):
            return describe(item)
    reason = as_text(result.get("msg") or result.get("reason") or "")
    if result.get("rc"):
        reason += u" (exit code {0})".format(result["rc"])
    detail = as_text(result.get("stderr") or result.get("module_stderr") or "")
    if not reason and not detail:
        reason = "its failed_when condition held" if result.get("failed_when_result") else "no message"
    return whole(reason), whole(detail)


def field(result, name):
    # type: (Any, str) -> Any
    """Read a part of a task result; the public names date from 2.19."""
    return getattr(result, name) if hasattr(result, name) else getattr(result, "_" + name)


def tasks_in(items):
    # type: (List[Any]) -> Iterator[Any]
    """Give the tasks of nested blocks."""
    for item in items:
        if hasattr(item, "rescue"):
            for task in tasks_in(item.block + item.always):
                yield task
        else:
            yield item


class Tags(object):
    """The tags of a run, and whether they select any of its tasks."""

    def __init__(self, only, skipped):
        # type: (List[str], List[str]) -> None
        self.only = only or ["all"]
        self.skipped = skipped
        self.in_doubt = self.only != ["all"] or bool(skipped)

    def choose(self, task):
        # type: (Any) -> bool
        """Tell whether the task is selected, other than by being tagged always."""
        if "{" in repr(task.tags):
            # Only a host's variables could say what a templated tag is.
            return True
        if not task.evaluate_tags(self.only, self.skipped, {}):
            return False
        if "always" not in task.tags:
            return True
        return any(tag in task.tags or tag in ("all", "tagged") for tag in self.only)


def is_work(task):
    # type: (Any) -> bool
    """Tell a playbook's tasks from those that Ansible adds to every play."""
    return task.action.split(".")[-1] != "meta" and task.name != "Gathering Facts"


def reaches_host(task):
    # type: (Any) -> bool
    return task.action.split(".")[-1] not in LOCAL_ACTIONS and not task.delegate_to


def parts_of(result):
    # type: (Dict[str, Any]) -> List[Dict[str, Any]]
    """Give the results of a loop's items, or else the one result."""
    items = result.get("results")
    if isinstance(items, list) and items and all(isinstance(item, dict) for item in items):
        if any("ansible_loop_var" in item or "item" in item or "censored" in item for item in items):
            return items
    return [result]


def is_unjudged(task, result, skipped):
    # type: (Any, Dict[str, Any], bool) -> bool
    """Tell whether it is check mode that kept a task, or any item of it, from being tried."""
    if not is_work(task):
        return False
    for part in parts_of(result):
        if not (skipped or part.get("skipped")) or "skipped_reason" in part:
            continue
        reason = as_text(part.get("skip_reason", ""))
        by_condition = "false_condition" in part or "Conditional result" in reason
        if "No items" in reason:
            continue
        if not by_condition or "ansible_check_mode" in as_text(part.get("false_condition", task.when)):
            return True
    return False


def content(value):
    # type: (Any) -> str
    if value is None:
        return u""
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    if isinstance(value, (dict, list)):
        return json.dumps(
            value, sort_keys=True, indent=2, separators=(",", ": "), default=as_text, ensure_ascii=False
        ) + "\n"
    return u"{0}".format(value)


def describe_diff(diff, arguments):
    # type: (Dict[str, Any], Dict[str, Any]) -> Dict[str, str]
    """Put one of a module's diffs in muster's terms."""
    before, after = diff.get("before"), diff.get("after")
    # The other header may name a temporary file, which differs from host to host.
    path = diff.get("before_header") or (after.get("path") if isinstance(after, dict) else None)
    path = as_text(path or arguments.get("dest") or arguments.get("path") or "")
    if diff.get("dst_binary") or diff.get("src_binary"):
        return dict(path=path, note="it is binary, so no lines are shown")
    if diff.get("dst_larger") or diff.get("src_larger"):
        return dict(path=path, note="it is larger than Ansible's max_diff_size, so no lines are shown")
    note = as_text(diff.get("prepared") or "")
    return dict(path=path, before=content(before), after=content(after), note=note)


def diffs_of(result):
    # type: (Dict[str, Any]) -> Iterator[Dict[str, str]]
    if result.get("censored"):
        yield dict(note="hidden by no_log")
        return
    for part in parts_of(result):
        invocation = part.get("invocation") or {}
        arguments = invocation.get("module_args") or invocation if isinstance(invocation, dict) else {}
        diffs = part.get("diff") if part.get("changed") else None
        for diff in diffs if isinstance(diffs, list) else [diffs]:
            if isinstance(diff, dict) and diff:
                yield describe_diff(diff, arguments if isinstance(arguments, dict) else {})


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "muster_events"
    # Loading unasked leaves the operator's list of callbacks alone.
    CALLBACK_NEEDS_WHITELIST = False
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self):
        # type: () -> None
        super(CallbackModule, self).__init__()
        # Taken out of the environment, so that a playbook which starts another
        # ansible-playbook does not mix that one's events into these.
        path = os.environ.pop("MUSTER_EVENTS", None)
        self._events = open(path, "a") if path else None  # type: Optional[TextIO]
        path = os.environ.pop("MUSTER_FORECAST", None)
        self._forecast = open(path, "a") if path else None  # type: Optional[TextIO]
        if self._forecast is not None:
            # Ansible's own diffs are not masked, and would stay in the job's log and in log_path.
            CallbackBase._get_diff = lambda *_: u""
        self._turns = {}  # type: Dict[Tuple[str, str], int]
        self._tags = Tags([], [])
        self._last_play = None  # type: Any
        self._began = time.time()
        self._starts = {}  # type: Dict[Tuple[str, str], float]
        self.disabled = self._events is None

    def _emit(self, event, **fields):
        # type: (str, **Any) -> None
        if self._events is not None:
            self._events.write(json.dumps(dict(fields, event=event)) + "\n")
            # Ansible forks its workers, and each would inherit a full buffer.
            self._events.flush()

    def _emit_result(self, event, result, **fields):
        # type: (str, Any, **Any) -> None
        host, task = field(result, "host"), field(result, "task")
        now = time.time()
        fields["seconds"] = round(now - self._starts.pop((host.get_name(), task._uuid), now), 3)
        if field(result, "result").get("changed"):
            fields["changed"] = True
        self._emit(event, host=as_text(host.get_name()), task=as_text(task.get_name()), **fields)
        if self._forecast is not None:
            self._emit_verdict(self._forecast, event, result)

    def _emit_verdict(self, forecast, event, result):
        # type: (TextIO, str, Any) -> None
        task, outcome = field(result, "task"), field(result, "result")
        ran = task.check_mode is False and event in ("ok", "failed")
        changed = event == "ok" and bool(outcome.get("changed"))
        # Nothing tells yet whether a failure will be rescued, so muster takes out those that were not.
        untried = event == "failed" or is_unjudged(task, outcome, event == "skipped")
        unjudged = event == "unreachable" or (untried and task.check_mode is not False)
        if not (ran or changed or unjudged):
            return
        # Some modules give a diff even for a task that has asked for none.
        diffs = list(diffs_of(outcome)) if changed and task.diff is not False else []
        host, name = as_text(field(result, "host").get_name()), as_text(task.get_name())
        # An included task has another _uuid in each serial batch, so it is known by its place.
        place = as_text(task.get_path() or task._uuid)
        turn = self._turns[host, place] = self._turns.get((host, place), 0) + 1
        key = u"{0} {1}".format(place, turn)
        verdict = dict(host=host, task=name, id=key, changed=changed, unjudged=unjudged, ran=ran, diffs=diffs)
        verdict["handler"] = hasattr(task, "notified_hosts")
        forecast.write(json.dumps(verdict) + "\n")
        forecast.flush()

    def v2_playbook_on_start(self, playbook):
        # type: (Any) -> None
        plays = playbook.get_plays()
        self._last_play = plays[-1]._uuid if plays else None
        if plays:
            # These are the options as given. An extra variable can hide them from a task.
            self._emit_options(plays[0].get_variable_manager()._options_vars)

    def _emit_options(self, variables):
        # type: (Dict[str, Any]) -> None
        only = [as_text(tag) for tag in variables.get("ansible_run_tags") or []]
        skipped = [as_text(tag) for tag in variables.get("ansible_skip_tags") or []]
        self._tags = Tags(sorted(only), sorted(skipped))
        check = bool(variables.get("ansible_check_mode"))
        self._emit("options", check=check, tags=self._tags.only, skip_tags=self._tags.skipped)

    def _emit_choice(self, tasks):
        # type: (List[Any]) -> None
        work = [task for task in tasks if is_work(task)]
        if any(self._tags.choose(task) for task in work):
            self._tags.in_doubt = False
            self._emit("chosen")
        elif work:
            self._emit("left_out")

    def v2_playbook_on_task_start(self, task, is_conditional):
        # type: (Any, bool) -> None
        # The tasks of a dynamic include are not known before.
        if self._tags.in_doubt:
            self._emit_choice([task])

    def v2_playbook_on_play_start(self, play):
        # type: (Any) -> None
        last = play._uuid == self._last_play and not play.serial
        self._emit("play", play=as_text(play.get_name()), last=last)
        # A play counts even with no host: a batch may well have none of its hosts.
        if self._tags.in_doubt:
            self._emit_choice(list(tasks_in(play.compile())))

    def v2_playbook_on_no_hosts_remaining(self):
        # type: () -> None
        self._emit("aborted")

    def v2_runner_on_start(self, host, task):
        # type: (Any, Any) -> None
        self._starts[host.get_name(), task._uuid] = time.time()

    def v2_runner_on_ok(self, result):
        # type: (Any) -> None
        self._emit_result("ok", result, reached=reaches_host(field(result, "task")))

    def v2_runner_on_skipped(self, result):
        # type: (Any) -> None
        self._emit_result("skipped", result)

    def _emit_failure(self, event, result, ignored):
        # type: (str, Any, bool) -> None
        task = field(result, "task")
        # Ansible stops the other hosts for these, yet counts no failure for them.
        fatal = bool(task.any_errors_fatal or task.run_once)
        message, detail = ("", "") if ignored else describe(field(result, "result"))
        self._emit_result(event, result, message=message, detail=detail, ignored=ignored, fatal=fatal)

    def v2_runner_on_failed(self, result, ignore_errors=False):
        # type: (Any, bool) -> None
        self._emit_failure("failed", result, bool(ignore_errors))

    def v2_runner_on_unreachable(self, result):
        # type: (Any) -> None
        self._emit_failure("unreachable", result, False)

    def v2_playbook_on_stats(self, stats):
        # type: (Any) -> None
        hosts, counts = {}, {}
        for name in stats.processed:
            totals = stats.summarize(name)
            hosts[as_text(name)] = totals["failures"] + totals["unreachable"]
            counts[as_text(name)] = [totals["ok"], totals["changed"]]
        self._emit("stats", failures=hosts, counts=counts, seconds=round(time.time() - self._began, 3))
