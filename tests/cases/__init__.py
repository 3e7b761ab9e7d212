import json
from pathlib import Path


def rows(name):
    lines = Path(__file__).with_name(f"{name}.jsonl").read_bytes().splitlines()
    return [json.loads(line) for line in lines]
