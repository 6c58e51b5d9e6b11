"""The shop's own HTTP API: uvicorn service:app

It trusts whoever has its token with every customer, and it makes a refund each time that it is asked for one.
"""

import os
import secrets
from decimal import Decimal
from typing import Annotated

import psycopg
from fastapi import Depends, FastAPI, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from psycopg.rows import DictRow, dict_row
from pydantic import BaseModel, Field, WithJsonSchema

DATABASE_URL = os.environ["SHOP_DATABASE_URL"]
TOKEN = os.environ["SHOP_TOKEN"]


class Customer(BaseModel):
    id: str
    name: str
    email: str
    phone: str


class Order(BaseModel):
    id: int
    item: str
    total: float
    refunded: float
    note: str | None


class RefundRequest(BaseModel):
    # Pydantic would describe a decimal as a number or a string.
    amount: Annotated[Decimal, Field(gt=0, decimal_places=2), WithJsonSchema({"type": "number", "exclusiveMinimum": 0})]


class Refund(BaseModel):
    id: int
    order_id: int
    amount: float
    receipt: str


def require_token(given: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> None:
    if not secrets.compare_digest(given.credentials.encode(), TOKEN.encode()):
        raise HTTPException(401, "The token is wrong.")


def connect() -> psycopg.Connection[DictRow]:
    return psycopg.connect(DATABASE_URL, row_factory=dict_row)


def find_order(db: psycopg.Connection[DictRow], customer_id: str, order_id: int) -> DictRow:
    order = db.execute(
        """SELECT orders.*, email, phone,
             (SELECT coalesce(sum(amount), 0) FROM refunds WHERE order_id = orders.id) AS refunded
           FROM orders JOIN customers ON customers.id = customer_id WHERE customer_id = %s AND orders.id = %s""",
        [customer_id, order_id],
    ).fetchone()
    if order is None:
        raise HTTPException(404, f"This customer has no order {order_id}.")
    return order


app = FastAPI(title="Shop", dependencies=[Depends(require_token)])


@app.get("/customers/{customer_id}", operation_id="get_customer")
def get_customer(customer_id: str) -> Customer:
    """Read the customer's account."""
    with connect() as db:
        customer = db.execute("SELECT * FROM customers WHERE id = %s", [customer_id]).fetchone()
    if customer is None:
        raise HTTPException(404, "There is no such customer.")
    return Customer(**customer)


@app.get("/customers/{customer_id}/orders/{order_id}", operation_id="get_order")
def get_order(customer_id: str, order_id: int) -> Order:
    """Read one order, with how much of it has been refunded."""
    with connect() as db:
        return Order(**find_order(db, customer_id, order_id))


@app.post("/customers/{customer_id}/orders/{order_id}/refunds", operation_id="refund", status_code=201)
def refund(customer_id: str, order_id: int, request: RefundRequest) -> Refund:
    """Refund part or all of an order."""
    with connect() as db:
        # The lock comes first, so that the sum below includes a refund that was being made at the same time.
        db.execute("SELECT FROM orders WHERE id = %s FOR UPDATE", [order_id])
        order = find_order(db, customer_id, order_id)
        if order["is_disputed"]:
            raise HTTPException(409, f"Order {order_id} is disputed. Contact {order['email']} or {order['phone']}.")
        left = order["total"] - order["refunded"]
        if request.amount > left:
            raise HTTPException(409, f"Only {left} of order {order_id} is left to refund.")
        [made] = db.execute(
            "INSERT INTO refunds (order_id, amount) VALUES (%s, %s) RETURNING *", [order_id, request.amount]
        )
    return Refund(**made, receipt=f"Sent to {order['email']}.")
