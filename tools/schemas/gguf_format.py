"""The numbers, names and block sizes of GGML's tensor types."""

from gguf.constants import GGML_QUANT_SIZES

from schemas.tables import banner, braced, header


def generate() -> dict[str, str]:
    path = "formats/gguf/types.generated.h"
    rows = [
        f'{{"{kind.name}", {kind.value}, {length}, {size}}}'
        for kind, (length, size) in GGML_QUANT_SIZES.items()
    ]
    declaration = f"extern const ggml_type ggml_types[{len(rows)}];\n"
    table = braced("const ggml_type ggml_types[] = {", rows)
    return {
        path: header(path, ["gguf"], "formats/gguf/blocks.h", declaration),
        "formats/gguf/types.generated.c": f'{banner("gguf")}#include "{path}"\n\n{table}',
    }
