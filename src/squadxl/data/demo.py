"""Made-up passages and questions that check an installation. They say nothing about SQuAD."""

import json
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from squadxl.files.guard import write_once

PASSAGES = {"train": 2000, "dev": 200}
_SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in ("a", "e", "i", "o", "u", "ar", "en")]
_ASIDES = ["The winters there are long.", "Few letters survive.", "Nobody knows why."]


def _name(rng: random.Random) -> str:
    return "".join(rng.choices(_SYLLABLES, k=3)).capitalize()


def _one_of(*options: str) -> Callable[[random.Random], str]:
    return lambda rng: rng.choice(options)


class _Fact(NamedTuple):
    value: Callable[[random.Random], str]
    statements: tuple[str, ...]
    questions: tuple[str, ...]


_FACTS = [
    _Fact(
        lambda rng: str(rng.randrange(1700, 2000)),
        ("{who} was born in {what}.", "In {what}, {who} was born."),
        ("When was {who} born?", "What is the birth year of {who}?"),
    ),
    _Fact(
        lambda rng: rng.choice(["", "Port ", "Upper "]) + _name(rng),
        ("{who} lives in {what}.", "{what} is home to {who}."),
        ("Where does {who} live?", "Which town is home to {who}?"),
    ),
    _Fact(
        lambda rng: f"{_name(rng)} {rng.choice(['Press', 'Mills', 'Glass Works'])}",
        ("{who} founded {what}.", "{what} was started by {who}."),
        ("What did {who} found?", "Which firm did {who} start?"),
    ),
    _Fact(
        _one_of("cello", "oboe", "bass drum", "harp", "alto flute", "banjo"),
        ("{who} plays the {what}.", "Each evening {who} practises the {what}."),
        ("What does {who} play?", "Which instrument does {who} practise?"),
    ),
    _Fact(
        lambda rng: str(rng.randrange(2, 90)),
        ("{who} keeps {what} goats.", "A herd of {what} goats belongs to {who}."),
        ("How many goats does {who} keep?", "How large is the herd of {who}?"),
    ),
    _Fact(
        _one_of("tidal maps", "rare moths", "old coins", "glaciers", "dead languages", "comets"),
        ("{who} studies {what}.", "{who} is an expert on {what}."),
        ("What does {who} study?", "On what is {who} an expert?"),
    ),
]


def demo_files(data_dir: Path) -> dict[str, Path]:
    files = {}
    for split, passages in PASSAGES.items():
        files[split] = data_dir / "demo" / f"{split}.json"
        write_once(files[split], json.dumps(generate(passages, split)))
    return files


def generate(passages: int, seed: str) -> dict[str, Any]:
    """A file in the official layout. Each seed invents its own people."""
    rng = random.Random(seed)
    paragraphs = [_paragraph(rng, f"{seed}-{number}") for number in range(passages)]
    return {"version": "v2.0", "data": [{"title": f"demo {seed}", "paragraphs": paragraphs}]}


def _paragraph(rng: random.Random, name: str) -> dict[str, Any]:
    # Two people share one kind of fact, and each has a kind that the other lacks. So every
    # question has a distractor: the right person, or the right kind of fact, in another sentence.
    first, second, stranger = _name(rng), _name(rng), _name(rng)
    shared, own, other = rng.sample(_FACTS, 3)
    told = [(first, shared), (second, shared), (first, own), (second, other)]
    untold = [(first, other), (second, own), (stranger, shared)]
    rng.shuffle(told)

    context = ""
    asked: list[tuple[str, _Fact, list[dict[str, Any]]]] = []
    for who, fact in told:
        if rng.random() < 0.15:
            context += f"{rng.choice(_ASIDES)} "
        what = fact.value(rng)
        before, after = rng.choice(fact.statements).replace("{who}", who).split("{what}")
        asked.append((who, fact, [{"text": what, "answer_start": len(context + before)}]))
        context += f"{before}{what}{after} "
    asked += [(who, fact, []) for who, fact in rng.sample(untold, 2)]
    rng.shuffle(asked)
    questions = [
        {
            "id": f"{name}-{number}",
            "question": rng.choice(fact.questions).format(who=who),
            "answers": answers,
            "is_impossible": not answers,
        }
        for number, (who, fact, answers) in enumerate(asked)
    ]
    return {"context": context.rstrip(), "qas": questions}
