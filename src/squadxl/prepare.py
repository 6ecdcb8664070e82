"""Write everything that a run reads as one file, for data.bundle= on a machine with no network."""

from argparse import ArgumentParser
from pathlib import Path

from squadxl.data.settings import UNLABELLED
from squadxl.errors import log, plain_errors
from squadxl.files.guard import guarded
from squadxl.launch.config import compose_job


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser(prog="squadxl prepare", description=__doc__)
    parser.add_argument("overrides", nargs="*", help="as for squadxl train, such as data=demo")
    parser.add_argument("--out", metavar="FILE", type=Path, required=True, help="the bundle")
    parser.add_argument(
        "--all-vectors",
        action="store_true",
        help="keep every word's vector, for an augmentation of your own that writes new words",
    )
    parser.add_argument("--config-dir", type=Path, help="your own configs")
    options = parser.parse_intermixed_args(arguments)
    with plain_errors():
        job = compose_job(options.overrides, options.config_dir)

        # torch is slow to import; typos need not wait.
        from squadxl.launch.checks import refuse_idle_keys
        from squadxl.launch.inherit import inherit
        from squadxl.training.inputs import write_bundle
        from squadxl.training.settings import Settings

        settings = Settings.parse(inherit(job).config)
        refuse_idle_keys(job, settings)
        with guarded("prepare", [options.out], settings.input_files):
            bundle = write_bundle(settings, options.out, all_vectors=options.all_vectors)
        sizes = ", ".join(
            f"{name} {len(each.corpus):,}" + " paragraphs" * (name == UNLABELLED)
            for name, each in bundle.splits.items()
        )
        log.info(
            f"Wrote {options.out}: {options.out.stat().st_size / 1e6:.1f} MB; questions: {sizes}"
        )


if __name__ == "__main__":
    main()
