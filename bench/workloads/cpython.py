"""usage: cpython.py FILE ROUNDS. Parses, compiles, searches and reformats a Python source file."""

import ast
import json
import re
import sys
import textwrap
from collections import Counter


def study(source: str) -> list[int]:
    tree = ast.parse(source)
    kinds = Counter(type(node).__name__ for node in ast.walk(tree))
    words = Counter(re.findall(r"[a-z]{3,}", source.lower()))
    table = json.dumps({"kinds": kinds, "words": words.most_common()}, sort_keys=True)
    paragraphs = [textwrap.fill(text, 40) for text in ast.unparse(tree).split("\n\n")]
    code = compile(source, "source", "exec")
    return [len(json.loads(table)["words"]), len(max(paragraphs)), len(code.co_code)]


with open(sys.argv[1], encoding="utf-8") as file:
    text = file.read()
for _ in range(int(sys.argv[2])):
    print(study(text))
