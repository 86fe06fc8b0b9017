-- recording.json holds the events that Debezium gave for these statements.
CREATE TABLE orders (
  region text,
  id bigint,
  customer text NOT NULL,
  total numeric(20, 2),
  exchange_rate numeric,
  due_on date,
  pickup_time time(6),
  packed_at timestamp(3),
  placed_at timestamp(6),
  paid_at timestamptz,
  PRIMARY KEY (region, id)
);

INSERT INTO orders VALUES
  ('eu', 1, 'Harbour Books', 19.90, 1.0842, '2024-03-01', '09:30:00', '2024-02-28 16:00:00.123', '2024-02-27 08:15:30.123456', '2024-02-27 09:16:00.654321+01'),
  ('eu', 2, 'Café Süd', 250.00, 1, '2024-03-02', NULL, NULL, '2024-02-27 09:00:00', NULL),
  ('us', 1, 'Mill & Co', -0.05, -0.000000000001, '1969-12-31', '23:59:59.999999', '1969-12-31 23:59:59.999', '1969-12-31 23:59:59.999999', '1969-12-31 23:59:59.999999+00'),
  ('us', 2, 'North Yard', 12.00, NULL, NULL, NULL, NULL, NULL, NULL);

-- Debezium takes its snapshot here.

-- Two ids that are one and the same double, and a time whose microseconds a double cannot hold.
INSERT INTO orders VALUES
  ('us', 9007199254740992, 'Quarry Ltd', 1.28, NULL, NULL, NULL, NULL, NULL, NULL),
  ('us', 9007199254740993, 'Long Haul', 123456789012345678.91, 123456.123456789012, '9999-12-31', '00:00:00', NULL, '9999-12-31 23:59:59.999999', NULL);
UPDATE orders SET total = 21.50, due_on = '2024-03-08' WHERE region = 'eu' AND id = 1;
DELETE FROM orders WHERE region = 'eu' AND id = 2;
UPDATE orders SET region = 'ca', id = 7 WHERE region = 'us' AND id = 2;
DELETE FROM orders WHERE region = 'us' AND id = 9007199254740992;
INSERT INTO orders (region, id, customer, total) VALUES ('us', 9007199254740992, 'Quarry Ltd again', -1.29);
