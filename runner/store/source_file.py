"""What matters of one Python file: its statements, and the names that it imports."""

import ast
import json
import py_compile
import re
from contextlib import suppress
from functools import lru_cache
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any, Literal, NamedTuple

import xxhash

EXTENDS_PATH = re.compile(r"\bsys\.path\b|\bpath\.(insert|append|extend)\(|\baddsitedir\(")
IMPORTERS = ("import_module", "__import__")
CHECKED_BY_HASH = 0b11
"""The flags of such a .pyc file, which follow its first four bytes (PEP 552)."""


class Summary(NamedTuple):
    """`hash` ignores comments, docstrings and layout. A relative import keeps its dots.

    `extends_path` says whether it adds to `sys.path`, and if so, whether in a function.
    """

    hash: str
    imports: list[str]
    extends_path: Literal["no", "on import", "when called"] = "no"


def summary(path: Path) -> Summary:
    _check_bytecode_by_hash(path)
    return _remembered(path, path.read_bytes())


def _check_bytecode_by_hash(path: Path) -> None:
    """Python goes by a file's size and second, so it may run an older version's bytecode."""
    with suppress(OSError):
        with Path(cache_from_source(path)).open("rb") as bytecode:
            flags = int.from_bytes(bytecode.read(8)[4:], "little")
        if flags != CHECKED_BY_HASH:
            Path(bytecode.name).unlink()
            mode = py_compile.PycInvalidationMode.CHECKED_HASH
            py_compile.compile(str(path), invalidation_mode=mode, quiet=2)


@lru_cache(maxsize=1024)
def _remembered(path: Path, source: bytes) -> Summary:
    """Parsing a run's files takes a third of a second, so summaries are kept in __pycache__."""
    memo = Path(cache_from_source(path)).with_suffix(".summary")
    key = xxhash.xxh3_128_hexdigest(source + Path(__file__).read_bytes())
    with suppress(OSError, ValueError, KeyError):
        return Summary(*json.loads(memo.read_bytes())[key])
    found = _parsed(source)
    with suppress(OSError):
        memo.parent.mkdir(exist_ok=True)
        memo.write_text(json.dumps({key: found}))
    return found


def _parsed(source: bytes) -> Summary:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return Summary("", [])  # Importing the file reports the error.
    imports = []
    node: Any
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = "." * node.level + (f"{node.module}." if node.module else "")
            imports += [base + alias.name for alias in node.names]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(IMPORTERS):
            imports += [str(name.value) for name in node.args[:1] if isinstance(name, ast.Constant)]
        elif isinstance(getattr(node, "body", None), list):
            node.body = [statement for statement in node.body if not _is_remark(statement)]
    text = ast.unparse(tree)
    found = Summary(xxhash.xxh3_64_hexdigest(text.encode()), imports)
    if not EXTENDS_PATH.search(text):
        return found
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    is_late = any(EXTENDS_PATH.search(ast.unparse(function)) for function in functions)
    return found._replace(extends_path="when called" if is_late else "on import")


def _is_remark(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
