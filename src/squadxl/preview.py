"""Print examples as a run's augmentation would make them."""

from argparse import ArgumentParser
from pathlib import Path

from squadxl.data.examples import Example
from squadxl.errors import SquadxlError, plain_errors
from squadxl.launch.config import compose_job

_TRIES_FOR_EACH = 200


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser(prog="squadxl augment", description=__doc__)
    add = parser.add_argument
    add("overrides", nargs="*", help="as for squadxl train, such as augment=cloze")
    add("--count", type=int, default=5, help="how many to print (5)")
    add("--progress", type=float, default=0.0, help="the share of the run that is done (0)")
    add("--config-dir", type=Path, help="your own configs")
    options = parser.parse_intermixed_args(arguments)
    with plain_errors():
        if options.count < 1 or not 0 <= options.progress <= 1:
            raise SquadxlError("Give a --count above 0, and a --progress from 0 to 1.")
        job = compose_job(options.overrides, options.config_dir)

        # torch is slow to import; typos need not wait.
        import numpy as np

        from squadxl.launch.inherit import inherit
        from squadxl.training.augmenter import Augmenter
        from squadxl.training.inputs import prepare
        from squadxl.training.settings import Settings

        settings = Settings.parse(inherit(job).config)
        if not settings.augment:
            raise SquadxlError("No augmentation is chosen. Give one, such as augment=cloze.")
        inputs = prepare(settings)
        augmenter, shown = Augmenter(inputs.augmentations, inputs, settings.seed), 0
        rng, tries = np.random.default_rng(settings.seed), _TRIES_FOR_EACH * options.count
        for epoch, index in enumerate(rng.choice(inputs.trained_on, tries).tolist()):
            made, acted = augmenter.augment(index, epoch, options.progress)
            if acted:
                print(_describe(inputs.splits["train"].dataset.examples[index], made, acted))
                if (shown := shown + 1) == options.count:
                    return
        if not shown:
            raise SquadxlError(
                f"None of {tries:,} examples was changed at --progress {options.progress}. "
                "Check each augmentation's share, start and until."
            )


def _describe(real: Example, made: Example, acted: list[str]) -> str:
    lines = {
        "Made by": f"{', '.join(acted)}, from question {real.id}",
        **({"Real context": real.context} if made.context != real.context else {}),
        "Context": made.context,
        "Real question": real.question,
        "Question": made.question,
        "Answer": made.golds[0] if made.answers else "(none)",
    }
    return "".join(f"{label + ':':15}{text}\n" for label, text in lines.items())
