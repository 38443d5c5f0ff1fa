"""Measures reflect-token against its targets, with baselines and peers in the same run.

    python benchmarks/token_bench.py [launch] [estimate] [compress] [redact] [hostile] [--peers]

`--peers` also installs and runs detect-secrets (offline, with verification off) and, if it is on
the PATH, gitleaks, which uses no network. Times are CPU time.
"""

import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import token_corpus as corpus

from reflect_token import compress, count, estimate, redact

sys.path.append(str(corpus.ROOT / "packages/token/tests/support"))
import fake_secrets

GITLEAKS = ["gitleaks", "detect", "--no-git", "--no-banner", "--exit-code=0"]


def timed(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def launch() -> None:
    script = (
        "import re, sys, time, typing; text = sys.stdin.read(); t = time.process_time()\n"
        "import reflect_token; print(time.process_time() - t)\n"
        "reflect_token.redact(text); print(time.process_time() - t)\n"
        "t = time.process_time(); reflect_token.count(text); print(time.process_time() - t)"
    )
    text = "Read the API key from the env; never log a token. See https://docs.test/auth.\n" * 60
    env = {**os.environ, "PYTHONPYCACHEPREFIX": str(corpus.CACHE / "token-bytecode")}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-c", script]
    runs = [subprocess.check_output(command, input=text, text=True, env=env) for _ in range(5)]
    labels = ("import", "import and first redact of 5 KB", "first count")
    for label, times in zip(labels, zip(*map(str.split, runs), strict=True), strict=True):
        print(f"{label}: {statistics.median(map(float, times)) * 1000:.1f} ms")


def estimates() -> None:
    """On the documents at odd positions; the weights were fitted on those at even ones."""
    rng = random.Random(2)
    rows = {}
    for kind, texts in corpus.documents().items():
        if len(texts) > 1:
            chosen = corpus.samples(texts[1::2], 300, rng)
            rows[kind] = [(count(text), estimate(text), len(text) / 4) for text in chosen]
    main = ("code", "JSON", "logs", "prose", "CJK")
    rows["the first five"] = [row for kind in main for row in rows.get(kind, [])]
    print(f"{'error in %, median / p95':26}{'estimate':>14}{'characters/4':>14}")
    for kind, counts in rows.items():
        errors = (sorted(abs(row[n] / row[0] - 1) * 100 for row in counts) for n in (1, 2))
        cells = (f"{e[len(e) // 2]:.1f} / {e[len(e) * 95 // 100]:.0f}" for e in errors)
        print(f"{kind:26}" + "".join(f"{cell:>14}" for cell in cells))


def head_and_tail(text: str, budget: int) -> str:
    low, high = 0, len(text) // 2
    while low < high:
        size = (low + high + 1) // 2
        low, high = (size, high) if count(text[:size] + text[-size:]) <= budget else (low, size - 1)
    return text[:low] + text[-low:]


def score(folder: Path) -> None:
    """Facts are matched as substrings, with runs of white space taken as one space."""
    for budget in (2000, 1000, 500):
        totals = Counter[str]()
        for path in sorted(folder.glob("*.facts.json")):
            case = json.loads(path.read_text())
            text = corpus.read(path.with_name(path.name.replace(".facts.json", ".txt")))
            ours = compress(text, budget=budget, command=case["command"]).text
            assert count(ours) <= budget
            for name, kept in (("compress", ours), ("head and tail", head_and_tail(text, budget))):
                flat = " ".join(kept.split())
                lost = [fact for fact in case["facts"] if " ".join(fact.split()) not in flat]
                totals[name] += len(case["facts"]) - len(lost)
                if lost and name == "compress" and budget == 2000:
                    print(f"  {path.name} loses {lost}")
            totals["of"] += len(case["facts"])
        print(f"{folder.name}, facts kept in {budget} tokens: {dict(totals)}")


def compression() -> None:
    folder = corpus.SHARED / "tool-output"
    for facts in (folder, corpus.CACHE / "token-fresh"):
        if facts.exists():
            score(facts)
        else:
            print(f"skipped: {facts} is absent")
    for path in sorted(folder.glob("*.txt")):
        text, speeds = corpus.read(path), []
        for size in (5_000_000, 10_000_000):
            copies = [text] * (size // len(text) + 1)
            big = f"[{','.join(copies)}]" if text.startswith("{") else "".join(copies)
            speeds.append(len(big) / 1e6 / timed(partial(compress, big)))
        print(f"{path.stem:18} repeated to 5 and 10 MB: {speeds[0]:.0f} and {speeds[1]:.0f} MB/s")
    rng = random.Random(0)
    words = ["".join(rng.choices("ghijklmnopqrstuvwxyz", k=6)) for _ in range(5000)]
    records = [{"id": n, "name": rng.choice(words), "load": rng.random()} for n in range(160_000)]
    for name, big in (
        ("distinct lines", "".join(f"{' '.join(rng.choices(words, k=9))}\n" for _ in records)),
        ("JSON records", json.dumps(records)),
        ("JSON numbers", json.dumps(list(range(1_200_000)))),
    ):
        print(f"{name:18} 10 MB: {len(big) / 1e6 / timed(partial(compress, big)):.0f} MB/s")


def redaction() -> None:
    seen, missed = Counter[str](), Counter[str]()
    for group, text, secrets in fake_secrets.cases(seed=2026, rounds=10):
        seen[group] += 1
        missed[group] += fake_secrets.leaks(secrets, redact(text).text)
    for group, total in seen.items():
        print(f"{group}: {total - missed[group]} of {total} found")
    texts = [corpus.read(path) for path in corpus.source_files()]
    size = sum(map(len, texts)) / 1e6
    alarms: list[int] = []
    seconds = timed(lambda: alarms.extend(len(redact(text).findings) for text in texts))
    print(f"{sum(alarms)} alarms in {size:.0f} MB of source, at {size / seconds:.0f} MB/s")
    sample = "\n".join(texts[::20])
    script = (
        "import sys, time; sys.modules['hyperscan'] = None; from reflect_token import redact\n"
        "text = sys.stdin.buffer.read().decode(); t = time.process_time(); redact(text)\n"
        "print(f'without Hyperscan: {len(text) / 1e6 / (time.process_time() - t):.0f} MB/s')"
    )
    sys.stdout.flush()
    subprocess.run([sys.executable, "-c", script], input=sample.encode(), check=True)
    if "--peers" in sys.argv:
        peers(sample)


def peers(sample: str) -> None:
    target = corpus.install("token-peers", "detect-secrets==1.5.0")
    scan = [sys.executable, "-m", "detect_secrets", "scan", "--no-verify", "--all-files"]
    runs = [("detect-secrets", scan, sample[:500_000])]
    if shutil.which("gitleaks"):
        runs.append(("gitleaks", GITLEAKS, sample))
        gitleaks_findings(sample)
    else:
        print("skipped: gitleaks is not on the PATH")
    for name, command, text in runs:
        seconds = []
        for content in ("", text):  # the empty run measures start-up, which is left out
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "sample.txt").write_text(content)
                before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
                env = {**os.environ, "PYTHONPATH": str(target)}
                subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
                seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
        theirs, ours = seconds[1] - seconds[0], timed(partial(redact, text))
        print(f"{name}: {len(text) / 1e6 / theirs:.2f} MB/s, {theirs / ours:.0f} times our CPU")


def gitleaks_findings(sample: str) -> None:
    """Both on the same texts. They come from our own generator, which favours us."""
    cases = list(fake_secrets.cases(seed=2026))
    texts = [*(text for _, text, _ in cases), sample]
    with tempfile.TemporaryDirectory() as folder:
        for number, text in enumerate(texts):
            Path(folder, f"{number}.txt").write_bytes(text.encode())
        command = [*GITLEAKS, "--report-path=report.json"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        report = json.loads(Path(folder, "report.json").read_text())
    flagged = Counter(int(Path(finding["File"]).stem) for finding in report)
    totals = defaultdict(Counter[str])
    for number, (group, text, _) in enumerate(cases):
        totals[group].update(
            gitleaks=int(number in flagged), redact=int(bool(redact(text).findings)), of=1
        )
    for group, counts in totals.items():
        print(f"{group}, texts flagged: {dict(counts)}")
    alarms = f"gitleaks {flagged[len(cases)]}, redact {len(redact(sample).findings)}"
    print(f"alarms in {len(sample) / 1e6:.1f} MB of source: {alarms}")


def hostile() -> None:
    """Four times the text should cost about four times as much."""
    units = ["a", " ", "\n", "token=", "password: '", "key", "://a:", "-eyJ", "sk-", "sk-a1"]
    units += ["curl ", "PASSWORD=a ", "\x1b[mkey=", "auth(", "a:b@tcp("]
    units += ["Bearer ", "cookie: a=", "-----BEGIN PRIVATE" + " KEY-----\n", "[REDACTED:", "ghp_"]
    units += ["\x1b[", "\r", "a\b", "[", '{"a":', "error: x\n", "a/", "a.b:1", "secret=a1&", "1 "]
    rng = random.Random(1)
    for unit in ("password={}", "token_key_{}=", "cookie: a={}; ", "a.token={}.token,", "curl {} "):
        # Unlike an exact repeat, each of these has to be judged.
        text = "".join(unit.format("".join(rng.choices("aeghinst", k=3))) for _ in range(20_000))
        print(f"redact, varied {unit!r}: {timed(partial(redact, text)) / len(text) * 1e6:.1f} s/MB")
    for work in (redact, compress, count):
        times = {
            unit: [timed(partial(work, unit * (size // len(unit)))) for size in (100_000, 400_000)]
            for unit in units
        }
        for unit in sorted(units, key=lambda unit: times[unit][1])[-3:]:
            small, large = times[unit]
            print(f"{work.__name__} {unit!r}: 100 KB {small:.2f} s, 400 KB {large:.2f} s")


if __name__ == "__main__":
    parts = {
        "launch": launch,
        "estimate": estimates,
        "compress": compression,
        "redact": redaction,
        "hostile": hostile,
    }
    for name in [name for name in parts if name in sys.argv] or parts:
        print(f"\n== {name}", flush=True)
        parts[name]()
