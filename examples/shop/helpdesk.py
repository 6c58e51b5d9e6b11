"""An MCP server that learns from Toolbooth whom each call is for. Toolbooth starts it, and talks to it on stdio."""

import os

import psycopg
from mcp.server.fastmcp import Context, FastMCP
from mcp.server.fastmcp.exceptions import ToolError

server = FastMCP("helpdesk", log_level="WARNING")


@server.tool(structured_output=False)
def open_ticket(summary: str, ctx: Context) -> str:
    """Pass a problem that you cannot solve to the shop's staff."""
    # Toolbooth writes this beside the arguments, so the model cannot choose it.
    context = getattr(ctx.request_context.meta, "toolbooth/context", {})
    customer = context.get("attributes", {}).get("customer")
    with psycopg.connect(os.environ["SHOP_DATABASE_URL"]) as db:
        found = db.execute("SELECT email FROM customers WHERE id = %s::text", [customer]).fetchone()
        if found is None:
            raise ToolError("The call does not name one of the shop's customers.")
        [(ticket,)] = db.execute(
            "INSERT INTO tickets (customer_id, conversation, opened_by, summary) VALUES (%s, %s, %s, %s) RETURNING id",
            [customer, context.get("session"), context["principal"], summary],
        )
    return f"Ticket {ticket} is open. The staff will write to {found[0]}."


if __name__ == "__main__":
    server.run()
