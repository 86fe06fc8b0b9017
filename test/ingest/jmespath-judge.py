"""Makes random JMESPath queries and messages, and says what Python's jmespath gives for each."""

import json
import random
import sys

import jmespath
from jmespath import functions, visitor

# Where the library is laxer than the specification: it orders strings, and checks only the first of merge's arguments.
visitor._is_comparable = visitor._is_actual_number
functions.Functions.FUNCTION_TABLE["merge"]["signature"] = [{"types": ["object"]}] * 2

NAMES = ["a", "b", "c", "é😀"]
SCALARS = [None, True, False, 0, 2, -3, 10, 2.5, -0.25, 2**53 + 1, 2**53, "", "a", "B", "ab", "10", "x😀é", "\uffee"]
ARITY = {
    **dict.fromkeys("abs ceil floor keys length max min reverse sort to_array to_number type values".split(), 1),
    **dict.fromkeys("contains ends_with starts_with join merge not_null".split(), 2),
}
pick = random.choice


def value(depth):
    kind = random.randrange(5) if depth else 0
    if kind < 2:
        return pick(SCALARS)
    if kind == 2:
        like = pick([str, int, None])
        items = [value(depth - 1) for _ in range(random.randrange(4))]
        return [pick([each for each in SCALARS if type(each) is like]) for _ in items] if like else items
    if kind == 3:
        return [record(depth - 1) for _ in range(random.randrange(4))]
    return record(depth - 1)


def record(depth):
    return {name: value(depth) for name in NAMES if random.random() < 0.85}


def name():
    return pick(["a", "b", "c", json.dumps(NAMES[3])])


def query(depth):
    if depth == 0:
        return pick([name(), name(), name(), "@", f"`{json.dumps(value(1))}`", "'a'", r"'it\'s'", r"'a\b'"])
    inner = lambda: query(random.randrange(depth))
    bound = lambda: pick(["", "", "0", "1", "-1", "-2", "5"])
    function = pick(list(ARITY))
    return pick([
        lambda: f"{inner()}.{name()}",
        lambda: f"{inner()}[{pick([0, 1, -1])}]",
        lambda: f"{inner()}[{bound()}:{bound()}{pick(['', ':2', ':-1'])}]",
        lambda: f"{inner()}{pick(['[]', '[*]', '.*'])}",
        lambda: f"{inner()}[?{inner()}]",
        lambda: f"{inner()}.[{inner()}, {inner()}]",
        lambda: f"{inner()}.{{k: {inner()}}}",
        lambda: f"[{inner()}, {inner()}]",
        lambda: f"{inner()} {pick(['|', '||', '&&', '==', '!=', '<', '>='])} {inner()}",
        lambda: f"{pick(['!', ''])}({inner()})",
        lambda: f"{function}({', '.join(inner() for _ in range(ARITY[function]))})",
        lambda: f"{function}({', '.join(name() for _ in range(ARITY[function]))})",
        lambda: f"{pick(['sort_by', 'min_by', 'max_by'])}({inner()}, &{inner()})",
        lambda: f"map(&{inner()}, {inner()})",
    ])()


def case():
    source, message = query(3), record(2)
    try:
        result = json.dumps(jmespath.search(source, message))
    except jmespath.exceptions.JMESPathTypeError:
        result = None
    except (jmespath.exceptions.ParseError, TypeError, ValueError):
        return case()
    return {"source": source, "message": json.dumps(message), "result": result}


for line in sys.stdin:
    request = json.loads(line)
    random.seed(request["seed"])
    print(json.dumps({"result": [case() for _ in range(request["count"])]}), flush=True)
