"""Reads a schema from the Python bindings that flatc wrote for it."""

import ast
import re
from importlib.util import find_spec
from pathlib import Path

from schemas.tables import Field, Schema, snake_case


def binding_source(package: str, pattern: str) -> str:
    """The text of a package's files. They are parsed, never imported."""
    spec = find_spec(package)
    if not spec or not spec.submodule_search_locations:
        raise SystemExit(f"{package} is not installed; see requirements-dev.txt")
    folder = Path(spec.submodule_search_locations[0])
    return "\n".join(path.read_text() for path in sorted(folder.glob(pattern)))


def read_field(method: ast.FunctionDef) -> Field | None:
    """The field that an accessor reads, or None if it is some other method."""
    text = ast.unparse(method)
    offset = re.search(r"_tab\.Offset\((\d+)\)", text)
    if not offset or re.search(r"GetVectorAsNumpy|VectorLen|return o == 0", text):
        return None
    f = Field(snake_case(method.name), int(offset[1]) // 2 - 2, "", len(method.args.args) > 1)
    if number := re.search(r"_tab\.Get\(flatbuffers\.number_types\.(\w+)Flags", text):
        f.type = number[1].upper()
        f.fallback = ast.literal_eval(text.rsplit("return ", 1)[1]) + 0
        if f.repeated and f.type == "UINT8":
            f.type, f.repeated = "BYTES", False
    elif "_tab.String(" in text:
        f.type = "STRING"
    elif "_tab.Union(" in text:
        f.type = "UNION"
    elif (child := re.search(r"obj = (\w+)\(\)", text)) and "_tab.Indirect(" in text:
        f.type, f.table = "TABLE", child[1]
    else:
        raise ValueError(f"the accessor {method.name} is of an unknown kind")
    return f


def read_bindings(source: str, enum_of: dict[str, str]) -> Schema:
    """Bindings do not say which enum or union a field holds, so `enum_of` does.

    Its keys are "Table.field", or "field" for every table.
    """
    schema = Schema()
    for definition in ast.parse(source).body:
        if not isinstance(definition, ast.ClassDef):
            continue
        methods = [item for item in definition.body if isinstance(item, ast.FunctionDef)]
        if any(method.name == "Init" for method in methods):
            schema.tables[definition.name] = [f for f in map(read_field, methods) if f]
        elif not methods:
            schema.enums[definition.name] = {
                ast.unparse(item.targets[0]): ast.literal_eval(item.value)
                for item in definition.body
                if isinstance(item, ast.Assign)
            }
    for table, fields in schema.tables.items():
        for index, f in enumerate(fields):
            if f.type not in ("STRING", "TABLE"):
                f.names = enum_of.get(f"{table}.{f.name}", enum_of.get(f.name))
            if f.type == "BYTES" and f.names:
                f.type, f.repeated = "UINT8", True
            if f.type == "UNION":
                assert f.names, f"{table}.{f.name} needs an entry in enum_of"
                tag = fields[index - 1]
                tag.name, tag.names = f"{f.name}_type", f.names
                schema.unions[f.names] = {n: n for n in schema.enums[f.names] if n in schema.tables}
    return schema
