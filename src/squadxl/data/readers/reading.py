"""Reading a file of questions, whatever its layout, and accounting for every one of them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from squadxl.data.examples import (
    Dataset,
    Example,
    Gold,
    Problem,
    is_whole_words,
    mapping_advice,
    summarise_problems,
)
from squadxl.data.readers.columns import Columns
from squadxl.data.readers.decoding import content_digest, decode, read_shards
from squadxl.data.readers.formats import arrow
from squadxl.data.readers.formats.csv import csv_records
from squadxl.data.readers.formats.json import is_json, json_records
from squadxl.data.readers.limits import check_lengths
from squadxl.data.readers.markers import MISSING, appended_word, find_markers
from squadxl.data.readers.offsets import Locator
from squadxl.data.readers.records import Fault, Malformed, RawAnswer, Record
from squadxl.errors import SquadxlError, first_few, log, quote
from squadxl.runtime.gc_pause import gc_paused

_NO_ANSWER = re.compile("taken as no answer|is_impossible")  # kinds of problem


def read_dataset(path: Path, columns: Mapping[str, str] | None = None) -> Dataset:
    """`columns` maps fields to the file's own names for them, as in {"context": "review"}."""
    return read_datasets([path], columns)[0]


def read_datasets(paths: Sequence[Path], columns: Mapping[str, str] | None = None) -> list[Dataset]:
    """A file that lacks a name in `columns` is read by the usual ones, if another file has it."""
    names = [Columns(columns) for _ in paths]
    datasets = list(map(_read, paths, names))
    for field, name in (columns or {}).items():
        if paths and all(str(name) in each.absent for each in names):
            seen = dict.fromkeys(key for each in names for key in each.seen)
            raise SquadxlError(
                f"{', '.join(map(str, paths))}: there is no key or column {quote(name)}, only "
                f"{first_few(seen, 30)}. Correct or remove {field}={name} in --columns or "
                "data.columns."
            )
    return datasets


def read_and_report(path: Path, columns: Mapping[str, str] | None = None) -> Dataset:
    return report_problems(read_dataset(path, columns))


def report_problems(dataset: Dataset) -> Dataset:
    if dataset.problems:
        log.info(f"{summarise_problems(dataset.path, dataset.problems)}. squadxl check lists them.")
    return dataset


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    try:
        yield
    except Malformed as error:
        raise SquadxlError(f"{path}, {error}") from None
    except MemoryError:
        raise SquadxlError(f"{path} is too large for the memory at hand. Split it.") from None


def refuse_non_data(text: str) -> None:
    opening = re.search(r"[^\s\ufeff]", text)
    if opening is None:
        raise Malformed("line 1", "the file is empty. Fetch or export it again.")
    if re.compile(r"<(!doctype|html|head|body|\?xml)", re.IGNORECASE).match(text, opening.start()):
        raise Malformed("line 1", "this is an HTML or XML page, not data. Fetch the raw file.")


def _read(path: Path, columns: Columns) -> Dataset:
    with naming_file(path), gc_paused():
        shards = read_shards(path)
        examples, problems, markers = _to_examples(_records(shards, path, columns))
    if not examples:
        raise SquadxlError(f"{path} holds no questions. Export it again.")
    found = f"the file has {first_few(columns.seen, 30)}"
    problems += [Problem("", "line 1", f"no column {quote(n)}", found) for n in columns.absent]
    return Dataset(path, content_digest(*shards), examples, problems, markers, tuple(columns.seen))


def _records(shards: list[bytes], path: Path, columns: Columns) -> Iterator[Record]:
    """The format is told by the content, never by the file's name."""
    if path.is_dir() or shards[0].startswith(arrow.MAGICS):
        return arrow.arrow_records(shards, columns)
    text = decode(shards[0], path)
    refuse_non_data(text)
    return json_records(text, columns) if is_json(text) else csv_records(text, columns)


