"""Counts the results of `./dev test`: count_results.py FOLDER

The folder has STEP.json, Bazel's build events, for each step that ran Bazel's tests, and in
failed-steps a line for each step that failed.
"""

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


def count(events_file: Path) -> Counter[str]:
    totals: Counter[str] = Counter()
    unfinished = set()
    for line in events_file.read_text().splitlines():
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


def main(folder: Path) -> int:
    steps = {path.stem: count(path) for path in sorted(folder.glob("*.json"))}
    failed_steps = folder / "failed-steps"
    for step in failed_steps.read_text().splitlines() if failed_steps.exists() else []:
        if not steps.setdefault(step, Counter())["failed"]:
            print(f"FAILED {step}: see the errors above")
            steps[step]["failed"] += 1
    totals: Counter[str] = sum(steps.values(), Counter())
    skipped = f", {totals['skipped']} skipped" if totals["skipped"] else ""
    print(f"{totals['passed']} passed, {totals['failed']} failed{skipped}")
    return int(totals["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
