"""`selected_tokens` of real responses beside their real count under o200k_base.

Usage: python -m smoke.quality.token_counts DATA
"""

import base64
import inspect
import json
import random
import struct
import subprocess
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

import psycopg.connection
import rich.console
import starlette.routing

from heyaira.continuity.text import compact_json
from heyaira.remote.client import Client
from smoke.bench import corpus
from smoke.quality.search import new_client
from smoke.rig.programs import npm_folder, program
from smoke.rig.servers import throwaway_server

LOCALES = Path("/usr/share/locale")
_COUNT = """
const encoding = require("js-tiktoken").getEncoding("o200k_base");
const texts = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(texts.map(text => encoding.encode(text, [], []).length)));
"""


def real_counts(texts: list[str]) -> list[int]:
    done = subprocess.run(
        [program("node"), "-e", _COUNT],
        input=json.dumps(texts),
        cwd=npm_folder("js-tiktoken"),
        text=True,
        stdout=subprocess.PIPE,
        check=True,
    )
    return list(json.loads(done.stdout))


def samples(data: Path, chance: random.Random) -> dict[str, str]:
    tasks = [task for tasks in corpus.trackers(data).values() for task in tasks]
    turns = [message["text"] for talk in corpus.locomo(data) for message in talk.messages]
    modules = (psycopg.connection, rich.console, starlette.routing)
    hashes = (
        f"{chance.randbytes(20).hex()} {uuid.UUID(bytes=chance.randbytes(16))} "
        f"{base64.b64encode(chance.randbytes(24)).decode()}"
        for _ in range(2000)
    )
    return {
        "English, tasks": "\n".join(task.description for task in tasks),
        "English, talk": "\n".join(turns),
        "code": "\n".join(map(inspect.getsource, modules)),
        "hashes": "\n".join(hashes),
        "CJK": _cjk(),
    }


def responses(client: Client, text: str, chance: random.Random) -> Iterator[dict[str, Any]]:
    def piece(longest: int) -> str:
        start = chance.randrange(len(text) - longest)
        return text[start : start + chance.randint(20, longest)].strip() or "empty"

    for _ in range(20):
        client.call("task_create", title=piece(90), description=piece(900), next_step=piece(300))
        for kind in ("note", "note", "decision", "constraint"):
            texts = {"title": piece(90), "body": piece(4000), "rationale": piece(300)}
            client.call("memory_add", type=kind, source="sample", **texts)
    for _ in range(70):
        budget = chance.choice([300, 500, 1000, 2000, 2000, 4000])
        yield client.call("context_probe", task_id=chance.randint(1, 20), budget=budget)
        yield client.call("context_expand", query=piece(60), budget=budget)
        yield client.call("context_expand", item_id=f"M-{chance.randint(1, 80)}", budget=budget)


def translations(language: str) -> str:
    """The translated messages of the programs on this machine."""
    messages: list[str] = []
    for path in sorted((LOCALES / language).rglob("*.mo")):
        catalogue = path.read_bytes()
        count, _, table = struct.unpack_from("<3I", catalogue, 8)
        for length, at in struct.iter_unpack("<2I", catalogue[table + 8 : table + 8 * count]):
            messages += catalogue[at : at + length].decode(errors="ignore").split("\0")
    return "\n".join(messages)


def _cjk() -> str:
    lines = "\n".join(map(translations, ("zh_CN", "zh_TW", "ja", "ko"))).splitlines()
    text = "\n".join(line for line in lines if sum(c >= "\u3040" for c in line) > len(line) / 2)
    if len(text) < 20_000:
        sys.exit("This needs CJK translations in /usr/share/locale, such as those of git.")
    return text


def main(data: Path) -> None:
    chance = random.Random(2027)
    ratios: dict[str, list[float]] = {}
    with throwaway_server() as server:
        for number, (name, text) in enumerate(samples(data, chance).items()):
            results = list(responses(new_client(server, f"sample-{number}"), text, chance))
            counts = real_counts([compact_json(result) for result in results])
            ratios[name] = [r["selected_tokens"] / n for r, n in zip(results, counts, strict=True)]
    ratios["all"] = [ratio for each in ratios.values() for ratio in each]
    print("| text | responses | at or above the real count | mean ratio | lowest |")
    print("|---|---|---|---|---|")
    for name, each in ratios.items():
        safe = mean(ratio >= 1 for ratio in each)
        print(f"| {name} | {len(each)} | {safe:.1%} | {mean(each):.2f} | {min(each):.2f} |")
    is_tight = all(mean(each) <= 1.5 for name, each in ratios.items() if "English" in name)
    is_safe = mean(ratio >= 1 for ratio in ratios["all"]) >= 0.99
    sys.exit(None if is_safe and is_tight else "A target was missed.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
