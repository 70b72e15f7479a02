"""Counts the test cases of Bazel runs, from their build events: count_results.py EVENTS.json..."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any, Iterator
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def outcomes(label: str, result: dict[str, Any]) -> Iterator[str]:
    for output in result.get("testActionOutput", []):
        if output["name"] != "test.xml":
            continue
        for case in ElementTree.parse(unquote(urlparse(output["uri"]).path)).iter("testcase"):
            skipped = case.find("skipped")
            if skipped is not None:
                print(f"SKIPPED {label} {case.get('name')}: {skipped.get('message')}")
                yield "skipped"
            elif case.find("failure") is not None or case.find("error") is not None:
                print(f"FAILED {label} {case.get('name')}")
                yield "failed"
            else:
                yield "passed"


def count(events_file: str) -> Counter[str]:
    totals: Counter[str] = Counter()
    unfinished = set()
    for line in Path(events_file).read_text().splitlines():
        event = json.loads(line)
        if "testSize" in event.get("configured", {}):
            if not {"full", "needs-bazel-6"} & set(event["configured"].get("tag", [])):
                unfinished.add(event["id"]["targetConfigured"]["label"])
        if "testResult" in event:
            label = event["id"]["testResult"]["label"]
            counts = Counter(outcomes(label, event["testResult"]))
            totals += counts
            if event["testResult"]["status"] == "PASSED" or counts["failed"]:
                unfinished.discard(label)
            else:
                unfinished.add(label)
    for label in sorted(unfinished):
        print(f"FAILED {label}: it did not build, or did not finish")
    return totals + Counter(failed=len(unfinished))


def main(events_files: list[str]) -> None:
    totals: Counter[str] = sum(map(count, events_files), Counter())
    skipped = f", {totals['skipped']} skipped" if totals["skipped"] else ""
    print(f"{totals['passed']} passed, {totals['failed']} failed{skipped}")


if __name__ == "__main__":
    main(sys.argv[1:])
