"""No source files import each other in a circle. Run as a script, this lists every circle."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

ROOT = Path(__file__).parents[1]


def used_paths(tree: str) -> Iterator[tuple[str, ...]]:
    """The paths of one `use` declaration."""
    open_groups, path = [()], ()
    for token in re.findall(r"\w+|[{},*]", re.sub(r"\bas \w+", "", tree) + ","):
        if token == "{":
            open_groups.append(path)
        elif token in ",}":
            if path != open_groups[-1]:
                yield path
            path = open_groups.pop() if token == "}" else path
            path = open_groups[-1]
        else:
            path += (token,)


def rust_imports(source: Path) -> Iterator[tuple[Path, Path]]:
    """Each file of a crate, with each file that defines something that it names. Re-exports are followed."""
    files = {}
    for file in source.rglob("*.rs"):
        parts = file.relative_to(source).with_suffix("").parts
        if file.stem not in ("tests", "main"):
            files[parts[:-1] if file.stem in ("mod", "lib") else parts] = file
    code = {
        module: re.sub(r"//.*", "", re.split(r"#\[cfg\(test\)\]\nmod \w+ \{", file.read_text())[0])
        for module, file in files.items()
    }

    def declared(module, prefix):
        return [
            path for tree in re.findall(prefix + r"use (\w+::[\w:{},*\s]+);", code[module]) for path in used_paths(tree)
        ]

    def home(module, path, followed=()):
        if path[0] not in ("crate", "super", "self") and (*module, path[0]) not in files:
            return None
        for name in path:
            if name in ("crate", "super", "self"):
                module = {"crate": (), "super": module[:-1], "self": module}[name]
            elif (*module, name) in files:
                module = (*module, name)
            else:
                origin = next((path for path in declared(module, "") if path[1:] and path[-1] == name), None)
                return home(module, origin, (*followed, module)) if origin and module not in followed else module
        return module

    for module, file in files.items():
        private = declared(module, r"(?m)^\s*")
        body = re.sub(r"\buse [\w:{},*\s]+;", "", code[module])
        exported = [path for path in declared(module, "") if re.search(rf"\b{re.escape(path[-1])}\b", body)]
        inline = [tuple(path.split("::")) for path in re.findall(r"(?<![\w:$])[a-z_]\w*(?:::\w+)+", body)]
        for target in {home(module, path) for path in private + exported + inline} - {None, module}:
            yield file, files[target]


def python_imports(source: Path) -> Iterator[tuple[Path, Path]]:
    for file in source.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module:
                for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names)):
                    if (target := source / f"{name.replace('.', '/')}.py").exists():
                        yield file, target


def circles(root: Path) -> list[list[str]]:
    imports = [pair for source in root.glob("crates/*/src") for pair in rust_imports(source)]
    imports += python_imports(root / "python")
    files = sorted({file for pair in imports for file in pair})
    ends = tuple([files.index(pair[end]) for pair in imports] for end in (0, 1))
    count, labels = connected_components(coo_array(([1] * len(imports), ends), (len(files),) * 2), connection="strong")
    groups = ([file for file, label in zip(files, labels, strict=True) if label == group] for group in range(count))
    return [[str(file.relative_to(root)) for file in group] for group in groups if len(group) > 1]


def test_no_files_import_each_other_in_a_circle():
    assert circles(ROOT) == []


def test_a_circle_is_seen_through_a_re_export(tmp_path):
    source = tmp_path / "crates/one/src"
    source.mkdir(parents=True)
    (source / "lib.rs").write_text("mod a;\nmod b;\npub use a::A;\n")
    (source / "a.rs").write_text("use crate::b::{B, C};\npub struct A(B);\n")
    (source / "b.rs").write_text("use crate::A;\npub struct B(Box<A>);\n")
    assert circles(tmp_path) == [["crates/one/src/a.rs", "crates/one/src/b.rs"]]


if __name__ == "__main__":
    for circle in circles(Path.cwd()):
        print(*circle, end="\n\n")
