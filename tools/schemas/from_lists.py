"""Builds a schema from lists kept here, for the formats that no package describes."""

import re

from schemas.from_fbs import number_members
from schemas.tables import Field, Schema

# NAME[=NUMBER]:TYPE[*], where * means repeated. Numbers count on from the field before.
ENTRY = re.compile(r"(\w+)(?:=(\d+))?:(\w+)(\*?)")


def add_enums(schema: Schema, enums: dict[str, str]) -> None:
    schema.enums |= {name: number_members(members) for name, members in enums.items()}


def add_tables(schema: Schema, tables: dict[str, str], first: int, enum_type: str) -> None:
    """`first` is the number of a table's first field, and `enum_type` how enums are stored."""
    for table, entries in tables.items():
        fields = schema.tables[table] = []
        number = first - 1
        for name, given, kind, star in ENTRY.findall(entries):
            number = int(given) if given else number + 1
            f = Field(name, number, kind.upper(), bool(star))
            if kind in tables:
                f.type, f.table = "TABLE", kind
            elif kind in schema.enums:
                f.type, f.names = enum_type, kind
            fields.append(f)