def _to_examples(records: Iterable[Record]) -> tuple[list[Example], list[Problem], frozenset[str]]:
    contexts: dict[str, str] = {}  # flat rows repeat them; one copy serves
    records = [r._replace(context=contexts.setdefault(r.context, r.context)) for r in records]
    if len(contexts) > 1 and all(context.strip().isdecimal() for context in contexts):
        raise Malformed(
            records[0].place,
            f"every context is a number ({first_few(contexts)}). If another key or column holds "
            f"the passage, {mapping_advice('context')}.",
        )
    appended = appended_word(contexts)
    examples: list[Example] = []
    problems: list[Problem] = []
    markers: set[str] = set()
    places: dict[str, str] = {}
    impossible: dict[str, bool | None] = {}
    locate = Locator("")
    for record in records:
        if not record.is_question:
            problems.append(Problem("", record.place, "row skipped", "no context and no question"))
            continue
        name = f"q{len(examples) + 1}" if record.id is None else record.id
        if name in places:
            raise Malformed(
                record.place,
                f"the id {quote(name)} is also at {places[name]}. Give each question its own id.",
            )
        places[name] = record.place
        try:
            check_lengths(record.question, record.context)
        except SquadxlError as error:
            raise Malformed(record.place, str(error)) from None
        if found := find_markers(record, appended):
            markers.update(each.text.strip() for each in found)
            record = _without_markers(record, found)
        is_marked = any(each.text.strip() not in MISSING for each in found)
        impossible[name] = is_marked or record.impossible
        locate = locate if locate.context is record.context else Locator(record.context)
        answers, faults = _answers(record, locate)
        faults += [
            (f"blank {part}", "it is answered with the empty string")
            for part, text in (("question", record.question), ("context", record.context))
            if not text.strip()
        ]
        problems += [Problem(name, record.place, *fault) for fault in (*record.faults, *faults)]
        examples.append(Example(name, record.question, record.context, answers, record.title))
    if withheld := _withheld(examples, impossible):
        examples = [e._replace(answers=None) if e.id in withheld else e for e in examples]
        problems = [p for p in problems if not (p.id in withheld and _NO_ANSWER.search(p.kind))]
    if any(example.answers is not None for example in examples):
        problems += [
            Problem(example.id, places[example.id], "unlabelled", "it has no accepted answer")
            for example in examples
            if example.answers is None
        ]
    return examples, problems, frozenset(markers)


def _withheld(examples: list[Example], impossible: dict[str, bool | None]) -> set[str]:
    """In a file with no answer at all, an empty one is a blank unless the file says otherwise."""
    if any(example.answers for example in examples):
        return set()
    if any(impossible.values()):
        return {name for name, said in impossible.items() if said is False}
    return set(impossible)


def _without_markers(record: Record, markers: list[RawAnswer]) -> Record:
    """As in QuAC, a question is unanswerable if half or more of its answers say so."""
    others = [each for each in record.answers or () if each not in markers]
    answers = others if len(others) > len(markers) else []
    detail = "most of its answers are real, and stay" if answers else "it is unanswerable"
    fault = f"{quote(markers[0].text.strip())} taken as no answer", detail
    return record._replace(answers=answers, faults=(*record.faults, fault))


def _answers(record: Record, locate: Locator) -> tuple[tuple[Gold, ...] | None, list[Fault]]:
    """A question is answerable if it has answers, as in the official script."""
    if record.answers is None:
        return None, []
    golds, faults = [], []
    for text, claimed, end in record.answers:
        gold, repair = locate(text, claimed, end)
        golds.append(gold)
        if gold.start is None:
            faults.append(("answer not in the context", quote(text)))
        elif repair:
            given = "" if claimed is None else f", given at {quote(claimed)},"
            detail = f"{quote(text)}{given} is at {gold.start}: {repair}"
            faults.append(("offset repaired" if given else "offset filled in", detail))
        elif end is not None and not is_whole_words(gold, record.context):
            detail = f"{quote(text)}; was the context edited, or the range counted another way?"
            faults.append(("a range cuts a word", detail))
    if record.impossible is not None and record.impossible == bool(golds):
        taken = "answerable, since it has answers" if golds else "unanswerable, since it has none"
        faults.append(("is_impossible disagrees with the answers", f"taken as {taken}"))
    return tuple(golds), faults
