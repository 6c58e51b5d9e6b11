"""A stand-in for OpenAI's API, for trying the example with no account: uvicorn scripted_model:app

It understands "refund AMOUNT of order ID", "order ID" and "orders", and opens a ticket for anything else.
It answers the customer with what the tool said, so you see exactly what a model would be told.
"""

import json
import re
import uuid
from typing import Any

from fastapi import FastAPI

Json = dict[str, Any]

app = FastAPI()


def call_for(text: str) -> tuple[str, Json]:
    if refund := re.search(r"refund (\d+(?:\.\d+)?) of order (\d+)", text, re.IGNORECASE):
        return "shop_refund", {"order_id": int(refund[2]), "amount": float(refund[1])}
    if order := re.search(r"order (\d+)", text, re.IGNORECASE):
        return "shop_get_order", {"order_id": int(order[1])}
    if "orders" in text.lower():
        return "my_orders", {}
    return "helpdesk_open_ticket", {"summary": text}


@app.post("/v1/chat/completions")
def complete(request: Json) -> Json:
    last = request["messages"][-1]
    if last["role"] == "tool":
        reason, message = "stop", {"content": f"The shop says: {last['content']}"}
    else:
        name, arguments = call_for(last["content"])
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
        reason, message = "tool_calls", {"content": None, "tool_calls": [call]}
    choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", **message}}
    return {"id": "scripted", "object": "chat.completion", "created": 0, "model": request["model"], "choices": [choice]}
