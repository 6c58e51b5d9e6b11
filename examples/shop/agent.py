"""A support agent: python agent.py CONVERSATION CUSTOMER [MESSAGE]

It saves each step of the conversation. Run with no message, it goes on from wherever it was stopped.
"""

import argparse
import json
import os
import re
import sys
import uuid
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import httpx
from openai import OpenAI

Json = dict[str, Any]

INSTRUCTIONS = "You are a shop's support agent. Use the tools to help the customer, and answer briefly."
MOST_STEPS = 10

# What the customer types does not pass through Toolbooth, so the agent masks email addresses and phone numbers itself.
CONTACTS = re.compile(
    r"[\w.%+'-]+@[\w-]+(?:\.[\w-]+)+"
    r"|\+\d[\d ().-]{6,}\d"
    r"|(?:\(\d{3}\) ?|\b\d{3}[ .-])?\b\d{3}[ .-]\d{4}\b"
    r"|\b\d{10,11}\b"
)


@dataclass
class Conversation:
    id: str
    customer: str
    messages: list[Json] = field(default_factory=lambda: [{"role": "system", "content": INSTRUCTIONS}])
    # The model's reply whose calls have no results yet, and the idempotency key that it is posted with.
    reply: Json | None = None
    key: str = ""

    @property
    def path(self) -> Path:
        return Path("conversations", f"{self.id}.json")

    @property
    def is_unfinished(self) -> bool:
        return self.messages[-1]["role"] in ("user", "tool")

    def save(self) -> None:
        """Replace the file in one step, so that a kill leaves either the old state or the new one."""
        self.path.parent.mkdir(exist_ok=True)
        draft = self.path.with_suffix(".part")
        with draft.open("w") as file:
            json.dump(asdict(self), file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)


def open_conversation(conversation_id: str, customer: str) -> Conversation:
    if not re.fullmatch(r"[\w-]{1,64}", conversation_id, re.ASCII):
        sys.exit("A conversation's id must be up to 64 letters, digits, _ and -.")
    conversation = Conversation(conversation_id, customer)
    if conversation.path.exists():
        conversation = Conversation(**json.loads(conversation.path.read_text()))
    if conversation.customer != customer:
        sys.exit(f"The conversation {conversation_id} belongs to another customer.")
    return conversation


def body_of(response: httpx.Response) -> Json:
    if response.is_error:
        sys.exit(f"Toolbooth answered {response.status_code}: {response.text}")
    return response.json()


def run_calls(booth: httpx.Client, reply: Json, key: str) -> list[Json]:
    """Give the messages that answer a reply's calls. Posting a reply again with the same key runs nothing twice."""
    turn = body_of(booth.post("/turns", json=reply, headers={"Idempotency-Key": key}))
    for call in turn["calls"]:
        if call and call["status"] == "pending":
            print(f"Waiting for approval of {call['id']}", flush=True)
    while not turn["done"]:
        turn = body_of(booth.get(f"/turns/{turn['id']}", params={"wait": 25}))
    return turn["messages"]


def finish(conversation: Conversation, booth: httpx.Client, model: OpenAI) -> None:
    tools = body_of(booth.get("/schemas/openai"))["tools"]
    for _ in range(MOST_STEPS):
        if conversation.reply is None:
            reply = model.chat.completions.create(
                model=os.environ["MODEL"], messages=conversation.messages, tools=tools
            )
            # The reply is saved before its calls run. If it were asked for again, the model could make a second refund.
            conversation.reply, conversation.key = reply.to_dict(mode="json"), str(uuid.uuid4())
            conversation.save()
        results = run_calls(booth, conversation.reply, conversation.key)
        conversation.messages += [conversation.reply["choices"][0]["message"], *results]
        conversation.reply = None
        conversation.save()
        if not conversation.is_unfinished:
            print(conversation.messages[-1].get("content") or "")
            return
    sys.exit(f"The model has not finished after {MOST_STEPS} steps. Run this again with no message to go on.")


def main() -> None:
    parser = argparse.ArgumentParser(description="Answer a customer of the shop.")
    parser.add_argument("conversation")
    parser.add_argument("customer", help="in a real application, this comes from the customer's sign-in")
    parser.add_argument("message", nargs="?", help="leave it out to go on with a conversation that was stopped")
    given = parser.parse_args()

    conversation = open_conversation(given.conversation, given.customer)
    if given.message is not None:
        if conversation.is_unfinished:
            sys.exit("The last message has no answer yet. Run this with no message first.")
        conversation.messages.append({"role": "user", "content": CONTACTS.sub("[masked]", given.message)})
        conversation.save()
    elif not conversation.is_unfinished:
        sys.exit("Nothing in this conversation is waiting for an answer. Give a message.")

    headers = {
        "Authorization": f"Bearer {os.environ['AGENT_KEY']}",
        "Toolbooth-Session": conversation.id,
        "Toolbooth-Attributes": json.dumps({"customer": conversation.customer}),
    }
    url = os.environ.get("TOOLBOOTH_URL", "http://localhost:8082")
    with httpx.Client(base_url=url, headers=headers, timeout=120) as booth:
        finish(conversation, booth, OpenAI())


if __name__ == "__main__":
    main()
