#!/usr/bin/env python3
"""Prints python/src/muster/schema.py, from a server's OpenAPI document: python_schema.py OPENAPI.json"""

import json
import sys
import textwrap
from pathlib import Path
from typing import Any

Schema = dict[str, Any]
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
NAMES = {"JobSpec": "JobFields", "Job": "JobRecord"}
INPUTS = ("JobSpec", "TaskGroup", "JobChange")  # The server writes every field of the others.
HEAD = '''"""A job's fields, as the server has them. Made by scripts/python_schema.py: do not edit."""

from __future__ import annotations

from typing import Literal, TypedDict'''


def type_of(schema: Schema, records: list[str]) -> str:
    """Adds the records that it names."""
    if "$ref" in schema:
        name: str = schema["$ref"].rpartition("/")[2]
        if name not in records:
            records.append(name)
        return NAMES.get(name, name)
    if "enum" in schema:
        return f"Literal[{', '.join(map(json.dumps, schema['enum']))}]"
    if parts := schema.get("allOf") or schema.get("anyOf"):
        return " | ".join(type_of(part, records) for part in parts)
    if isinstance(schema["type"], list):
        return " | ".join(type_of({**schema, "type": each}, records) for each in schema["type"])
    if schema["type"] == "array":
        return f"list[{type_of(schema['items'], records)}]"
    if schema["type"] == "object":
        return f"dict[str, {type_of(schema['additionalProperties'], records)}]"
    return SCALARS[schema["type"]]


def main() -> None:
    schemas = json.loads(Path(sys.argv[1]).read_text())["components"]["schemas"]
    del schemas["JobSpec"]["properties"]["command"]  # It is `submit`'s first argument.
    records = ["JobSpec", "Job"]
    print(HEAD)
    for name in records:
        print(f"\n\nclass {NAMES.get(name, name)}(TypedDict{', total=False' if name in INPUTS else ''}):")
        for field, schema in schemas[name]["properties"].items():
            for line in textwrap.wrap(schema.get("description", ""), 100):
                print(f"    #: {line}")
            print(f"    {field}: {type_of(schema, records)}")


if __name__ == "__main__":
    main()
