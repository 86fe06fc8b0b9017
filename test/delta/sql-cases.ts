// Conditions that are true of one row. The conformance run has Spark evaluate the same ones.
export const SQL_SCHEMA = {
  i: 'int',
  big: 'long',
  d: 'decimal(10,2)',
  f: 'float',
  nan: 'double',
  s: 'string',
  day: 'date',
  ts: 'timestamp',
  nothing: 'int',
  inner: 'struct<tags: array<string>>',
}

export const SQL_ROW = {
  i: 7,
  big: 9007199254740993n,
  d: '12.50',
  f: 0.1,
  nan: Number.NaN,
  s: ' Hé😀%o ',
  day: '2024-02-29',
  ts: '2024-02-29T23:04:05.120000Z',
  inner: { tags: ['a', 'b'] },
}

export const TRUE_CONDITIONS = [
  'i = 7 AND I == 7.0 and i <> 8 and i != 6 and i < 7.5 and 7e0 >= i',
  '1 + 2 * i - -1 = 16 and -i % 4 = -3 and i / 2 = 3.5 and abs(-i) = 7',
  'big = 9007199254740993 and big > 9007199254740992 and big - 1 = 9007199254740992L',
  "d = 12.5 and d * 3 = 37.5 and d / 3 = 4.166667 and d + 0.005 = 12.505 and d % 5 = 2.5 and d = '12.50'",
  'cast(d as int) = 12 and cast(-d as decimal(3,0)) = -13 and cast(2.9e0 as long) = 2',
  'f <> 0.1 and f = cast(0.1 as float) and nan > 1e308 and nan = nan and isnan(nan) and not isnan(f)',
  'nothing is null and (nothing = 1) is null and nothing <=> null and i is distinct from nothing',
  '(nothing = 1 or true) and not (nothing = 1 and false) and (nothing > 0) is not true',
  'i in (1, 7) and i not in (1, 2) and (i in (1, null)) is null and i between 7 and 8 and i not between 1 and 2',
  "s like '_H%o ' and s like '%\\\\%o_' and s not like 'h%' and s like '%%%é%'",
  "s like ' Hé__o '",
  "length(s) = 7 and upper(trim(s)) = 'HÉ😀%O' and lower('A') = 'a' and substring(s, 4, 1) = '😀' and substr(s, -2) = 'o '",
  "concat('n', i) = 'n7' and 'a' || 'b' = \"ab\" and 'it\\'s' like 'it_s' and '😀' > '\\uffff'",
  "day = '2024-02-29' and day = date '2024-02-29' and day < ts and to_date(ts) = day and cast('2024-02-29 10:00:00' as date) = day",
  'year(ts) = 2024 and month(day) = 2 and day(ts) = 29 and hour(ts) = 23 and minute(ts) = 4 and second(ts) = 5',
  "date_format(ts, 'yyyy-MM-dd-HH') = '2024-02-29-23' and cast(ts as string) = '2024-02-29 23:04:05.12'",
  "date_trunc('month', ts) = '2024-02-01' and date_trunc('HOUR', ts) = timestamp '2024-03-01 00:00:00+01:00'",
  "case when i > 7 then 'a' when i > 6 then 'b' else 'c' end = 'b' and case i when 1 then 1 end is null",
  'coalesce(nothing, d, 1) = 12.5 and if(nothing > 0, 1, 2) = 2 and nullif(i, 7) is null and size(`inner`.tags) = 2',
]
