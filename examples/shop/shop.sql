-- The shop's tables, with sample data.
CREATE TABLE customers (
  id text PRIMARY KEY,
  name text NOT NULL,
  email text NOT NULL,
  phone text NOT NULL
);

CREATE TABLE orders (
  id integer PRIMARY KEY,
  customer_id text NOT NULL REFERENCES customers,
  item text NOT NULL,
  total numeric(10, 2) NOT NULL,
  is_disputed boolean NOT NULL,
  note text
);

CREATE TABLE refunds (
  id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  order_id integer NOT NULL REFERENCES orders,
  amount numeric(10, 2) NOT NULL CHECK (amount > 0)
);

CREATE TABLE tickets (
  id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  customer_id text NOT NULL REFERENCES customers,
  conversation text,
  opened_by text NOT NULL,
  summary text NOT NULL
);

INSERT INTO customers VALUES
  ('c-1', 'Customer 1', 'customer1@example.com', '+1 202 555 0101'),
  ('c-2', 'Customer 2', 'customer2@example.com', '(202) 555-0102');

INSERT INTO orders VALUES
  (101, 'c-1', 'Kettle', 60, false, E'Leave it next door, and ring\n555-0111 or write to neighbour+parcels@example.com.'),
  (102, 'c-1', 'Espresso machine', 900, false, 'The courier is on 202.555.0112, or 2025550113 at night.'),
  (103, 'c-1', 'Toaster', 45, true, NULL),
  (201, 'c-2', 'Sofa', 2400, false, 'Deliver to the side gate.');
