"""Fires hooks at their points in a session, and acts on what they answer."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace

from ...core.conversation import Conversation
from ...core.errors import LimitError
from ...core.events import Notice
from ...core.messages import Json, Reply, TurnStatus, UserMessage
from ...core.participant import Participant
from ...core.permissions.matching import Call, Matcher
from ...core.tool import Action, Allow, Ask, Outcome, Refuse, Rewrite, Verdict
from .answers import HookAnswer, read_answer
from .definitions import Hook
from .process import run_hook
from .reformatting import accept_changes, versions

MAX_CONTINUATIONS = 8
_BACKGROUND_GRACE = 3  # seconds at exit
_MODES = {"plan": "plan", "ask": "default", "auto": "acceptEdits", "full": "bypassPermissions"}


class Hooks(Participant):
    name = "hooks"
    covers_subagents = True

    def __init__(self, hooks: Sequence[Hook], matcher: Matcher, *, forked: bool = False) -> None:
        self._hooks = hooks
        self._matcher = matcher
        self._forked = forked
        self._background: set[asyncio.Task[None]] = set()
        self._rewriters: dict[str, list[HookAnswer]] = {}  # by call id
        self._stop = ""  # why a hook has ended this turn, if one has
        self._continuations = 0
        self._trigger = "auto"

    async def session_started(self, conversation: Conversation) -> None:
        resumed = "fork" if self._forked else "resume"
        await self._started(conversation, resumed if conversation.history.turns else "startup")

    async def before_prompt(self, conversation: Conversation, prompt: UserMessage) -> Refuse | None:
        if prompt.origin == "harness":
            return None
        answers = await self._ask_all(conversation, "UserPromptSubmit", {"prompt": prompt.text})
        for answer in answers:
            if answer.stop or answer.decision == "deny":
                text = answer.stop or f"The {answer.hook} blocked this prompt: {answer.reason}"
                return Refuse(conversation.gate.clean(text))
        _tell(conversation, answers)
        return None

    async def before_step(self, conversation: Conversation) -> None:
        if self._stop:
            raise LimitError(conversation.gate.clean(self._stop))

    async def check_tool(self, conversation: Conversation, action: Action) -> Verdict | None:
        if self._stop:
            return Refuse("Not run: a hook has stopped this turn.")
        # Rewritten input is checked again, but a hook does not rewrite its own rewriting.
        earlier = self._rewriters.pop(action.call.id, [])
        fields, skip = _tool_fields(action), [answer.hook for answer in earlier]
        fresh = await self._ask_all(conversation, "PreToolUse", fields, action=action, skip=skip)
        self._note_stop(fresh)
        if denials := [a for a in fresh if a.decision == "deny" or a.stop]:
            _tell(conversation, fresh)
            why = " ".join(a.reason or "It stopped this turn." for a in denials)
            return Refuse(f"Not run: a PreToolUse hook blocked this call. {why}")
        for answer in fresh:
            if answer.new_input not in (None, action.call.arguments, fields["tool_input"]):
                self._rewriters[action.call.id] = [*earlier, answer]
                return Rewrite(answer.new_input or {})
        if earlier:
            text = f"A hook changed your {action.call.name} call to: {action.call.arguments}"
            conversation.tell(text, "hook")
        _tell(conversation, answers := [*earlier, *fresh])
        if asking := next((a for a in answers if a.decision == "ask"), None):
            reason = f"The {asking.hook} asks for approval. {asking.reason}"
            return Ask(conversation.gate.clean(reason.strip()))
        # A hook that was written to skip a question must not also open the sandbox.
        may_allow = not action.intent.wants and conversation.mode != "plan"
        return Allow() if may_allow and any(a.decision == "allow" for a in answers) else None

    async def after_tool(
        self, conversation: Conversation, action: Action, outcome: Outcome
    ) -> Outcome:
        event = "PostToolUseFailure" if outcome.failed else "PostToolUse"
        task = asyncio.current_task()
        if (task and task.cancelling()) or all(hook.event != event for hook in self._hooks):
            return outcome
        fields = _tool_fields(action) | _result_fields(action, outcome)
        before = versions(outcome.files_changed if action.intent.effect == "edit" else ())
        answers = await self._ask_all(conversation, event, fields, action=action)
        self._note_stop(answers)
        accept_changes(conversation, before, "A hook")
        for answer in answers:
            if answer.decision == "deny":
                about = f"About {action.call.name} ({action.intent.subject[:100]})"
                conversation.tell(f"{about}, a {event} hook says:\n{answer.reason}", "hook")
            if answer.new_output is not None:
                outcome = replace(outcome, text=answer.new_output, fitted=False)
        _tell(conversation, answers)
        return outcome

    async def before_compaction(
        self, conversation: Conversation, focus: str | None
    ) -> Refuse | None:
        self._trigger = "auto" if focus is None else "manual"
        fields = {"trigger": self._trigger, "custom_instructions": focus or ""}
        for answer in await self._ask_all(conversation, "PreCompact", fields, self._trigger):
            if answer.decision == "deny":
                text = f"The {answer.hook} blocked compaction: {answer.reason}"
                return Refuse(conversation.gate.clean(text))
        return None

    async def after_compaction(self, conversation: Conversation) -> None:
        summary = conversation.last_told("summary")
        fields = {"trigger": self._trigger, "compact_summary": summary.text if summary else ""}
        await self._announce(conversation, "PostCompact", fields, self._trigger)
        await self._started(conversation, "compact")

    async def before_stop(self, conversation: Conversation, reply: Reply) -> str | None:
        fields = {"stop_hook_active": self._continuations > 0, "last_assistant_message": reply.text}
        answers = await self._ask_all(conversation, "Stop", fields)
        self._note_stop(answers)
        if self._stop:
            _notify(conversation, self._stop)
            return None
        said = [a.reason if a.decision == "deny" else a.context for a in answers]
        reasons = [f"Do not stop yet. A Stop hook says:\n{text}" for text in said if text]
        if reasons and self._continuations >= MAX_CONTINUATIONS:
            _notify(conversation, f"A Stop hook still objects after {MAX_CONTINUATIONS} tries.")
            return None
        self._continuations += bool(reasons)
        return "\n\n".join(reasons) or None

    async def turn_ended(self, conversation: Conversation, status: TurnStatus) -> None:
        self._stop, self._continuations = "", 0
        self._rewriters.clear()

    async def session_ending(self, conversation: Conversation) -> None:
        reason = "prompt_input_exit" if conversation.approver.present else "other"
        try:
            await self._announce(conversation, "SessionEnd", {"reason": reason}, reason)
            if self._background:
                await asyncio.wait(self._background, timeout=_BACKGROUND_GRACE)
        finally:
            for task in self._background:
                task.cancel()
            await asyncio.gather(*self._background, return_exceptions=True)

    async def _started(self, conversation: Conversation, source: str) -> None:
        fields = {"source": source, "model": conversation.model.id}
        answers = await self._announce(conversation, "SessionStart", fields, source)
        self._note_stop(answers)
        _tell(conversation, answers)

    async def _announce(
        self, conversation: Conversation, event: str, fields: Json, subject: str
    ) -> list[HookAnswer]:
        """For the events that a hook cannot block."""
        answers = await self._ask_all(conversation, event, fields, subject)
        for answer in answers:
            if answer.decision == "deny":
                _notify(conversation, f"The {answer.hook} cannot block, but says: {answer.reason}")
        return answers

    def _note_stop(self, answers: Sequence[HookAnswer]) -> None:
        self._stop = self._stop or next((answer.stop for answer in answers if answer.stop), "")

    async def _ask_all(
        self,
        conversation: Conversation,
        event: str,
        fields: Json,
        subject: str = "",
        *,
        action: Action | None = None,
        skip: Sequence[Hook] = (),
    ) -> list[HookAnswer]:
        """Runs the matching hooks side by side. One that is defined twice runs once."""
        chosen = {
            (hook.command, hook.args): hook
            for hook in self._hooks
            if hook.event == event and self._applies(hook, subject, action)
        }
        hooks = [hook for hook in chosen.values() if hook not in skip]
        payload = {
            "session_id": conversation.id,
            "transcript_path": str(getattr(conversation.log, "path", "")),
            "cwd": str((action and action.intent.cwd) or conversation.workspace.cwd),
            "permission_mode": _MODES[conversation.mode],
            "hook_event_name": event,
            **fields,
        }
        for hook in hooks:
            if hook.background:
                task = asyncio.create_task(_in_background(conversation, hook, payload))
                self._background.add(task)
                task.add_done_callback(self._background.discard)
        async with asyncio.TaskGroup() as group:
            waited = (hook for hook in hooks if not hook.background)
            tasks = [group.create_task(_ask(conversation, hook, payload)) for hook in waited]
        return [task.result() for task in tasks]

    def _applies(self, hook: Hook, subject: str, action: Action | None) -> bool:
        if action is None:
            return not hook.condition and (not hook.matcher or bool(hook.matcher.search(subject)))
        call = Call.of(action)
        if hook.matcher and not hook.matcher.search(call.name):
            return False
        if hook.condition is None:
            return True
        # When it cannot be told, the hook runs and decides for itself.
        return self._matcher.is_for(hook.condition, call) and bool(
            self._matcher.hit(hook.condition, call, possibly=True)
            or (call.intent.effect == "command" and self._matcher.script(call.intent.subject).doubt)
        )


async def _ask(conversation: Conversation, hook: Hook, payload: Json) -> HookAnswer:
    answer = read_answer(hook, await run_hook(hook, payload, conversation.workspace.root))
    if answer.notice:
        _notify(conversation, answer.notice)
    return answer


async def _in_background(conversation: Conversation, hook: Hook, payload: Json) -> None:
    answer = await _ask(conversation, hook, payload)
    answer.context = answer.context or (answer.reason if answer.decision == "deny" else "")
    _tell(conversation, [answer])


def _notify(conversation: Conversation, text: str) -> None:
    conversation.emit(Notice(conversation.gate.clean(text[:2000]), "warning", "hook"))


def _tell(conversation: Conversation, answers: Sequence[HookAnswer]) -> None:
    for answer in answers:
        if answer.context:
            conversation.tell(f"From a {answer.hook.event} hook:\n{answer.context}", "hook")


def _tool_fields(action: Action) -> Json:
    call = Call.of(action)
    arguments = dict(call.arguments)
    # Hooks that guard paths count on this being absolute.
    if "file_path" in arguments and call.intent.paths:
        path = call.intent.paths[0]
        arguments["file_path"] = os.path.realpath(path) if ".." in path.parts else str(path)
    return {"tool_name": call.name, "tool_input": arguments, "tool_use_id": action.call.id}


def _result_fields(action: Action, outcome: Outcome) -> Json:
    if outcome.failed:
        code = outcome.data.get("exit_code")
        error = f"Exit code {code}\n{outcome.text}" if code else outcome.text
        return {"error": error, "is_interrupt": False}
    response: Json = {"success": True, "output": outcome.text}
    if action.intent.effect == "command":
        response |= {"stdout": outcome.text, "stderr": "", "interrupted": False}
    elif action.intent.paths:
        response["filePath"] = str(action.intent.paths[0])
    return {"tool_response": response}
